/* -- Claims: what a command does to some bytes of a root, and whether it may ------------------- */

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
