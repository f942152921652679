/* -- Who uses which name, and the traits that flow along those uses ---------------------------- */

/* A walk over one macro or one top-level item. The scanner's stack holds what is open. */
typedef struct {
    oclw__token user;
    bool in_macro;
    bool is_kernel, may_be_kernel; /* an item that has the keyword so far; or a macro instead */
    size_t parens, braces;
    size_t arguments; /* the count of parens from which on a macro may take all as arguments */
} oclw__walk;

/* Whether the text that ends at `at` may yield the name of a macro. */
static bool oclw__may_end_macro(const oclw__scanner *s, const oclw__token *at) {
    return *at == ')' || oclw__is_veiled(s, *at) || (*at && at[-1] == OCLW__T_PASTE);
}

/* Brackets and #if branches must nest, or else the compiler may pair them differently. So may a
 * macro that gets braces as arguments: FIRST({, }). */
static void oclw__walk_nest(oclw__scanner *s, oclw__walk *walk, const oclw__token *at) {
    oclw__token t = *at, opener = t == ')' ? '(' : t == '}' ? '{' : (oclw__token)OCLW__T_BRANCH;
    if (oclw__is_mark(t) && t != OCLW__T_FILE)
        s->live = t == OCLW__T_SURE ? OCLW__YES : OCLW__MAYBE;
    if (t == '(' || t == '{' || t == OCLW__T_BRANCH) {
        oclw__tokens_add(s, &s->stack, t);
        walk->parens += t == '(';
        walk->braces += t == '{';
        if (t == '{' && walk->arguments) s->tangled = true;
        if (t == '(' && !walk->arguments && oclw__may_end_macro(s, at - 1))
            walk->arguments = walk->parens;
    } else if (t != ')' && t != '}' && t != OCLW__T_BRANCH_END) {
        return;
    } else if (s->stack.count && s->stack.items[s->stack.count - 1] == opener) {
        s->stack.count--;
        walk->parens -= t == ')';
        walk->braces -= t == '}';
        if (walk->parens < walk->arguments) walk->arguments = 0;
    } else {
        s->tangled = true;
    }
}

/* Whether `at` is the type in a cast or a sizeof, and not a macro's argument. */
static bool oclw__is_cast(const oclw__scanner *s, const oclw__token *at) {
    if (at[-1] != '(' || at[1] != ')' || oclw__may_end_macro(s, at - 2)) return false;
    return at[-2] == OCLW__T_SIZEOF || (at[2] && at[2] != ',' && at[2] != ')');
}

/* If `at` names a type, whether a pointer to it may be made here. Only plain values are not. */
static bool oclw__may_point(const oclw__scanner *s, const oclw__walk *walk, const oclw__token *at) {
    if (!oclw__is_chosen(s, at[1]))
        return at[1] == '*' || at[1] == '(' || at[1] == ')' || at[1] == ',' || at[1] == '[' ||
               oclw__is_identifier(at[1]) || oclw__is_mark(at[1]);
    /* An array that is a parameter is a pointer. */
    return oclw__is_veiled(s, at[2]) || (at[2] == '[' && (walk->parens || walk->in_macro));
}

/* Whether the % at `at` surely has an operand beside it. */
static bool oclw__is_remainder(const oclw__scanner *s, const oclw__token *at) {
    return oclw__is_chosen(s, at[-1]) || oclw__is_chosen(s, at[1]) || at[1] == '(' ||
           at[1] == '=' || at[1] >= OCLW__T_INTEGER;
}

static uint32_t oclw__aligned_to(const oclw__token *at) {
    if (at[1] != '(' || at[2] <= OCLW__T_INTEGER || at[3] != ')') return OCLW__WIDEST_ALIGNMENT;
    return OCLW__MIN(at[2] - OCLW__T_INTEGER, OCLW__WIDEST_ALIGNMENT);
}

/* The traits that a token gives its user by being there. */
static oclw__trait_set oclw__token_traits(oclw__scanner *s, const oclw__walk *walk,
                                          const oclw__token *at) {
    uint32_t aliases = walk->in_macro || walk->braces ? (uint32_t)OCLW__ALIASES : 0;
    if (walk->braces && oclw__starts_static_variable(s, at)) return OCLW__STATE;
    switch (*at) {
    /* A pasted name may be any of OpenCL's own. Nobody pastes a vendor's together. */
    case OCLW__T_PASTE:
        if (walk->in_macro && oclw__follow_paste(s, walk->user, at))
            return OCLW__PASTES | OCLW__WIDEST_ALIGNMENT;
        return OCLW__PASTES | (OCLW__ANYTHING & ~OCLW__UNKNOWN);
    case OCLW__T_ALIGNED: return oclw__aligned_to(at);
    case OCLW__T_TYPEDEF: return aliases;
    case OCLW__T_STRUCT:
    case OCLW__T_UNION: return oclw__is_chosen(s, at[1]) && at[2] != '{' ? 0 : aliases;
    case '*': return at[-1] == ',' ? aliases : 0; /* float4 a, *b */
    case '{': return OCLW__BRACES;
    case ';': return OCLW__DECLARES;
    default: return 0;
    }
}

/* Whether the `for` at `at` counts between small constants, as over the taps of a filter. */
static bool oclw__is_short_loop(oclw__scanner *s, const oclw__token *at) {
    const long most = 5;
    const oclw__token *test = at[1] == '(' ? oclw__closing(at + 1) : at; /* after its first ; */
    if (*test++ != ';' || !oclw__is_identifier(*test) || (test[1] != '<' && test[1] != OCLW__T_LE))
        return false;
    at = oclw__expression_end(at + 2, test);
    if (*at != '=') return false;
    long first = oclw__evaluate_bound(s, at + 1 + (at[1] == '-'), ';');
    long last = oclw__evaluate_bound(s, test + 2, ';');
    return first >= 0 && first <= most && last >= 0 && last <= most;
}

/* Whether the token by itself may touch memory, or do more than calculate a value. */
static bool oclw__token_acts(const oclw__scanner *s, const oclw__token *at) {
    if (oclw__is_identifier(*at)) {
        const oclw__macro *macro =
            oclw__has_role(s, *at, OCLW__IS_MACRO) ? oclw__macro_of(s, *at) : NULL;
        bool takes_arguments =
            oclw__has_role(s, *at, OCLW__IS_PURE) || (macro && *macro->text == '(');
        return (at[1] == '(' && !takes_arguments) || oclw__has_role(s, *at, OCLW__IS_STATEMENT);
    }
    if (*at == ')' && at[1] == '(') /* A cast does not, but a macro may have named a function. */
        return !oclw__has_role(s, at[-1], OCLW__IS_KEYWORD | OCLW__IS_TYPEDEF);
    if (*at == '*' && oclw__is_veiled(s, at[-1])) /* The macro may be empty. */
        return !at[-2] || at[-2] == ';' || at[-2] == '{' || at[-2] == '}';
    if (*at == '*') /* After an operand or a type, it multiplies or declares. */
        return !oclw__is_identifier(at[-1]) && at[-1] != ')' && at[-1] != OCLW__T_OTHER &&
               at[-1] < OCLW__T_INTEGER;
    return *at == '[' || *at == '{' || *at == '}' || *at == ';' || *at == OCLW__T_PASTE ||
           (*at == '-' && at[1] == '>') || oclw__is_mark(*at);
}

/* The habits that a token gives its user by being there. */
static oclw__trait_set oclw__token_habits(oclw__scanner *s, const oclw__walk *walk,
                                          const oclw__token *at) {
    if (*at == OCLW__T_FOR && !oclw__is_short_loop(s, at)) return OCLW__LOOPS | OCLW__ACTS;
    /* A macro may be put where its colon ends a label, or its star starts a store. */
    bool ambiguous = *at == ':' || (*at == '*' && !at[1]);
    return walk->in_macro && (ambiguous || oclw__token_acts(s, at)) ? OCLW__ACTS : 0;
}

/* Notes the names that may be the types of a kernel's parameters. A macro may hold a kernel or some
 * of its parameters, and so may a macro's arguments. */
static void oclw__walk_head(oclw__scanner *s, oclw__walk *walk, oclw__token name) {
    if (walk->braces) return;
    walk->is_kernel |= name == OCLW__T_KERNEL || name == OCLW__T_KERNEL_;
    bool in_head = walk->parens && (walk->is_kernel || walk->may_be_kernel);
    if (in_head || walk->in_macro) oclw__add_role(s, name, OCLW__IS_IN_HEAD);
    if (in_head && !walk->in_macro && !walk->arguments && s->live == OCLW__YES)
        oclw__add_role(s, name, OCLW__IS_SURE);
    walk->may_be_kernel |= !walk->parens && oclw__has_role(s, name, OCLW__IS_MACRO);
}

static void oclw__walk_step(oclw__scanner *s, oclw__walk *walk, const oclw__token *at) {
    oclw__token t = *at;
    s->symbols[walk->user].traits |= oclw__token_traits(s, walk, at);
    if (s->editing) s->symbols[walk->user].traits |= oclw__token_habits(s, walk, at);
    if (!oclw__is_identifier(t)) {
        if (t == '%' && !oclw__is_remainder(s, at)) s->half_brace = true;
        oclw__walk_nest(s, walk, at);
    } else if (!oclw__has_role(s, t, OCLW__IS_PARAMETER)) {
        uint32_t passed = OCLW__EXPANDED;
        oclw__walk_head(s, walk, t);
        /* The type of one of a kernel's parameters says nothing of how the others are aligned. */
        if (walk->is_kernel && !walk->in_macro && walk->parens && !walk->braces)
            passed &= ~(uint32_t)(OCLW__HOLDS | OCLW__POINTS);
        else if (oclw__is_cast(s, at))
            passed &= ~(uint32_t)OCLW__HOLDS;
        else if (oclw__may_point(s, walk, at))
            passed |= OCLW__POINTER;
        if (!(passed & OCLW__POINTER) || at[1] == '(' || oclw__is_veiled(s, t))
            passed |= OCLW__BY_VALUE;
        /* A vendor's attribute is no built-in function, whatever it is called. */
        if (at[-1] == '(' && at[-2] == '(' && at[-3] == OCLW__T_ATTRIBUTE &&
            !oclw__is_veiled(s, t) && (s->symbols[t].traits & OCLW__UNKNOWN))
            passed &= OCLW__POINTS;
        oclw__ties_add(s, &s->symbols[t].users, walk->user, passed);
        if (walk->in_macro || walk->arguments || (walk->braces && at[1] == '('))
            oclw__add_role(s, t, OCLW__IS_CALLED);
        if (walk->arguments) oclw__add_role(s, t, OCLW__IS_ARGUMENT);
        if (!walk->braces && !walk->in_macro) oclw__add_role(s, t, OCLW__IS_AT_TOP);
    }
}

static void oclw__walk_macro(oclw__scanner *s, const oclw__macro *macro) {
    const oclw__token *at = s->bodies.items + macro->body, *end = s->bodies.items + macro->end;
    oclw__walk walk = {macro->name, true, false, false, 0, 0, 0};
    s->stack.count = 0;
    oclw__note_arrays(s, macro->name, at, end);
    oclw__note_declaring_macro(s, macro->name, at, end);
    for (; at < end; at++) {
        oclw__walk_step(s, &walk, at);
        /* Declarations of arrays are read before traits have spread, and need this one. */
        if (oclw__has_trait(s, *at, OCLW__LOCAL)) s->symbols[macro->name].traits |= OCLW__LOCAL;
    }
    if (s->stack.count) s->tangled = true;
}

static oclw__trait_set oclw__point_to_held(oclw__trait_set traits) {
    return traits | (traits & OCLW__HOLDS) >> 8;
}

/* Passes traits from names to their users until none is left to pass. A symbol comes round again
 * only when it has gained a bit, so this is linear. */
static void oclw__spread_traits(oclw__scanner *s) {
    s->stack.count = 0;
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if (s->symbols[t].traits) oclw__visit(s, t, OCLW__IS_QUEUED);
    while (s->stack.count) {
        oclw__symbol *used = &s->symbols[s->stack.items[--s->stack.count]];
        used->roles &= ~(uint32_t)OCLW__IS_QUEUED;
        if (used->traits & OCLW__ALIASES) used->traits = oclw__point_to_held(used->traits);
        for (uint32_t i = used->users; i; i = s->ties[i].next) {
            const oclw__tie *use = &s->ties[i];
            oclw__trait_set passed = used->traits & use->bits,
                            *traits = &s->symbols[use->symbol].traits;
            if (use->bits & OCLW__POINTER) passed = oclw__point_to_held(passed);
            if (use->bits & OCLW__PASTES) passed |= used->traits & OCLW__HABITS;
            if (use->bits & OCLW__BY_VALUE) passed |= used->traits & OCLW__ARRAYS;
            if (passed & ~*traits) oclw__visit(s, use->symbol, OCLW__IS_QUEUED);
            *traits |= passed;
        }
    }
}
