/* -- Top-level items: where each ends, and which names it defines ------------------------------ */

/* Two fallbacks keep this safe. An item whose name is in doubt is a stray, and counts for every
 * kernel. If it is in doubt where items end, the program is tangled, and all of them count. */

#define OCLW__LIGHT_TOKENS 600 /* a longer function is heavy */

/* The name of the function whose parameters plainly lie between `open` and `last`, or 0. */
static oclw__token oclw__function_name(const oclw__scanner *s, const oclw__token *begin,
                                       const oclw__token *open, const oclw__token *last) {
    if (*open != '(' || open - begin < 2 || !oclw__is_chosen(s, open[-1])) return 0;
    /* A driver's own macros may lead to a reserved name. */
    if (oclw__has_trait(s, open[-1], OCLW__RANGE | OCLW__GROUPS) &&
        strncmp(s->symbols[open[-1]].name, "__", 2) != 0)
        return 0;
    /* Parameters must not be taken for a declarator in parentheses: real (f(int x)). */
    bool starts_as_type = oclw__has_role(s, open[1], OCLW__IS_KEYWORD) &&
                          open[1] != OCLW__T_ATTRIBUTE && !oclw__is_veiled(s, open[1]);
    bool ends_in_name = oclw__is_chosen(s, last[-1]) && open[1] != '*' && last - open > 2;
    return open + 1 == last || open[-2] == OCLW__T_VOID || starts_as_type || ends_in_name ? open[-1]
                                                                                          : 0;
}

/* Ties a declaration to each name in it that is not plainly a type or a size. */
static void oclw__define_names(oclw__scanner *s, oclw__token item, const oclw__token *at,
                               const oclw__token *end) {
    uint32_t passed = OCLW__CALLED | OCLW__HOLDS | OCLW__BY_VALUE;
    oclw__add_role(s, item, OCLW__IS_DECLARATION);
    for (; at < end; at = oclw__after_block(at)) {
        if (at[1] == ']') continue;
        if (*at == '*') passed |= OCLW__POINTER;
        if (oclw__has_role(s, *at, OCLW__IS_MACRO)) oclw__add_role(s, item, OCLW__IS_STRAY);
        if (oclw__is_chosen(s, *at) && at[1] != '*' && !oclw__is_chosen(s, at[1]))
            oclw__ties_add(s, &s->symbols[item].users, *at, passed);
    }
}

static void oclw__define_function(oclw__scanner *s, const oclw__definition *function) {
    if (!OCLW__SCAN_ROOM(s, oclw__definition, s->functions, s->function_count,
                         s->function_capacity))
        return;
    const oclw__token *name = function->name;
    oclw__claim_name(s, *name);
    oclw__add_role(s, *name, OCLW__IS_FUNCTION);
    s->symbols[*name].gives_pointer |=
        name[-1] == '*' || oclw__has_role(s, name[-1], OCLW__IS_POINTER_TYPE);
    s->symbols[*name].as.function = (uint32_t)s->function_count;
    s->functions[s->function_count++] = *function;
}

/* Walks the item that starts at `begin`, and returns its last token. */
static const oclw__token *oclw__walk_item(oclw__scanner *s, const oclw__token *begin) {
    oclw__token item = oclw__symbol_new(s), name = 0;
    oclw__walk walk = {item, false, false, false, 0, 0, 0};
    /* A part is a token outside all brackets, or a pair of those with all that is in them. `open`
     * and `last` are the ends of the latest that is no attribute, and comes before any body. */
    const oclw__token *at, *part = begin, *open = begin - 1, *last = open, *body = NULL;
    bool has_data = false, is_sure = s->live == OCLW__YES;
    size_t lowest = s->stack.count;
    for (at = begin; *at; at++) {
        bool outside = !walk.parens && !walk.braces;
        if (outside) part = at;
        if (outside && (*at == '{' || *at == ';')) {
            /* Braces after = or a word hold data or members. Any others may be a body. */
            bool after_word = oclw__is_identifier(*last) && !oclw__is_veiled(s, *last);
            if (*at == '{' && *last != '=' && !after_word) body = at;
            has_data |= *at == '{' && !body;
            name = has_data ? 0 : oclw__function_name(s, begin, open, last);
            if (*at == ';') break;
        }
        has_data |= outside && (*at == '=' || *at == OCLW__T_TYPEDEF);
        s->embedded |= *at == OCLW__T_FILE;
        oclw__walk_step(s, &walk, at);
        lowest = OCLW__MIN(lowest, s->stack.count);
        if (walk.parens || walk.braces) continue;
        if (body) break;
        if (*part != OCLW__T_ATTRIBUTE && (*part != '(' || part[-1] != OCLW__T_ATTRIBUTE)) {
            open = part;
            last = at;
        }
    }
    /* If it ends in a branch that began after it did, it may go on. */
    if (!*at || s->stack.count > lowest) s->tangled = true;

    oclw__add_role(s, item, body && !name ? OCLW__IS_ITEM | OCLW__IS_STRAY : OCLW__IS_ITEM);
    oclw__note_arrays(s, item, begin, at);
    if (name) oclw__ties_add(s, &s->symbols[item].users, name, OCLW__CALLED | OCLW__BY_VALUE);
    if (body) {
        oclw__definition function = {begin,     open - 1, last, body,  at,
                                     {0, 0, 0}, 0,        0,    false, false};
        if (name) oclw__define_function(s, &function);
        if (at - begin > OCLW__LIGHT_TOKENS) s->symbols[item].traits |= OCLW__HEAVY;
    } else if (name) {
        oclw__add_role(s, name, OCLW__IS_PROTOTYPE);
    } else {
        oclw__define_types(s, begin, at, is_sure);
        oclw__define_names(s, item, begin, at);
        if (oclw__declares_variable(s, begin, *at ? last : at - 1))
            s->symbols[item].traits |= OCLW__STATE;
    }
    return *at ? at : at - 1;
}

/* The traits of all symbols that have each of the roles. */
static oclw__trait_set oclw__scan_gather(const oclw__scanner *s, unsigned roles) {
    oclw__trait_set sum = 0;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if ((s->symbols[t].roles & roles) == roles) sum |= s->symbols[t].traits;
    return sum;
}

/* The traits of the macros that may be expanded in that role. Pasting can name any. */
static oclw__trait_set oclw__expanded_as(const oclw__scanner *s, unsigned role) {
    bool pastes = (oclw__scan_gather(s, role | OCLW__IS_MACRO) & OCLW__PASTES) != 0;
    return oclw__scan_gather(s, role) | (pastes ? oclw__scan_gather(s, OCLW__IS_MACRO) : 0);
}

/* The traits that count for every kernel, even in a program that is not tangled. A declaration's
 * arrays do not: they count only where it is used. */
static oclw__trait_set oclw__stray_traits(const oclw__scanner *s) {
    oclw__trait_set sum = s->unseen ? OCLW__ANYTHING : 0;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        oclw__trait_set traits = s->symbols[t].traits;
        bool declares = oclw__has_role(s, t, OCLW__IS_DECLARATION);
        if (oclw__has_role(s, t, OCLW__IS_STRAY) || (declares && (traits & OCLW__ALIASES)))
            sum |= declares ? traits & ~OCLW__ARRAYS : traits;
    }
    return sum;
}

static void oclw__find_reach(oclw__scanner *s) {
    for (size_t i = 1; i < s->macro_count; i++) oclw__walk_macro(s, &s->macros[i]);
    oclw__walk between = {0, false, false, false, 0, 0, 0};
    s->stack.count = 0;
    s->live = OCLW__YES;
    for (const oclw__token *at = s->code.items + 1; *at && !s->status; at++) {
        if (oclw__is_mark(*at))
            oclw__walk_nest(s, &between, at);
        else
            at = oclw__walk_item(s, at);
    }
    /* A function with no body in sight is an alias, or an intrinsic of the driver. */
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if (oclw__has_role(s, t, OCLW__IS_PROTOTYPE) && !oclw__has_role(s, t, OCLW__IS_FUNCTION))
            s->symbols[t].traits |= OCLW__ANYTHING;
    oclw__spread_traits(s);

    oclw__trait_set all = oclw__scan_gather(s, OCLW__IS_ITEM), strays = oclw__stray_traits(s);
    oclw__trait_set at_top = oclw__expanded_as(s, OCLW__IS_AT_TOP);
    bool pastes_tricks = (all & OCLW__PASTES) && (s->half_brace || s->pragma_operator);
    if (s->foreign || (s->repeated && s->embedded) || pastes_tricks ||
        (at_top & (OCLW__BRACES | OCLW__DECLARES)) ||
        (oclw__expanded_as(s, OCLW__IS_ARGUMENT) & OCLW__BRACES))
        s->tangled = true;
    if (s->desc->has_variables && s->declaring_macro && (at_top & OCLW__DECLARES))
        strays |= OCLW__STATE;
    /* A paste may bring any macro's arrays, and a foreign name all that it has. */
    all |= oclw__scan_gather(s, OCLW__IS_MACRO) & (s->foreign ? ~0ull : OCLW__ARRAYS);
    s->all_traits = oclw__point_to_held(all | strays);
    s->shared_traits = s->tangled ? s->all_traits : oclw__point_to_held(strays);
}

static oclw__trait_set oclw__kernel_traits(const oclw__scanner *s, const char *kernel) {
    oclw__token name = oclw__symbol_find(s, kernel);
    if (!oclw__has_role(s, name, OCLW__IS_FUNCTION)) return s->all_traits;
    return s->symbols[name].traits | s->shared_traits;
}
