/* -- The types that kernels' parameters are likely to have ----------------------------------------
 *
 * The first build can then ask the compiler about them (programs/probe.c). A type that is missed,
 * or one that turns out not to exist, only costs another build. */

/* Marks the tags and typedef names that a declaration defines. */
static void oclw__define_types(oclw__scanner *s, const oclw__token *at, const oclw__token *end,
                               bool is_sure) {
    bool is_typedef = false;
    for (; at < end; at = oclw__after(at)) {
        is_typedef |= *at == OCLW__T_TYPEDEF;
        if (!oclw__is_chosen(s, *at)) continue;
        unsigned role = 0;
        if (at[1] == '{')
            role = at[-1] == OCLW__T_STRUCT ? OCLW__IS_STRUCT
                   : at[-1] == OCLW__T_ENUM ? OCLW__IS_ENUM
                                            : 0;
        else if (is_typedef && (at[1] == ';' || at[1] == ',' || at[1] == OCLW__T_ATTRIBUTE))
            role = at[-1] == '*' ? OCLW__IS_POINTER_TYPE : OCLW__IS_TYPEDEF;
        if (role) oclw__add_role(s, *at, is_sure ? role | OCLW__IS_SURE : role);
    }
}

static void oclw__scan_list_types(const oclw__scan *scan, oclw__text *out) {
    static const struct {
        unsigned role;
        const char *before, *after;
    } forms[] = {{OCLW__IS_TYPEDEF, "", ""},
                 {OCLW__IS_STRUCT, "struct ", ""},
                 {OCLW__IS_ENUM, "enum ", ""},
                 {OCLW__IS_POINTER_TYPE, "__typeof__(*(", ")0)"}};
    const oclw__scanner *s = scan->state;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        const oclw__symbol *symbol = &s->symbols[t];
        if (!(symbol->roles & OCLW__IS_SURE) || !(symbol->roles & OCLW__IS_IN_HEAD)) continue;
        for (size_t i = 0; i < OCLW__COUNT(forms); i++)
            if (symbol->roles & forms[i].role)
                oclw__text_print(out, "%s%s%s;", forms[i].before, symbol->name, forms[i].after);
    }
}
