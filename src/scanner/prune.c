/* -- Leaving out what one kernel does not need ------------------------------------------------- */

static void oclw__mark_needed(oclw__scanner *s, oclw__token t) {
    if (oclw__has_role(s, t, OCLW__IS_NEEDED)) return;
    oclw__add_role(s, t, OCLW__IS_NEEDED);
    oclw__tokens_add(s, &s->stack, t);
}

/* Marks all that the kernel leads to, and all that is left in because its name is in doubt. */
static void oclw__find_needed(oclw__scanner *s, oclw__token kernel) {
    s->stack.count = 0;
    oclw__mark_needed(s, kernel);
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        if (oclw__has_role(s, t, OCLW__IS_STRAY | OCLW__IS_DECLARATION)) oclw__mark_needed(s, t);
        for (uint32_t i = s->symbols[t].users; i; i = s->ties[i].next)
            oclw__ties_add(s, &s->symbols[s->ties[i].symbol].uses, t, 0);
    }
    while (s->stack.count)
        for (uint32_t i = s->symbols[s->stack.items[--s->stack.count]].uses; i; i = s->ties[i].next)
            oclw__mark_needed(s, s->ties[i].symbol);
}

/* A pasted name may be any helper's, and a _Pragma before a function holds for what follows it. */
static bool oclw__may_remove(const oclw__scanner *s, const oclw__token *head, bool pastes) {
    bool is_kernel = false;
    for (; *head && *head != '{'; head++) {
        is_kernel |= *head == OCLW__T_KERNEL || *head == OCLW__T_KERNEL_;
        if (*head == OCLW__T_PRAGMA_OPERATOR || (s->pragma_operator && *head != OCLW__T_AUTOMATIC &&
                                                 oclw__has_role(s, *head, OCLW__IS_MACRO)))
            return false;
    }
    return is_kernel || !pastes;
}

/* Removes functions token by token, so that the directives inside them stay, but for pragmas such
 * as unroll. Their tokens become OCLW__T_OTHER, which keeps later edits away. */
static void oclw__remove_unneeded(oclw__scanner *s, oclw__token kernel) {
    if (s->tangled || oclw__symbol_find(s, "__COUNTER__")) return;
    oclw__find_needed(s, kernel);
    bool pastes = (oclw__scan_gather(s, OCLW__IS_NEEDED, 0) & OCLW__PASTES) != 0;
    for (size_t i = 0, pragma = 0; i < s->functions.count && !s->status; i += 3) {
        const oclw__token *function = &s->functions.items[i];
        oclw__token *at = s->code.items + function[1], *body = at;
        while (*body && *body != '{') body++;
        if (oclw__has_role(s, function[0], OCLW__IS_NEEDED) || !oclw__may_remove(s, at, pastes))
            continue;
        for (; pragma < s->pragmas.count && s->pragmas.items[pragma] <= function[2]; pragma++)
            if (s->code.items + s->pragmas.items[pragma] > body)
                oclw__patch_begin(s, &s->pragmas, &s->pragmas.items[pragma], OCLW__INSTEAD);
        for (; at <= s->code.items + function[2]; at++) {
            if (oclw__is_mark(*at)) continue;
            oclw__patch_begin(s, &s->code, at, OCLW__INSTEAD);
            *at = OCLW__T_OTHER;
        }
    }
}
