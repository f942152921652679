/* -- Which #if branches the compiler takes, as far as that is plain ---------------------------- */

/* This matters only for AUTOMATIC and for includes that are missing. */

typedef struct {
    const oclw__scanner *s;
    const oclw__token *at;
    bool failed;
} oclw__formula;

/* The value of something that only the driver knows. No other is negative. */
#define OCLW__UNDECIDED (-1)

static oclw__truth oclw__truth_not(oclw__truth a) { return (oclw__truth)(OCLW__YES - a); }

static oclw__truth oclw__truth_of(long value) {
    return value == OCLW__UNDECIDED ? OCLW__MAYBE : value ? OCLW__YES : OCLW__NO;
}

static long oclw__truth_value(oclw__truth truth) {
    return truth == OCLW__MAYBE ? OCLW__UNDECIDED : truth == OCLW__YES;
}

static oclw__truth oclw__is_defined(const oclw__scanner *s, oclw__token name) {
    return oclw__is_identifier(name) ? (oclw__truth)s->symbols[name].defined : OCLW__MAYBE;
}

static bool oclw__formula_take(oclw__formula *c, oclw__token token) {
    return *c->at == token && c->at++;
}

static int oclw__precedence(oclw__token op) {
    if (op == OCLW__T_OR || op == OCLW__T_AND) return op == OCLW__T_OR ? 1 : 2;
    if (op == OCLW__T_EQ || op == OCLW__T_NE) return 3;
    return op == '<' || op == '>' || op == OCLW__T_LE || op == OCLW__T_GE ? 4 : 0;
}

static long oclw__formula_apply(oclw__token op, long a, long b) {
    oclw__truth x = oclw__truth_of(a), y = oclw__truth_of(b);
    if (op == OCLW__T_OR) return oclw__truth_value(OCLW__MAX(x, y));
    if (op == OCLW__T_AND) return oclw__truth_value(OCLW__MIN(x, y));
    if (a == OCLW__UNDECIDED || b == OCLW__UNDECIDED) return OCLW__UNDECIDED;
    switch (op) {
    case OCLW__T_EQ: return a == b;
    case OCLW__T_NE: return a != b;
    case OCLW__T_LE: return a <= b;
    case OCLW__T_GE: return a >= b;
    default: return op == '<' ? a < b : a > b;
    }
}

static long oclw__formula_leaf(oclw__formula *c) {
    bool asks = oclw__formula_take(c, OCLW__T_DEFINED);
    bool enclosed = asks && oclw__formula_take(c, '(');
    oclw__token t = *c->at;
    if (t) c->at++;
    if (enclosed && !oclw__formula_take(c, ')')) c->failed = true;
    oclw__truth defined = oclw__is_defined(c->s, t);
    if (asks || defined == OCLW__NO) return oclw__truth_value(defined);
    if (oclw__is_identifier(t) && !oclw__has_role(c->s, t, OCLW__IS_MACRO)) return OCLW__UNDECIDED;
    if (oclw__is_identifier(t)) t = c->s->symbols[t].value;
    if (t >= OCLW__T_INTEGER) return (long)(t - OCLW__T_INTEGER);
    c->failed = true; /* Another macro could bring operators of any precedence. */
    return OCLW__UNDECIDED;
}

/* Reads an operand, and all operators that bind more tightly than `floor`. */
static long oclw__formula_read(oclw__formula *c, int floor, unsigned depth) {
    long value = OCLW__UNDECIDED;
    if (depth > 64) {
        c->failed = true;
    } else if (oclw__formula_take(c, '!')) {
        value = oclw__formula_apply(OCLW__T_EQ, oclw__formula_read(c, INT_MAX, depth + 1), 0);
    } else if (oclw__formula_take(c, '(')) {
        value = oclw__formula_read(c, 0, depth + 1);
        if (!oclw__formula_take(c, ')')) c->failed = true;
    } else {
        value = oclw__formula_leaf(c);
    }
    while (!c->failed && oclw__precedence(*c->at) > floor) {
        oclw__token op = *c->at++;
        long right = oclw__formula_read(c, oclw__precedence(op), depth + 1);
        value = oclw__formula_apply(op, value, right);
    }
    return value;
}

static oclw__truth oclw__scan_evaluate(const oclw__scanner *s, oclw__token directive) {
    oclw__formula c = {s, s->line.items, false};
    if (directive == OCLW__T_ELSE) return OCLW__YES;
    if (directive == OCLW__T_IFDEF) return oclw__is_defined(s, *c.at);
    if (directive == OCLW__T_IFNDEF) return oclw__truth_not(oclw__is_defined(s, *c.at));
    if (directive != OCLW__T_IF && directive != OCLW__T_ELIF) return OCLW__MAYBE;
    long value = oclw__formula_read(&c, 0, 0);
    return c.failed || *c.at ? OCLW__MAYBE : oclw__truth_of(value);
}

/* Follows #if, #endif and all between, with the rest of the directive in s->line. For each open
 * #if, the stack holds whether it is read at all, and whether a branch has been taken. */
static void oclw__scan_branch(oclw__scanner *s, oclw__token directive) {
    if (directive <= OCLW__T_IFNDEF) {
        oclw__tokens_add(s, &s->stack, s->live);
        oclw__tokens_add(s, &s->stack, OCLW__NO);
    }
    if (s->status || !s->stack.count) return;
    /* Older compilers skip these two. */
    if (directive == OCLW__T_ELIFDEF || directive == OCLW__T_ELIFNDEF) s->unsure = true;
    if (directive > OCLW__T_IFNDEF) oclw__tokens_add(s, &s->code, OCLW__T_BRANCH_END);
    oclw__token *open = s->stack.items + s->stack.count - 2;
    s->live = (oclw__truth)open[0];
    if (directive == OCLW__T_ENDIF) {
        s->stack.count -= 2;
    } else {
        oclw__truth holds = oclw__scan_evaluate(s, directive), taken = (oclw__truth)open[1];
        open[1] = OCLW__MAX(taken, holds);
        holds = OCLW__MIN(holds, oclw__truth_not(taken));
        s->live = OCLW__MIN(s->live, holds);
        oclw__tokens_add(s, &s->code, OCLW__T_BRANCH);
    }
    oclw__tokens_add(s, &s->code, OCLW__T_NO + (oclw__token)s->live);
}

/* Follows a #define or an #undef. */
static void oclw__scan_assign(oclw__scanner *s, oclw__token name, oclw__truth defined,
                              oclw__token value) {
    oclw__symbol *symbol = &s->symbols[name];
    if (s->live == OCLW__NO) return;
    bool sure = s->live == OCLW__YES;
    symbol->defined = (uint8_t)(sure || symbol->defined == defined ? defined : OCLW__MAYBE);
    symbol->value = sure || symbol->value == value ? value : 0;
}
