/* -- Stores: the parameters that a kernel writes through, whatever their types say ----------------
 *
 * A cast can drop `const`, and the driver then calls a parameter read-only that is not:
 *
 *     kernel void k(global const uchar *out) { ((global float *)out)[i] = 7; }
 *
 * Casts that only read are far more common, and must cost nothing. So this starts from each store
 * in a function or macro, and marks the names that its address comes from, back through assignments
 * and calls. A name that is marked wrongly costs a download. A struct's member is known by its name
 * alone, and an address that passes through other memory is not followed. */

/* What becomes of an expression, and a symbol's `marks`. */
enum {
    OCLW__STORED_THROUGH = 1 << 0,  /* it is an address */
    OCLW__ASSIGNED = 1 << 1,        /* it is the left side */
    OCLW__IS_NUMBER = 1 << 2,       /* a name that is declared as no pointer */
    OCLW__IN_BODY = (1 << 3) - 1,   /* Those hold within one body, and the rest in the program. */
    OCLW__STORED_ANYWHERE = 1 << 3, /* a macro casts this name and stores through it */
    OCLW__STORED_AS_MEMBER = 1 << 4,
    OCLW__CONSULTED = 1 << 5 /* news of this name calls for another round */
};

/* These bound the work on odd text. */
#define OCLW__MOST_OPERATORS 16 /* on one side of a name */
#define OCLW__MOST_PASSES 4
#define OCLW__MOST_EXPANDED 64 /* tokens of macros that are read, for each token of a function */

/* The names that have marks for the body in hand are on the scanner's stack. */
typedef struct {
    oclw__scanner *s;
    bool changed, again; /* that body needs another pass; the program needs another round */
    bool of_number; /* the expression is a number, so a macro in it is taken to load from memory */
} oclw__marker;

static void oclw__mark_name(oclw__marker *m, oclw__token name, unsigned mark) {
    uint8_t *marks = &m->s->symbols[name].marks;
    if (!name || (*marks & mark)) return;
    if (!(mark & OCLW__IN_BODY))
        m->again |= (*marks & OCLW__CONSULTED) != 0;
    else if (!(*marks & OCLW__IN_BODY))
        oclw__tokens_add(m->s, &m->s->stack, name);
    *marks |= (uint8_t)mark;
    m->changed = true;
}

/* A name, a call or something in parentheses, with the casts and unary operators around it. */
typedef struct {
    const oclw__token *core, *end; /* `core` is NULL if there is no such term */
    bool loads, is_address;        /* it has *, [] or ->; it has & */
    bool steps_memory;             /* ++ or -- follows what it loads */
    oclw__token member, through;   /* the last member in it; the last that it loads through */
} oclw__term;

static oclw__term oclw__term_at(const oclw__token *at, const oclw__token *end) {
    oclw__term term = {NULL, at + 1, false, false, false, 0, 0};
    bool starred = false, indexed = false;
    for (int i = 0; i < OCLW__MOST_OPERATORS && at < end && !oclw__is_identifier(*at); i++) {
        const oclw__token *next = *at == '(' ? oclw__after(at) : at + 1;
        bool is_cast = *at == '(' && next < end &&
                       (next[-2] == '*' || oclw__is_identifier(*next) || *next == '(');
        if (!is_cast && *at != '*' && *at != '&') break;
        starred |= *at == '*';
        term.is_address |= *at == '&';
        at = next;
    }
    if (at >= end || (*at != '(' && !oclw__is_identifier(*at))) return term;
    term.core = at;
    at += *at != '(';
    if (at < end && *at == '(') at = oclw__after(at);
    for (int i = 0; i < OCLW__MOST_OPERATORS && at + 1 < end; i++) {
        bool arrow = *at == '-' && at[1] == '>';
        if (*at != '[' && *at != '.' && !arrow && !oclw__is_step(at)) break;
        indexed |= *at == '[' || arrow;
        if (*at == '[' || arrow) term.through = term.member;
        if ((*at == '.' || arrow) && oclw__is_identifier(at[1 + arrow]))
            term.member = at[1 + arrow];
        term.steps_memory |= oclw__is_step(at) && (indexed || *term.core == '(');
        at = *at == '[' ? oclw__after(at) : at + 2 + arrow;
    }
    if (starred) term.through = term.member;
    term.loads = starred || indexed;
    term.end = OCLW__MIN(at, end);
    return term;
}

/* Marks the names that an expression's place, or the address in it, comes from. */
static void oclw__mark_terms(oclw__marker *m, const oclw__token *at, const oclw__token *end,
                             unsigned fate) {
    /* Only the first term can be a place. */
    for (bool first = true; at < end && (first || fate != OCLW__ASSIGNED); first = false) {
        oclw__term term = oclw__term_at(at, end);
        unsigned how = term.is_address ? (unsigned)OCLW__ASSIGNED : fate;
        at = term.end;
        oclw__mark_name(m, how == OCLW__ASSIGNED ? term.through : term.member,
                        OCLW__STORED_AS_MEMBER);
        if (!term.core || (term.loads && how != OCLW__ASSIGNED)) continue;
        if (term.loads) how = OCLW__STORED_THROUGH;
        const oclw__token *open = term.core + (*term.core != '(');
        if (*term.core != '(') {
            oclw__mark_name(m, *term.core, how);
            /* What a macro or a function gives may lie in what any of its arguments points to. */
            const oclw__symbol *symbol = &m->s->symbols[*term.core];
            bool passes_on = symbol->gives_pointer || (symbol->roles & OCLW__IS_MACRO);
            if (open >= term.end || *open != '(' || !passes_on || m->of_number) continue;
            how = OCLW__STORED_THROUGH;
        }
        const oclw__token *close = oclw__closing(open);
        if (*close == ')' && close < term.end) oclw__mark_terms(m, open + 1, close, how);
    }
}

/* What a function or macro does to one of its arguments. */
static unsigned oclw__argument_fate(const oclw__scanner *s, oclw__token callee, uint32_t index,
                                    bool is_last) {
    static const char *const store_first[] = {"atom_", "atomic_", "async_work_group_", NULL};
    static const char *const store_last[] = {"vstore", "sincos", "fract",    "modf",
                                             "frexp",  "remquo", "lgamma_r", NULL};
    const oclw__symbol *symbol = &s->symbols[callee];
    unsigned how = 0;
    for (uint32_t i = symbol->stores; i; i = s->ties[i].next)
        if (s->ties[i].bits >> 2 == index) how |= s->ties[i].bits & 3;
    if (symbol->roles & (OCLW__IS_FUNCTION | OCLW__IS_PARAMETER)) return how & OCLW__STORED_THROUGH;
    const char *name = symbol->name;
    bool built_in = (is_last && oclw__in_family(name, store_last)) ||
                    (!index && oclw__in_family(name, store_first) && !strstr(name, "atomic_load"));
    return built_in ? how | OCLW__STORED_THROUGH : how;
}

static bool oclw__is_member(const oclw__token *at) {
    return at[-1] == '.' || (at[-1] == '>' && at[-2] == '-');
}

/* Whether a term may start at `at`. After a type or an operand, a star declares or multiplies. */
static bool oclw__may_start_term(const oclw__scanner *s, const oclw__token *at) {
    if (*at != '*' && *at != '(') return oclw__is_identifier(*at) && !oclw__is_member(at);
    if (oclw__is_identifier(at[-1])) return oclw__has_role(s, at[-1], OCLW__IS_STATEMENT);
    return *at == '(' || (at[-1] != '*' && (at[-1] != ',' || !oclw__is_identifier(at[1])));
}

static bool oclw__casts_pointer(const oclw__token *at, const oclw__token *end) {
    while (at < end && (*at != '*' || at[1] != ')')) at++;
    return at < end;
}

/* Marks for the declaration, the call or the store that may start at `at`. */
static void oclw__mark_store(oclw__marker *m, const oclw__token *at, const oclw__token *end) {
    oclw__scanner *s = m->s;
    if (!oclw__may_start_term(s, at)) return;
    if (oclw__has_role(s, at[-1], OCLW__IS_KEYWORD) && oclw__is_chosen(s, *at) &&
        !oclw__has_role(s, at[-1], OCLW__IS_RESTRICT | OCLW__IS_STATEMENT) &&
        !oclw__has_trait(s, at[-1], OCLW__IMMUTABLE))
        oclw__mark_name(m, *at, OCLW__IS_NUMBER);
    if (oclw__is_identifier(*at) && at[1] == '(') {
        s->symbols[*at].marks |= OCLW__CONSULTED;
        const oclw__token *comma = at + 1;
        for (uint32_t index = 0; comma < end && (!index || *comma == ','); index++) {
            const oclw__token *first = comma + 1;
            comma = oclw__expression_end(first, end);
            unsigned how = oclw__argument_fate(s, *at, index, *comma != ',');
            if (how & OCLW__ASSIGNED) oclw__mark_terms(m, first, comma, OCLW__ASSIGNED);
            if (how & OCLW__STORED_THROUGH) oclw__mark_terms(m, first, comma, OCLW__STORED_THROUGH);
        }
    }
    oclw__term term = oclw__term_at(at, end);
    bool assigns =
        *term.end == '=' || (!oclw__is_identifier(*term.end) && oclw__is_update(term.end));
    bool stepped = at[-1] && oclw__is_step(at - 2) && !oclw__is_identifier(at[-3]) &&
                   at[-3] != ']' && at[-3] != at[-1];
    if (assigns || stepped || term.steps_memory) oclw__mark_terms(m, at, end, OCLW__ASSIGNED);
}

/* Passes the mark of the name at `at`, which is followed by =, on to the value. */
static void oclw__mark_value(oclw__marker *m, const oclw__token *at, const oclw__token *end) {
    /* Not in *p = ..., which leaves p as it is. */
    if ((at[-1] == '*' && oclw__may_start_term(m->s, at - 1)) || (at[-1] == ')' && at[-2] == '*'))
        return;
    unsigned marks = m->s->symbols[*at].marks |= OCLW__CONSULTED;
    bool is_member = oclw__is_member(at);
    if (!(marks &
          (is_member ? OCLW__STORED_AS_MEMBER : OCLW__STORED_THROUGH | OCLW__STORED_ANYWHERE)))
        return;
    const oclw__token *value = at + 2;
    end = oclw__expression_end(value, end);
    /* A member's type is not known, and a list may hold pointers that are only read. */
    bool casts = oclw__casts_pointer(value, end);
    if (*value == '{' && !casts) end = oclw__expression_end(value + 1, end);
    m->of_number = is_member ? !casts : (marks & OCLW__IS_NUMBER) != 0;
    oclw__mark_terms(m, value, end, OCLW__STORED_THROUGH);
    m->of_number = false;
}

/* Marks the names in the macros that a function has stored to, as in OUT(i) = 7. */
static void oclw__mark_expansions(oclw__marker *m, size_t budget) {
    oclw__scanner *s = m->s;
    for (size_t i = 0; i < s->stack.count; i++) {
        const oclw__symbol *name = &s->symbols[s->stack.items[i]];
        for (uint32_t k = name->macro; k && budget; k = s->macros[k].earlier, budget--) {
            const oclw__token *body = s->bodies.items + s->macros[k].body;
            size_t size = OCLW__MIN(s->macros[k].end - s->macros[k].body, budget - 1);
            budget -= size;
            for (unsigned how = OCLW__STORED_THROUGH; how <= OCLW__ASSIGNED; how *= 2)
                if (name->marks & how) oclw__mark_terms(m, body, body + size, how);
        }
    }
}

/* Values are read backwards, since an address is made before it is used. */
static void oclw__mark_body(oclw__marker *m, const oclw__token *body, const oclw__token *end,
                            bool expands) {
    oclw__scanner *s = m->s;
    while (s->stack.count)
        s->symbols[s->stack.items[--s->stack.count]].marks &= (uint8_t)~OCLW__IN_BODY;
    for (const oclw__token *at = body; at < end; at++) oclw__mark_store(m, at, end);
    m->changed = true;
    for (int pass = 0; m->changed && pass < OCLW__MOST_PASSES; pass++) {
        m->changed = false;
        if (expands) oclw__mark_expansions(m, OCLW__MOST_EXPANDED * (size_t)(end - body));
        for (const oclw__token *at = end; at-- > body;)
            if (at[1] == '=' && oclw__is_identifier(*at)) oclw__mark_value(m, at, end);
    }
}

/* Keeps what a body does to its parameter number `index`, unless that is known. */
static void oclw__keep_store(oclw__marker *m, oclw__token owner, oclw__token param, uint32_t index,
                             unsigned how) {
    oclw__scanner *s = m->s;
    uint32_t *list = &s->symbols[owner].stores, bits = index << 2 | how;
    for (uint32_t i = *list; i; i = s->ties[i].next)
        if (s->ties[i].symbol == param && (s->ties[i].bits & bits) == bits) return;
    oclw__ties_add(s, list, param, bits);
    m->again |= (s->symbols[owner].marks & OCLW__CONSULTED) != 0;
}

static void oclw__find_macro_stores(oclw__marker *m, const oclw__macro *macro) {
    oclw__scanner *s = m->s;
    const oclw__token *body = s->bodies.items + macro->body, *end = s->bodies.items + macro->end;
    oclw__mark_body(m, body, end, false);
    bool casts = oclw__casts_pointer(body, end);
    for (size_t i = 0; i < s->stack.count; i++) {
        oclw__token t = s->stack.items[i];
        unsigned how = s->symbols[t].marks & (OCLW__STORED_THROUGH | OCLW__ASSIGNED);
        if (how && oclw__has_role(s, t, OCLW__IS_PARAMETER))
            oclw__keep_store(m, macro->name, t, t - OCLW__T_PARAMETER, how);
        if (casts && (how & OCLW__STORED_THROUGH) && oclw__is_chosen(s, t))
            oclw__mark_name(m, t, OCLW__STORED_ANYWHERE);
    }
}

static void oclw__find_function_stores(oclw__marker *m, const oclw__definition *f) {
    oclw__mark_body(m, f->body, f->end, true);
    const oclw__token *at = f->name + 2;
    for (uint32_t index = 0; at < f->close; at++, index++)
        for (const oclw__token *end = oclw__expression_end(at, f->close); at < end; at++)
            if (oclw__is_chosen(m->s, *at) &&
                (m->s->symbols[*at].marks & (OCLW__STORED_THROUGH | OCLW__STORED_ANYWHERE)))
                oclw__keep_store(m, *f->name, *at, index, OCLW__STORED_THROUGH);
}

/* Each round takes in one more level of what is used before it is defined. */
static void oclw__find_stores(oclw__scanner *s) {
    oclw__marker m = {s, false, true, false};
    s->stack.count = 0;
    for (int round = 0; m.again && round < OCLW__MOST_PASSES; round++) {
        m.again = false;
        for (size_t i = 1; i < s->macro_count; i++) oclw__find_macro_stores(&m, &s->macros[i]);
        for (size_t i = 0; i < s->function_count; i++)
            oclw__find_function_stores(&m, &s->functions[i]);
    }
}

static bool oclw__scan_stores(const oclw__scan *scan, const char *kernel, const char *param) {
    const oclw__scanner *s = scan->state;
    oclw__token function = oclw__symbol_find(s, kernel), name = oclw__symbol_find(s, param);
    if (!oclw__has_role(s, function, OCLW__IS_FUNCTION)) /* A macro may have made it. */
        return (s->symbols[name].marks & OCLW__STORED_ANYWHERE) != 0;
    for (uint32_t i = s->symbols[function].stores; i; i = s->ties[i].next)
        if (s->ties[i].symbol == name) return true;
    return false;
}
