/* -- Which names a ## may make --------------------------------------------------------------------
 *
 * With arguments on both sides, any. But `value##f` can make only a name that ends in f, and
 * `table_##n` only one that starts so. The macro then counts as a use of each such name. */

#define OCLW__MAX_PASTES 256 /* each costs a look at every name, so later ones may make any */

/* Whether a name that starts with this text, or else ends with it, could have a family's prefix
 * that neither piece has by itself. */
static bool oclw__may_join_family(const char *text, size_t size, bool starts) {
    for (size_t i = 0; i < OCLW__COUNT(oclw__families); i++)
        for (const char *const *prefix = oclw__families[i].prefixes; *prefix; prefix++)
            for (const char *rest = *prefix; *rest && (!starts || rest == *prefix); rest++)
                if (!memcmp(rest, text, OCLW__MIN(size, strlen(rest)))) return true;
    return false;
}

/* Ties a macro to the names that the ## at `at` may make. Returns false if that may be any. */
static bool oclw__follow_paste(oclw__scanner *s, oclw__token macro, const oclw__token *at) {
    if (!at[-1] || !at[1] || at[-2] == OCLW__T_PASTE || ++s->pastes > OCLW__MAX_PASTES)
        return false;
    bool starts = !oclw__has_role(s, at[-1], OCLW__IS_PARAMETER);
    oclw__token fixed = starts ? at[-1] : at[1];
    if (!oclw__is_identifier(fixed) || oclw__has_role(s, fixed, OCLW__IS_PARAMETER)) return false;
    const char *text = s->symbols[fixed].name;
    size_t size = strlen(text);
    if (oclw__may_join_family(text, size, starts)) return false;

    uint32_t passed = (OCLW__ANYTHING & ~OCLW__POINTS) | OCLW__NEEDS_RANGE | OCLW__STATE;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        const char *name = s->symbols[t].name;
        size_t length = strlen(name);
        if (length < size || memcmp(name + (starts ? 0 : length - size), text, size) != 0) continue;
        oclw__ties_add(s, &s->symbols[t].users, macro, passed);
        oclw__add_role(s, t, OCLW__IS_CALLED);
    }
    return true;
}
