/* -- A rough count of the private arrays that a kernel reaches ------------------------------------
 *
 * CPU drivers keep the arrays of a whole work-group on one thread's stack, and do not say how large
 * they are. Too high a count only costs smaller groups. */

#define OCLW__UNKNOWN_BOUND 1024
#define OCLW__MOST_ARRAY_BYTES (1u << 24)
#define OCLW__UNSEEN_ARRAY_BYTES 4096 /* for code that is out of sight */

/* If a statement declares private variables, gives the size of one, and moves to the first name. */
static uint64_t oclw__declared_size(const oclw__scanner *s, const oclw__token **at) {
    oclw__trait_set traits = 0;
    const oclw__token *word = *at;
    for (; oclw__is_identifier(*word) && oclw__is_identifier(word[1]); word++) {
        if (oclw__has_role(s, *word, OCLW__IS_STATEMENT)) return 0;
        traits |= s->symbols[*word].traits;
    }
    /* Neither local memory nor a constant table is there once for each item. */
    bool is_private = word > *at && !(traits & (OCLW__LOCAL | OCLW__IMMUTABLE));
    *at = word;
    return is_private ? OCLW__MAX((traits & OCLW__HOLDS) >> 8, sizeof(cl_double)) : 0;
}

/* Gives a macro or an item the bytes of all arrays that are declared from `at` to `end`. */
static void oclw__note_arrays(oclw__scanner *s, oclw__token owner, const oclw__token *at,
                              const oclw__token *end) {
    uint64_t bytes = 0;
    for (; at < end; at++) {
        if (oclw__is_mark(*at)) continue;
        uint64_t element = oclw__declared_size(s, &at), array = element;
        /* To the end of the statement, or of the head of a `for`. Braces in a value hold data. */
        for (bool in_value = false; at < end; at = oclw__after(at)) {
            if (*at == ';' || *at == ')' || *at == '}' || (*at == '{' && !in_value)) break;
            if (*at == '=' || *at == ',') in_value = *at == '=';
            if (*at == ',') array = element;
            if (*at != '[' || in_value || !element) continue;
            long bound = oclw__evaluate_bound(s, at + 1, ']');
            array *= (uint64_t)(bound > 0 ? bound : OCLW__UNKNOWN_BOUND);
            array = OCLW__MIN(array, OCLW__MOST_ARRAY_BYTES);
            if (*oclw__after(at) != '[') bytes = OCLW__MIN(bytes + array, OCLW__MOST_ARRAY_BYTES);
        }
    }
    while (bytes & (bytes - 1)) bytes += bytes & (0 - bytes); /* up to a power of two */
    s->symbols[owner].traits |= bytes << OCLW__ARRAY_SHIFT;
    s->array_bytes = (uint32_t)OCLW__MIN(s->array_bytes + bytes, OCLW__MOST_ARRAY_BYTES);
}
