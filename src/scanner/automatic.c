/* -- AUTOMATIC parameters ---------------------------------------------------------------------- */

/* The driver says which parameters there are. So it is enough to gather every way in which one
 * could have been written, and to see whether those agree. */
enum {
    OCLW__AS_PLAIN = 1 << OCLW__PLAIN,
    OCLW__AS_AUTOMATIC = 1 << OCLW__AUTOMATIC,
    OCLW__AS_EITHER = OCLW__AS_PLAIN | OCLW__AS_AUTOMATIC,
    OCLW__IN_HEAD = 1 << 2,   /* it is a parameter if the compiler reads this head */
    OCLW__LIVE_HEAD = 1 << 3, /* and the compiler does */
    OCLW__NEW_HEAD = 1 << 4   /* no parameter: the start of a head */
};

static void oclw__mention_param(oclw__scanner *s, oclw__token kernel, oclw__token name,
                                uint32_t bits) {
    if (kernel)
        oclw__ties_add(s, &s->symbols[kernel].params, name, bits);
    else
        s->symbols[name].origins |= (uint8_t)(bits & OCLW__AS_EITHER);
}

/* Notes the AUTOMATIC at `at`, and returns its last token. */
static const oclw__token *oclw__note_automatic(oclw__scanner *s, oclw__token kernel, uint32_t bits,
                                               const oclw__token *at) {
    const oclw__token *close = at[1] == '(' ? oclw__closing(at + 1) : at + 1;
    if (at[1] == '(' && *close == ')' && close[-2] == ',' && oclw__is_chosen(s, close[-1])) {
        oclw__mention_param(s, kernel, close[-1], bits | OCLW__AS_AUTOMATIC);
        return close;
    }
    s->shared_origins = OCLW__AS_EITHER; /* Macros supply the name. */
    return close - 1;
}

/* Notes what may be parameters: of a kernel, or with 0, of any. */
static void oclw__mention_params(oclw__scanner *s, oclw__token kernel, uint32_t bits,
                                 const oclw__token *at, const oclw__token *end) {
    for (size_t depth = 0; at < end; at++) {
        oclw__token t = *at, next = at[1];
        depth += t == '(';
        depth -= t == ')' && depth;
        uint32_t sure = depth == 1 ? bits : 0; /* Deeper down it is some macro's argument. */
        bool pastes =
            t == OCLW__T_PASTE || (oclw__has_trait(s, t, OCLW__PASTES) && oclw__is_veiled(s, t));
        if (depth && pastes) s->shared_origins |= OCLW__AS_PLAIN;
        if (t == OCLW__T_AUTOMATIC) at = oclw__note_automatic(s, kernel, sure, at);
        if (!oclw__is_chosen(s, t)) continue;
        if (!kernel) oclw__add_role(s, t, OCLW__IS_IN_MACRO);
        if (!next || next == ',' || next == ')' || next == '[' || next == OCLW__T_ATTRIBUTE ||
            oclw__is_veiled(s, next))
            oclw__mention_param(s, kernel, t, sure | OCLW__AS_PLAIN);
    }
}

static void oclw__note_list(oclw__scanner *s, const oclw__token *open, const oclw__token *close,
                            bool is_live) {
    oclw__token owner = open[-1];
    if (*close != ')' || !oclw__is_identifier(owner) || oclw__is_veiled(s, owner)) {
        oclw__mention_params(s, 0, 0, open - (owner == OCLW__T_AUTOMATIC), close);
        return;
    }
    /* Calls and prototypes say nothing. */
    if (!oclw__is_chosen(s, owner) ||
        (close[1] != '{' && !oclw__is_identifier(close[1]) && !oclw__is_mark(close[1])))
        return;
    uint32_t bits = is_live ? OCLW__IN_HEAD | OCLW__LIVE_HEAD : (uint32_t)OCLW__IN_HEAD;
    for (const oclw__token *at = open; at < close; at++)
        if (oclw__is_mark(*at) && *at != OCLW__T_FILE) bits = 0;
    oclw__mention_param(s, owner, '(', OCLW__NEW_HEAD);
    oclw__mention_params(s, owner, bits, open, close);
    oclw__mention_param(s, owner, ')', 0); /* Keeps an empty head apart from the next. */
}

/* This finds heads by their look, so that it works in a tangled program too. */
static void oclw__find_automatic(oclw__scanner *s) {
    if (s->unseen || s->foreign || (s->repeated && s->embedded))
        s->shared_origins = OCLW__AS_EITHER;
    const oclw__token *bodies = s->bodies.items;
    for (size_t i = 1; i < s->macro_count; i++)
        if (s->macros[i].name != OCLW__T_AUTOMATIC)
            oclw__mention_params(s, 0, 0, bodies + s->macros[i].body, bodies + s->macros[i].end);
    size_t braces = 0, branches = 0;
    for (const oclw__token *at = s->code.items + 1, *close = at; *at; at++) {
        branches += *at == OCLW__T_BRANCH;
        branches -= *at == OCLW__T_BRANCH_END;
        braces += *at == '{' && !s->tangled;
        braces -= *at == '}' && braces;
        if (*at != '(' || braces || at < close) continue;
        close = oclw__closing(at);
        oclw__note_list(s, at, close, !branches);
    }
}

static oclw__param_origin oclw__scan_automatic(const oclw__scan *scan, const char *kernel,
                                               const char *param) {
    if (!scan->uses_automatic) return OCLW__PLAIN;
    const oclw__scanner *s = scan->state;
    const oclw__symbol *owner = &s->symbols[oclw__symbol_find(s, kernel)];
    oclw__token name = oclw__symbol_find(s, param);
    uint32_t ways = 0;
    size_t heads = 0, heads_with_it = 0;
    for (uint32_t i = owner->params; i; i = s->ties[i].next) {
        uint32_t bits = s->ties[i].bits;
        heads += (bits & OCLW__NEW_HEAD) != 0;
        if (s->ties[i].symbol != name) continue;
        heads_with_it += (bits & OCLW__IN_HEAD) != 0;
        ways |= bits;
    }
    bool in_sight = (ways & OCLW__LIVE_HEAD) ||
                    (heads && heads_with_it == heads && !(owner->roles & OCLW__IS_IN_MACRO));
    if (!in_sight) ways |= s->symbols[name].origins | s->shared_origins;
    if ((ways & OCLW__AS_EITHER) == OCLW__AS_EITHER) return OCLW__AMBIGUOUS;
    return ways & OCLW__AS_AUTOMATIC ? OCLW__AUTOMATIC : OCLW__PLAIN;
}
