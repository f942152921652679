/* -- Stores: the parameters that a kernel writes through, whatever their types say ----------------
 *
 * A cast can drop `const`, and the driver then calls a parameter read-only that is not:
 *
 *     kernel void k(global const uchar *out) { ((global float *)out)[i] = 7; }
 *
 * Casts that only read are far more common, and must cost nothing. So this starts from each store
 * in a function or macro, and marks the names that its address comes from, back through assignments
 * and calls. A name that is marked wrongly costs a download. An address that passes through memory,
 * such as a member of a struct, is not followed. */

/* What becomes of an expression, and a symbol's `marks` within one body. */
enum {
    OCLW__STORED_THROUGH = 1 << 0, /* it is an address */
    OCLW__ASSIGNED = 1 << 1,       /* it is the left side */
    OCLW__IS_NUMBER = 1 << 2,      /* a name that is declared as no pointer */
    OCLW__STORED_ANYWHERE =
        1 << 3 /* a macro casts this name and stores through it; never cleared */
};

/* These bound the work on odd text. */
#define OCLW__DEEPEST_BRACKETS 32
#define OCLW__MOST_OPERATORS 16 /* on one side of a name */
#define OCLW__MOST_PASSES 4

typedef struct {
    oclw__scanner *s;
    const oclw__token *end; /* of the body */
    bool changed;
    bool of_number; /* the expression is a number, so a macro in it is taken to load from memory */
} oclw__marker;

/* The comma, semicolon, = or closing bracket that ends the expression at `at`, or else `end`. */
static const oclw__token *oclw__expression_end(const oclw__token *at, const oclw__token *end,
                                               bool is_list) {
    for (size_t depth = 0; at < end; at++) {
        bool closes = *at == ')' || *at == ']';
        if (*at == ';' || (!depth && (closes || (!is_list && (*at == ',' || *at == '=')))))
            return at;
        depth = depth + (*at == '(' || *at == '[') - closes;
        if (depth > OCLW__DEEPEST_BRACKETS) break;
    }
    return end;
}

static const oclw__token *oclw__past_brackets(const oclw__token *open, const oclw__token *end) {
    const oclw__token *close = oclw__expression_end(open + 1, end, true);
    return close + (close < end);
}

static bool oclw__is_step(const oclw__token *at) {
    return (*at == '+' || *at == '-') && at[1] == *at;
}

/* A name, a call or something in parentheses, with the casts and unary operators around it. */
typedef struct {
    const oclw__token *core, *end; /* `core` is NULL if there is no such term */
    bool loads, is_address;        /* it has *, [] or ->; it has & */
    bool steps_memory;             /* ++ or -- follows what it loads */
} oclw__term;

static oclw__term oclw__term_at(const oclw__token *at, const oclw__token *end) {
    oclw__term term = {NULL, at + 1, false, false, false};
    for (int i = 0; i < OCLW__MOST_OPERATORS && at < end; i++) {
        const oclw__token *next = *at == '(' ? oclw__past_brackets(at, end) : at + 1;
        bool is_cast = *at == '(' && next < end &&
                       (next[-2] == '*' || oclw__is_identifier(*next) || *next == '(');
        if (!is_cast && *at != '*' && *at != '&') break;
        term.loads |= *at == '*';
        term.is_address |= *at == '&';
        at = next;
    }
    if (at >= end || (*at != '(' && !oclw__is_identifier(*at))) return term;
    term.core = at;
    at += *at != '(';
    if (at < end && *at == '(') at = oclw__past_brackets(at, end);
    for (bool indexed = false; at + 1 < end && at - term.core < OCLW__LONGEST_INDEX * 8;) {
        bool arrow = *at == '-' && at[1] == '>';
        if (*at != '[' && *at != '.' && !arrow && !oclw__is_step(at)) break;
        indexed |= *at == '[' || arrow;
        term.loads |= indexed;
        term.steps_memory |= oclw__is_step(at) && (indexed || *term.core == '(');
        at = *at == '[' ? oclw__past_brackets(at, end) : at + 2 + arrow;
    }
    term.end = OCLW__MIN(at, end);
    return term;
}

static void oclw__mark_terms(oclw__marker *m, const oclw__token *at, const oclw__token *end,
                             unsigned how);

static void oclw__mark_term(oclw__marker *m, oclw__term term, unsigned how) {
    if (term.is_address) how = OCLW__ASSIGNED;
    if (!term.core || (term.loads && how != OCLW__ASSIGNED)) return;
    if (term.loads) how = OCLW__STORED_THROUGH;
    const oclw__token *open = term.core + (*term.core != '(');
    if (*term.core != '(') {
        oclw__symbol *symbol = &m->s->symbols[*term.core];
        m->changed |= !(symbol->marks & how);
        symbol->marks |= (uint8_t)how;
        /* What a macro or a function gives may lie in what any of its arguments points to. */
        bool passes_on = symbol->gives_pointer || (symbol->roles & OCLW__IS_MACRO);
        if (open >= term.end || *open != '(' || !passes_on || m->of_number) return;
        how = OCLW__STORED_THROUGH;
    }
    const oclw__token *close = oclw__expression_end(open + 1, term.end, true);
    if (close < term.end) oclw__mark_terms(m, open + 1, close, how);
}

static void oclw__mark_terms(oclw__marker *m, const oclw__token *at, const oclw__token *end,
                             unsigned how) {
    while (at < end) {
        oclw__term term = oclw__term_at(at, end);
        oclw__mark_term(m, term, how);
        if (how == OCLW__ASSIGNED) return; /* Only its first term can be a place. */
        at = term.end;
    }
}

/* What a function or macro does to one of its arguments. */
static unsigned oclw__argument_fate(const oclw__scanner *s, oclw__token callee, uint32_t index,
                                    bool is_last) {
    static const char *const store_first[] = {"atom_", "atomic_", "async_work_group_", NULL};
    static const char *const store_last[] = {"vstore", "sincos", "fract",    "modf",
                                             "frexp",  "remquo", "lgamma_r", NULL};
    static const char *const only_load[] = {"atomic_load", NULL};
    const oclw__symbol *symbol = &s->symbols[callee];
    unsigned how = 0;
    for (uint32_t i = symbol->stores; i; i = s->ties[i].next)
        if (s->ties[i].bits >> 2 == index) how |= s->ties[i].bits & 3;
    if (symbol->roles & OCLW__IS_FUNCTION) return how & OCLW__STORED_THROUGH;
    const char *name = s->spellings.data + symbol->name;
    bool built_in = (is_last && oclw__in_family(name, symbol->size, store_last)) ||
                    (!index && oclw__in_family(name, symbol->size, store_first) &&
                     !oclw__in_family(name, symbol->size, only_load));
    return built_in ? how | OCLW__STORED_THROUGH : how;
}

static void oclw__mark_arguments(oclw__marker *m, const oclw__token *call) {
    const oclw__token *at = call + 1;
    for (uint32_t index = 0; at < m->end && (!index || *at == ','); index++) {
        const oclw__token *first = at + 1;
        at = oclw__expression_end(first, m->end, false);
        unsigned how = oclw__argument_fate(m->s, *call, index, *at != ',');
        if (how & OCLW__ASSIGNED) oclw__mark_terms(m, first, at, OCLW__ASSIGNED);
        if (how & OCLW__STORED_THROUGH) oclw__mark_terms(m, first, at, OCLW__STORED_THROUGH);
    }
}

/* Whether a term may start at `at`. After a type or an operand, a star declares or multiplies. */
static bool oclw__may_start_term(const oclw__scanner *s, const oclw__token *at) {
    if (*at != '*' && *at != '(')
        return oclw__is_identifier(*at) && at[-1] != '.' && (at[-1] != '>' || at[-2] != '-');
    if (oclw__is_identifier(at[-1])) return oclw__has_role(s, at[-1], OCLW__IS_STATEMENT);
    return *at == '(' || (at[-1] != '*' && (at[-1] != ',' || !oclw__is_identifier(at[1])));
}

/* Marks for the store, the assignment or the call that may start at `at`. */
static void oclw__mark_at(oclw__marker *m, const oclw__token *at) {
    oclw__scanner *s = m->s;
    if (!oclw__may_start_term(s, at)) return;
    if (*at != '*' && *at != '(' && at[1] == '(') oclw__mark_arguments(m, at);
    oclw__term term = oclw__term_at(at, m->end);
    const oclw__token *after = term.end;
    if (after + 1 < m->end && *after == '>') after++; /* >>= is read as > and >= */
    bool assigns = *after == '=' || (after > term.end && *after == OCLW__T_GE) ||
                   (after + 1 < m->end && after[1] == '=' && !oclw__is_identifier(*after) &&
                    *after != ')' && *after != ']');
    bool stepped = at[-1] && oclw__is_step(at - 2) && !oclw__is_identifier(at[-3]) &&
                   at[-3] != ']' && at[-3] != at[-1];
    if (assigns || stepped || term.steps_memory) oclw__mark_term(m, term, OCLW__ASSIGNED);

    /* Not in *p = ..., which leaves p as it is. */
    bool loaded =
        (at[-1] == '*' && oclw__may_start_term(s, at - 1)) || (at[-1] == ')' && at[-2] == '*');
    if (!oclw__is_identifier(*at) || at[1] != '=' || loaded) return;
    unsigned marks = s->symbols[*at].marks;
    if (!(marks & (OCLW__STORED_THROUGH | OCLW__STORED_ANYWHERE))) return;
    m->of_number = (marks & OCLW__IS_NUMBER) != 0;
    oclw__mark_terms(m, at + 2, oclw__expression_end(at + 2, m->end, false), OCLW__STORED_THROUGH);
    m->of_number = false;
}

/* Backwards, since an address is made before it is used. */
static void oclw__mark_body(oclw__scanner *s, const oclw__token *body, const oclw__token *end) {
    for (const oclw__token *at = body; at < end; at++)
        if (oclw__is_chosen(s, *at) && oclw__has_role(s, at[-1], OCLW__IS_KEYWORD) &&
            !oclw__has_role(s, at[-1], OCLW__IS_RESTRICT | OCLW__IS_STATEMENT) &&
            !(s->symbols[at[-1]].traits & OCLW__IMMUTABLE))
            s->symbols[*at].marks |= OCLW__IS_NUMBER;
    oclw__marker m = {s, end, true, false};
    for (int pass = 0; m.changed && pass < OCLW__MOST_PASSES; pass++) {
        m.changed = false;
        for (const oclw__token *at = end; at-- > body;) oclw__mark_at(&m, at);
    }
}

static void oclw__clear_marks(oclw__scanner *s, const oclw__token *at, const oclw__token *end) {
    for (; at < end; at++)
        if (oclw__is_identifier(*at)) s->symbols[*at].marks &= OCLW__STORED_ANYWHERE;
}

/* Keeps what a body does to its parameter number `index`, unless that is known. */
static void oclw__keep_store(oclw__scanner *s, oclw__token owner, oclw__token param, uint32_t index,
                             unsigned how) {
    if (!how) return;
    uint32_t *list = &s->symbols[owner].stores, bits = index << 2 | how;
    for (uint32_t i = *list; i; i = s->ties[i].next)
        if (s->ties[i].symbol == param && (s->ties[i].bits & bits) == bits) return;
    oclw__ties_add(s, list, param, bits);
}

static void oclw__find_macro_stores(oclw__scanner *s, oclw__token name, bool is_live,
                                    const oclw__token *body, const oclw__token *end) {
    if (!is_live) return;
    oclw__mark_body(s, body, end);
    const oclw__token *params = body - 1;
    while (oclw__is_identifier(params[-1])) params--;
    for (const oclw__token *at = params; *at; at++)
        oclw__keep_store(s, name, *at, (uint32_t)(at - params),
                         s->symbols[*at].marks & (OCLW__STORED_THROUGH | OCLW__ASSIGNED));
    bool casts = false;
    for (const oclw__token *at = body; at < end; at++) casts |= *at == '*' && at[1] == ')';
    for (const oclw__token *at = body; casts && at < end; at++)
        if (oclw__is_chosen(s, *at) && (s->symbols[*at].marks & OCLW__STORED_THROUGH))
            s->symbols[*at].marks |= OCLW__STORED_ANYWHERE;
    oclw__clear_marks(s, params, end);
}

/* Marks the names in a macro that the function in hand has stored to, as in OUT(i) = 7. */
static void oclw__mark_expansion(oclw__scanner *s, oclw__token name, bool is_live,
                                 const oclw__token *body, const oclw__token *end) {
    oclw__marker m = {s, end, false, false};
    for (unsigned how = OCLW__STORED_THROUGH; is_live && how <= OCLW__ASSIGNED; how *= 2)
        if (s->symbols[name].marks & how) oclw__mark_terms(&m, body, end, how);
    for (; m.changed && body < end; body++)
        if (oclw__has_role(s, *body, OCLW__IS_PARAMETER)) oclw__clear_marks(s, body, body + 1);
}

static void oclw__find_function_stores(oclw__scanner *s, const oclw__token *head,
                                       const oclw__token *end) {
    const oclw__token *close = oclw__closing(head + 1);
    if (head >= end || close >= end) return;
    s->symbols[*head].gives_pointer |=
        head[-1] == '*' || oclw__has_role(s, head[-1], OCLW__IS_POINTER_TYPE);
    oclw__mark_body(s, close + 1, end);
    bool expands = false;
    for (const oclw__token *at = close; at < end; at++)
        expands |= oclw__has_role(s, *at, OCLW__IS_MACRO) && s->symbols[*at].marks;
    if (expands) {
        oclw__each_macro(s, oclw__mark_expansion);
        oclw__mark_body(s, close + 1, end);
    }
    uint32_t index = 0;
    size_t depth = 0;
    for (const oclw__token *at = head + 1; at < close; at++) {
        depth = depth + (*at == '(') - (*at == ')');
        index += depth == 1 && *at == ',';
        if (oclw__is_chosen(s, *at) &&
            (s->symbols[*at].marks & (OCLW__STORED_THROUGH | OCLW__STORED_ANYWHERE)))
            oclw__keep_store(s, *head, *at, index, OCLW__STORED_THROUGH);
    }
    oclw__clear_marks(s, head, end);
    if (expands) oclw__clear_marks(s, s->macros.items, s->macros.items + s->macros.count);
}

/* Each round takes in one more level of what is used before it is defined. */
static void oclw__find_stores(oclw__scanner *s) {
    size_t known = 0;
    for (int round = 0; round < OCLW__MOST_PASSES && known != s->tie_count; round++) {
        known = s->tie_count;
        oclw__each_macro(s, oclw__find_macro_stores);
        for (size_t i = 0; i < s->functions.count / 3; i++) {
            const oclw__token *end, *head = oclw__function_head(s, i, &end);
            oclw__find_function_stores(s, head, end);
        }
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
