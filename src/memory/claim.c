/* -- Claims, needs and operations: what a command does to the bytes of its roots --------------- */

typedef struct {
    oclw__root *root;
    oclw__extent at;
    bool reads, writes;
    bool keeps;       /* old bytes matter: it reads them, or may leave some unwritten */
    bool gaps;        /* it was merged, and may cover bytes that none of its claims does */
    size_t alignment; /* that a kernel counts on, or 0 */
} oclw__claim;

static inline oclw__claim oclw__claim_of(const oclw_buffer *buffer, oclw_access access) {
    bool reads = access != OCLW_OVERWRITE;
    oclw__claim claim = {
        buffer->root, oclw__extent_of(buffer), reads, access != OCLW_READ, reads, false, 0};
    return claim;
}

static inline bool oclw__claims_all(const oclw__claim *claim) {
    return !claim->gaps && oclw__is_whole(claim->root, claim->at);
}

/* Makes one claim stand for another on the same root too. */
static void oclw__claim_merge(oclw__claim *claim, const oclw__claim *other) {
    if (oclw__covers(other->at, claim->at))
        claim->gaps = false;
    else if (!oclw__covers(claim->at, other->at))
        claim->gaps = true;
    claim->at = oclw__hull(claim->at, other->at);
    claim->reads = claim->reads || other->reads;
    claim->writes = claim->writes || other->writes;
    claim->keeps = claim->keeps || other->keeps || claim->gaps;
    claim->alignment = OCLW__MAX(claim->alignment, other->alignment);
}

/* Fails if the root is lent out or retired. Call it before touching the root's memory. */
static inline oclw_status oclw__root_available(oclw__root *root) {
    if (!root->loans && !root->retired) return OCLW_OK;
    return OCLW__FAIL(
        root->rt, OCLW_ERROR_INVALID, "cannot use " OCLW__ROOT ": %s", OCLW__ROOT_ARGS(root),
        root->loans ? "its cl_mem is lent out; release it first"
                    : "it was freed, and its array has been wrapped anew; take a new slice");
}

static oclw_status oclw__fail_freed(const oclw__root *root, const char *call) {
    return OCLW__FAIL(root->rt, OCLW_ERROR_ARGUMENT,
                      "%s cannot use " OCLW__ROOT ": it has been freed", call,
                      OCLW__ROOT_ARGS(root));
}

/* What one argument of a command, or one end of a transfer, needs. */
typedef struct {
    oclw_buffer *buffer;
    oclw__claim claim;
    const char *param;  /* of a kernel; else NULL */
    cl_mem *mem;        /* receives the object to use */
    bool takes_offset;  /* the kernel adds `offset` to its pointer, so it needs no sub-buffer */
    bool may_be_longer; /* *mem may go on past the buffer, as for any global parameter */
    bool overlay;       /* *mem is to be an image over the buffer */

    /* Known once the operation has begun. */
    oclw__block *block;
    size_t offset;         /* of the buffer's first byte in *mem */
    oclw__block *proxy;    /* see proxy.c */
    unsigned char *before; /* see check.c */
} oclw__need;

/* A command on memory; see operation.c. */
typedef struct {
    oclw__need *needs;
    size_t need_count;
    oclw__claim *claims; /* once it has begun: the needs', merged by root, in locking order */
    size_t claim_count;
    oclw__slots *slots; /* of its kernel, if it is a launch */
    bool heavy;         /* worth a fence, if it writes a large result; see results.c */
    bool repeats;       /* each root's last operation was on its queue too; see steady.c */
    bool lends;         /* it begins a loan, which may nest in others on its queue */
    bool follows_up;    /* it has proxies to copy back, or objects to release to OpenGL */
    bool checked;       /* OCLW_CHECK has copied its memory; see check.c */
    bool rejected;      /* it failed as bad input, so its buffers are not marked */
    oclw__command command;
} oclw__operation;

/* `needs` and `claims` each have room for all that it will need. `options` are its command's. */
static inline void oclw__operation_init(oclw__operation *op, oclw__need *needs, oclw__claim *claims,
                                        unsigned options) {
    memset(op, 0, offsetof(oclw__operation, command));
    op->needs = needs;
    op->claims = claims;
    oclw__command_init(&op->command, NULL, options);
}

#define OCLW__EACH_NEED(need, op)                                                \
    for (oclw__need *need = (op)->needs, *need##s_end = need + (op)->need_count; \
         need < need##s_end; need++)
#define OCLW__EACH_CLAIM(claim, op)                                                        \
    for (const oclw__claim *claim = (op)->claims, *claims_end = claim + (op)->claim_count; \
         claim < claims_end; claim++)

/* Whether waiting for the operation's queue, or for its memory, may be waiting for a gate. */
static bool oclw__operation_gated(const oclw__operation *op) {
    OCLW__EACH_CLAIM (claim, op)
        if (oclw__root_gated(claim->root)) return true;
    return oclw__queue_gated(op->command.queue);
}

/* Turns the error of a call on a root into a status, and reports it unless that has been done. */
static oclw_status oclw__submitted(oclw__root *root, const oclw__command *command, cl_int error,
                                   const char *verb) {
    if (error == OCLW__REPORTED) return oclw__failure();
    return error ? OCLW__FAIL_CL(command->queue->device, error, "%s " OCLW__ROOT, verb,
                                 OCLW__ROOT_ARGS(root))
                 : OCLW_OK;
}
