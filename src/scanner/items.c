/* -- Top-level items: where each ends, and which names it defines ------------------------------ */

/* Two fallbacks keep this safe. An item whose name is in doubt is a stray, and counts for every
 * kernel. If it is in doubt where items end, the program is tangled, and all of them count. */

#define OCLW__LIGHT_TOKENS 600 /* a longer function is heavy */

/* The parenthesis that the one at `close` closes, or NULL. */
static const oclw__token *oclw__opening(const oclw__token *begin, const oclw__token *close) {
    size_t depth = 0;
    for (; close >= begin; close--) {
        depth += *close == ')';
        if (*close == '(' && !--depth) return close;
    }
    return NULL;
}

/* The last token before `end` that is no part of an attribute. */
static const oclw__token *oclw__before_attributes(const oclw__token *begin,
                                                  const oclw__token *end) {
    while (end > begin && end[-1] == ')') {
        const oclw__token *open = oclw__opening(begin, end - 1);
        if (!open || open[-1] != OCLW__T_ATTRIBUTE) break;
        end = open - 1;
    }
    return end - 1;
}

/* The name of the function whose parameters plainly end at `last`, or 0. */
static oclw__token oclw__function_name(const oclw__scanner *s, const oclw__token *begin,
                                       const oclw__token *last) {
    const oclw__token *open = *last == ')' ? oclw__opening(begin, last) : NULL;
    if (!open || open - begin < 2 || !oclw__is_chosen(s, open[-1])) return 0;
    /* A driver's own macros may lead to a reserved name. */
    const oclw__symbol *name = &s->symbols[open[-1]];
    if ((name->traits & (OCLW__RANGE | OCLW__GROUPS)) &&
        (name->size < 2 || memcmp(s->spellings.data + name->name, "__", 2) != 0))
        return 0;
    /* Parameters must not be taken for a declarator in parentheses: real (f(int x)). */
    bool starts_as_type = oclw__has_role(s, open[1], OCLW__IS_KEYWORD) &&
                          open[1] != OCLW__T_ATTRIBUTE && !oclw__is_veiled(s, open[1]);
    bool ends_in_name = oclw__is_chosen(s, last[-1]) && open[1] != '*' && last - open > 2;
    return open + 1 == last || open[-2] == OCLW__T_VOID || starts_as_type || ends_in_name ? open[-1]
                                                                                          : 0;
}

static void oclw__define_function(oclw__scanner *s, oclw__token item, oclw__token name,
                                  unsigned role) {
    if (name) oclw__ties_add(s, &s->symbols[item].users, name, OCLW__CALLED | OCLW__ARRAYS);
    oclw__add_role(s, name ? name : item, name ? role : (unsigned)OCLW__IS_STRAY);
}

/* Ties a declaration to each name in it that is not plainly a type or a size. */
static void oclw__define_names(oclw__scanner *s, oclw__token item, const oclw__token *begin,
                               const oclw__token *end) {
    uint32_t passed = OCLW__CALLED | OCLW__HOLDS | OCLW__ARRAYS;
    size_t braces = 0;
    oclw__add_role(s, item, OCLW__IS_DECLARATION);
    if (oclw__declares_variable(s, begin, oclw__before_attributes(begin, end)))
        s->symbols[item].traits |= OCLW__STATE;
    for (const oclw__token *at = begin; at < end; at++) {
        braces += *at == '{';
        braces -= *at == '}' && braces;
        if (braces || at[1] == ']') continue;
        if (*at == '*') passed |= OCLW__POINTER;
        if (oclw__has_role(s, *at, OCLW__IS_MACRO)) oclw__add_role(s, item, OCLW__IS_STRAY);
        if (oclw__is_chosen(s, *at) && at[1] != '*' && !oclw__is_chosen(s, at[1]))
            oclw__ties_add(s, &s->symbols[item].users, *at, passed);
    }
}

/* Walks the item that starts at `begin`, and returns its last token. */
static const oclw__token *oclw__walk_item(oclw__scanner *s, const oclw__token *begin) {
    oclw__walk walk = {oclw__symbol_new(s), false, false, false, 0, 0, 0};
    oclw__add_role(s, walk.user, OCLW__IS_ITEM);
    const oclw__token *at, *head = begin; /* after the last closing brace */
    oclw__token name = 0;
    bool has_data = false, has_body = false;
    size_t lowest = s->stack.count;
    bool is_sure = s->live == OCLW__YES;
    for (at = begin; *at; at++) {
        bool outside = !walk.parens && !walk.braces;
        if (outside && (*at == '{' || *at == ';')) {
            const oclw__token *last = oclw__before_attributes(head, at);
            /* Braces after = or a word hold data or members. Any others may be a body. */
            has_body = *at == '{' && *last != '=' &&
                       (!oclw__is_identifier(*last) || oclw__is_veiled(s, *last));
            has_data |= *at == '{' && !has_body;
            name = has_data ? 0 : oclw__function_name(s, head, last);
            if (*at == ';') break;
        }
        has_data |= outside && (*at == '=' || *at == OCLW__T_TYPEDEF);
        s->embedded |= *at == OCLW__T_FILE;
        oclw__walk_step(s, &walk, at);
        lowest = OCLW__MIN(lowest, s->stack.count);
        if (*at != '}' || walk.parens || walk.braces) continue;
        if (has_body) break;
        head = at + 1;
    }
    /* If it ends in a branch that began after it did, it may go on. */
    if (!*at || s->stack.count > lowest) s->tangled = true;
    oclw__note_arrays(s, walk.user, begin, at);
    if (has_body && at - begin > OCLW__LIGHT_TOKENS)
        s->symbols[walk.user].habits |= OCLW__HABIT_HEAVY;
    if (!has_body) oclw__define_types(s, begin, at, is_sure);
    if (has_body && name) {
        oclw__claim_name(s, name);
        oclw__tokens_add(s, &s->functions, name);
        oclw__tokens_add(s, &s->functions, (oclw__token)(begin - s->code.items));
        oclw__tokens_add(s, &s->functions, (oclw__token)(at - s->code.items));
    }
    if (has_body || name)
        oclw__define_function(s, walk.user, name,
                              has_body ? OCLW__IS_FUNCTION : OCLW__IS_PROTOTYPE);
    else
        oclw__define_names(s, walk.user, begin, at);
    return *at ? at : at - 1;
}

static void oclw__walk_code(oclw__scanner *s) {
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
}

/* The traits of all symbols that have one of the roles and all of `traits`. */
static uint32_t oclw__scan_gather(const oclw__scanner *s, unsigned roles, uint32_t traits) {
    uint32_t sum = 0;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if (oclw__has_role(s, t, roles) && (s->symbols[t].traits & traits) == traits)
            sum |= s->symbols[t].traits;
    return sum;
}

/* Whether a macro with one of the traits may be expanded in that role. Pasting can name any. */
static bool oclw__may_expand(const oclw__scanner *s, unsigned role, uint32_t traits) {
    uint32_t found = oclw__scan_gather(s, role, 0);
    bool pastes = false;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if (oclw__has_role(s, t, role) && oclw__has_role(s, t, OCLW__IS_MACRO))
            pastes = pastes || (s->symbols[t].traits & OCLW__PASTES);
    if (pastes) found |= oclw__scan_gather(s, OCLW__IS_MACRO, 0);
    return (found & traits) != 0;
}

static void oclw__find_reach(oclw__scanner *s) {
    oclw__each_macro(s, oclw__walk_macro);
    oclw__walk_code(s);
    oclw__spread_traits(s);
    uint32_t all = oclw__scan_gather(s, OCLW__IS_ITEM, 0);
    bool pastes_tricks = (all & OCLW__PASTES) && (s->half_brace || s->pragma_operator);
    if (s->foreign || (s->repeated && s->embedded) || pastes_tricks ||
        oclw__may_expand(s, OCLW__IS_AT_TOP, OCLW__BRACES | OCLW__DECLARES) ||
        oclw__may_expand(s, OCLW__IS_ARGUMENT, OCLW__BRACES))
        s->tangled = true;

    uint32_t strays = oclw__scan_gather(s, OCLW__IS_STRAY, 0) |
                      oclw__scan_gather(s, OCLW__IS_DECLARATION, OCLW__ALIASES);
    if (s->foreign) all |= oclw__scan_gather(s, OCLW__IS_MACRO, 0);
    if (s->desc->has_variables && s->declaring_macro &&
        oclw__may_expand(s, OCLW__IS_AT_TOP, OCLW__DECLARES))
        strays |= OCLW__STATE;
    if (s->unseen) strays |= OCLW__ANYTHING;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        uint32_t bytes = s->symbols[t].array_bytes;
        s->largest_arrays = OCLW__MAX(s->largest_arrays, bytes);
        if (oclw__has_role(s, t, OCLW__IS_STRAY) && !oclw__has_role(s, t, OCLW__IS_DECLARATION))
            s->stray_arrays = OCLW__MAX(s->stray_arrays, bytes);
    }
    s->all_traits = oclw__point_to_held(all | strays);
    s->shared_traits = s->tangled ? s->all_traits : oclw__point_to_held(strays);
}

static uint32_t oclw__kernel_traits(const oclw__scanner *s, const char *kernel) {
    oclw__token name = oclw__symbol_find(s, kernel);
    if (!oclw__has_role(s, name, OCLW__IS_FUNCTION)) return s->all_traits;
    return s->symbols[name].traits | s->shared_traits;
}
