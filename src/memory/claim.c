/* -- Claims: what a command does to some bytes of a root, whether it may, and if it fails ------ */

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

/* Fails for a write to a const array, or a read of marked bytes. It sweeps the root either way. */
static inline oclw_status oclw__claim_allowed(const oclw__claim *claim) {
    oclw__root *root = claim->root;
    if (claim->writes && oclw__root_constant(root))
        return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                          "cannot write " OCLW__ROOT ": it was wrapped as const",
                          OCLW__ROOT_ARGS(root));
    if (root->gl)
        oclw__state_trust(root, oclw__holder(root->home)); /* OpenGL may have written it. */
    if (claim->reads) return oclw__readable(root, claim->at);
    oclw__state_sweep(root);
    return OCLW_OK;
}

/* Fails if the root is lent out or retired. Call it before touching the root's memory. */
static inline oclw_status oclw__root_available(oclw__root *root) {
    if (!root->loans && !root->retired) return OCLW_OK;
    return OCLW__FAIL(
        root->rt, OCLW_ERROR_INVALID, "cannot use " OCLW__ROOT ": %s", OCLW__ROOT_ARGS(root),
        root->loans ? "its cl_mem is lent out; release it first"
                    : "it was freed, and its array has been wrapped anew; take a new slice");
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
    oclw__claim
        *claims; /* the needs' claims, merged by root and in locking order, once it has begun */
    size_t claim_count;
    oclw__slots *slots; /* of its kernel, if it is a launch */
    bool heavy;         /* worth a fence, if it writes a large result; see results.c */
    bool repeats;    /* a launch whose roots nothing has locked since the last one on its queue */
    bool lends;      /* it begins a loan, which may nest in others on its queue */
    bool follows_up; /* it has proxies to copy back, or objects to release to OpenGL */
    bool checked;    /* OCLW_CHECK has copied its memory; see check.c */
    bool rejected;   /* it failed as bad input, so its buffers are not marked */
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

#define OCLW__EACH_NEED(need, op) \
    for (oclw__need *need = (op)->needs; need < (op)->needs + (op)->need_count; need++)
#define OCLW__EACH_CLAIM(claim, op) \
    for (const oclw__claim *claim = (op)->claims; claim < (op)->claims + (op)->claim_count; claim++)

/* Turns the error of a call on a root into a status, and reports it unless that has been done. */
static oclw_status oclw__submitted(oclw__root *root, const oclw__command *command, cl_int error,
                                   const char *verb) {
    if (error == OCLW__REPORTED) return oclw__failure();
    return error ? OCLW__FAIL_CL(command->queue->device, error, "%s " OCLW__ROOT, verb,
                                 OCLW__ROOT_ARGS(root))
                 : OCLW_OK;
}
