/* -- Memos: bytes that a runtime keeps under a key, until it closes ---------------------------- */

/* One allocation: this, the value and the key. Four words keep the value aligned as by malloc. */
typedef struct {
    oclw__link link; /* in rt->memos */
    const void *key;
    size_t key_size;
} oclw__memo;

/* The runtime is locked. */
static const void *oclw__memo_value(oclw_runtime *rt, const void *key, size_t key_size) {
    OCLW__EACH (oclw__memo, memo, rt->memos)
        if (memo->key_size == key_size && !memcmp(memo->key, key, key_size)) return memo + 1;
    return NULL;
}

OCLW_API const void *oclw_memo_find(oclw_runtime *rt, const void *key, size_t key_size) {
    if (OCLW__ENTER(rt) || !key) return NULL;
    oclw__lock(&rt->lock);
    const void *value = oclw__memo_value(rt, key, key_size);
    oclw__unlock(&rt->lock);
    return value;
}

OCLW_API const void *oclw_memo_add(oclw_runtime *rt, const void *key, size_t key_size,
                                   const void *value, size_t size) {
    if (OCLW__ENTER(rt)) return NULL;
    if (!key || !value || OCLW__MAX(key_size, size) > SIZE_MAX / 4) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                         "cannot add a memo: its key or its value is NULL, or longer than any "
                         "array; give both, each with its size");
        return NULL;
    }
    oclw__memo *memo = (oclw__memo *)oclw__alloc_raw(&rt->heap, sizeof *memo + size + key_size);
    if (!memo) {
        oclw__fail_memory(rt, "a memo");
        return NULL;
    }
    char *copy = (char *)memcpy(memo + 1, value, size);
    memo->key = memcpy(copy + size, key, key_size);
    memo->key_size = key_size;
    oclw__lock(&rt->lock);
    const void *earlier = oclw__memo_value(rt, key, key_size);
    if (!earlier) oclw__list_add(&rt->memos, &memo->link);
    oclw__unlock(&rt->lock);
    if (earlier) oclw__free(&rt->heap, memo);
    return earlier ? earlier : copy;
}
