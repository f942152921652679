/* -- A rough count of the private arrays that a kernel reaches ------------------------------------
 *
 * CPU drivers keep the arrays of a whole work-group on one thread's stack, and do not say how large
 * they are. Too high a count only costs smaller groups. */

#define OCLW__UNKNOWN_BOUND 1024
#define OCLW__MOST_ARRAY_BYTES (1u << 24)
#define OCLW__UNSEEN_ARRAY_BYTES 4096 /* for code that is out of sight */

/* If a statement declares private variables, gives the size of one, and moves to the first name. */
static uint64_t oclw__declared_size(const oclw__scanner *s, const oclw__token **at) {
    uint32_t traits = 0;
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

/* The bytes of all arrays that are declared from `at` to `end`. */
static uint32_t oclw__array_bytes(oclw__scanner *s, const oclw__token *at, const oclw__token *end) {
    uint64_t total = 0, element = 0, array = 0;
    size_t depth = 0;
    for (bool starts = true, in_value = false; at < end; at++) {
        if (oclw__is_mark(*at)) continue;
        if (starts) {
            array = element = oclw__declared_size(s, &at);
            depth = 0;
            in_value = false;
        }
        if (*at == '[' && !depth && !in_value && element) {
            long bound = oclw__evaluate_bound(s, at + 1, ']');
            array *= (uint64_t)(bound > 0 ? bound : OCLW__UNKNOWN_BOUND);
            array = OCLW__MIN(array, OCLW__MOST_ARRAY_BYTES);
        }
        bool in_braces = in_value && (*at == '{' || (*at == '}' && depth));
        depth += *at == '(' || *at == '[' || (in_braces && *at == '{');
        depth -= depth && (*at == ')' || *at == ']' || (in_braces && *at == '}'));
        if (*at == ']' && at[1] != '[' && !depth && !in_value) total += array;
        if (!depth && (*at == '=' || *at == ',')) in_value = *at == '=';
        if (!depth && *at == ',') array = element;
        starts = *at == ';' || (!in_braces && (*at == '{' || *at == '}'));
    }
    return (uint32_t)OCLW__MIN(total, OCLW__MOST_ARRAY_BYTES);
}

static void oclw__note_arrays(oclw__scanner *s, oclw__token owner, const oclw__token *at,
                              const oclw__token *end) {
    uint32_t bytes = oclw__array_bytes(s, at, end);
    /* Powers of two, so that a symbol's count can rise only a few times while it spreads. */
    while (bytes & (bytes - 1)) bytes += bytes & (0 - bytes);
    s->symbols[owner].array_bytes = OCLW__MAX(s->symbols[owner].array_bytes, bytes);
    s->array_bytes = OCLW__MIN(s->array_bytes + bytes, OCLW__MOST_ARRAY_BYTES);
}

/* A symbol knows only the largest count that it reaches, so this allows for two such. */
static size_t oclw__scan_private_bytes(const oclw__scan *scan, const char *kernel) {
    const oclw__scanner *s = scan->state;
    oclw__token name = oclw__symbol_find(s, kernel);
    if (s->tangled || !oclw__has_role(s, name, OCLW__IS_FUNCTION))
        return OCLW__MIN(2 * s->largest_arrays, s->array_bytes);
    return OCLW__MIN(2 * OCLW__MAX(s->symbols[name].array_bytes, s->stray_arrays), s->array_bytes);
}
