/* -- Claims: what a command does to a root, and whether it may --------------------------------- */

/* All that one command does to one root. */
typedef struct {
    oclw__root *root;
    bool reads, writes;
    bool keeps; /* some of the old bytes matter */
    size_t alignment;
} oclw__claim;

static oclw__claim oclw__claim_of(const oclw_buffer *buffer, oclw_access access) {
    oclw__root *root = buffer->root;
    oclw__claim claim = {root, access != OCLW_OVERWRITE, access != OCLW_READ,
                         access != OCLW_OVERWRITE || buffer->size < root->whole.size, 0};
    return claim;
}

static oclw_status oclw__claim_allowed(const oclw__claim *claim) {
    oclw__root *root = claim->root;
    if (claim->writes && oclw__root_constant(root))
        return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                          "cannot write " OCLW__ROOT ": it was wrapped as const",
                          OCLW__ROOT_ARGS(root));
    if (claim->reads) return oclw__root_readable(root);
    oclw__root_sweep(root);
    return OCLW_OK;
}

static oclw_status oclw__root_unlent(oclw__root *root) {
    if (!root->loans) return OCLW_OK;
    return OCLW__FAIL(root->rt, OCLW_ERROR_INVALID,
                      "cannot use " OCLW__ROOT ": its cl_mem is lent out; release it first",
                      OCLW__ROOT_ARGS(root));
}
