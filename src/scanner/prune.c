/* -- Leaving out what one kernel does not need ------------------------------------------------- */

/* Marks all that the kernel leads to, and all that is left in because its name is in doubt. */
static void oclw__find_needed(oclw__scanner *s, oclw__token kernel) {
    uint32_t *uses = OCLW__ARENA_NEW(&s->arena, uint32_t, s->symbol_count); /* lists of ties */
    if (!uses) return;
    s->stack.count = 0;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        if (t == kernel || oclw__has_role(s, t, OCLW__IS_STRAY | OCLW__IS_DECLARATION))
            oclw__visit(s, t, OCLW__IS_NEEDED);
        for (uint32_t i = s->symbols[t].users; i; i = s->ties[i].next)
            oclw__ties_add(s, &uses[s->ties[i].symbol], t, 0);
    }
    while (s->stack.count)
        for (uint32_t i = uses[s->stack.items[--s->stack.count]]; i; i = s->ties[i].next)
            oclw__visit(s, s->ties[i].symbol, OCLW__IS_NEEDED);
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
    bool pastes = (oclw__scan_gather(s, OCLW__IS_NEEDED) & OCLW__PASTES) != 0;
    oclw__token *code = s->code.items, *pragmas = s->pragmas.items;
    for (size_t i = 0, p = 0; i < s->function_count; i++) {
        const oclw__definition *f = &s->functions[i];
        if (oclw__has_role(s, *f->name, OCLW__IS_NEEDED) || !oclw__may_remove(s, f->begin, pastes))
            continue;
        for (; p < s->pragmas.count && code + pragmas[p] <= f->end; p++)
            if (code + pragmas[p] > f->body)
                oclw__patch_in(s, &s->pragmas, pragmas + p, OCLW__INSTEAD);
        for (const oclw__token *at = f->begin; at <= f->end; at++) {
            if (oclw__is_mark(*at)) continue;
            oclw__patch_at(s, at, OCLW__INSTEAD);
            code[at - code] = OCLW__T_OTHER;
        }
    }
}
