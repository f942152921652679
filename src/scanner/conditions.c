/* -- Which #if branches the compiler takes, as far as that is plain ---------------------------- */

typedef struct {
    oclw__scanner *s;
    const oclw__token *at;
    bool in_code; /* it is an array's bound, where a name that is no macro is not 0 */
    bool failed;
    unsigned macros; /* followed so far */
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

/* Relies on the driver having no macro of that name. A trusting scan has the compiler check it. */
static void oclw__assume_undefined(oclw__scanner *s, oclw__token name) {
    if (!oclw__has_role(s, name, OCLW__IS_SET) && name != OCLW__T_DEFINED)
        oclw__add_role(s, name, OCLW__IS_ASSUMED);
}

static oclw__truth oclw__is_defined(oclw__scanner *s, oclw__token name) {
    if (!oclw__is_identifier(name)) return OCLW__MAYBE;
    if (s->symbols[name].defined == OCLW__NO) oclw__assume_undefined(s, name);
    return (oclw__truth)s->symbols[name].defined;
}

/* The definition that the name surely has now, or NULL. */
static const oclw__macro *oclw__macro_of(const oclw__scanner *s, oclw__token name) {
    return s->symbols[name].as.current ? &s->macros[s->symbols[name].as.current] : NULL;
}

static bool oclw__formula_take(oclw__formula *c, oclw__token token) {
    return *c->at == token && c->at++;
}

static int oclw__precedence(oclw__token op) {
    if (op == OCLW__T_OR || op == OCLW__T_AND) return op == OCLW__T_OR ? 1 : 2;
    if (op == OCLW__T_EQ || op == OCLW__T_NE) return 3;
    if (op == '<' || op == '>' || op == OCLW__T_LE || op == OCLW__T_GE) return 4;
    if (op == OCLW__T_SHIFT) return 5;
    if (op == '+' || op == '-') return 6;
    return op == '*' || op == '/' || op == '%' ? 7 : 0;
}

/* A result that is negative or large stays undecided, which leaves types and overflow aside. */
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
    case '<': return a < b;
    case '>': return a > b;
    case '+': return a <= INT32_MAX - b ? a + b : OCLW__UNDECIDED;
    case '-': return a >= b ? a - b : OCLW__UNDECIDED;
    case '*': return !b || a <= INT32_MAX / b ? a * b : OCLW__UNDECIDED;
    case '/': return b ? a / b : OCLW__UNDECIDED;
    case '%': return b ? a % b : OCLW__UNDECIDED;
    default: return b < 31 && a <= INT32_MAX >> b ? a << b : OCLW__UNDECIDED;
    }
}

static long oclw__formula_read(oclw__formula *c, int floor, unsigned depth);

/* A macro counts only if its body is one operand: another could bring operators of any precedence.
 * For a bound, near enough will do. */
static long oclw__formula_macro(oclw__formula *c, oclw__token name, unsigned depth) {
    const oclw__macro *macro = oclw__macro_of(c->s, name);
    const oclw__token *after = c->at;
    c->failed |= !macro || *macro->text == '(' || *after == '(' || ++c->macros >= 256;
    if (!macro || c->failed) return OCLW__UNDECIDED;
    c->at = c->s->bodies.items + macro->body;
    long value = oclw__formula_read(c, c->in_code ? 0 : INT_MAX, depth + 1);
    if (*c->at) c->failed = true;
    c->at = after;
    return value;
}

static long oclw__formula_leaf(oclw__formula *c, unsigned depth) {
    bool asks = oclw__formula_take(c, OCLW__T_DEFINED);
    bool enclosed = asks && oclw__formula_take(c, '(');
    oclw__token t = *c->at;
    if (t) c->at++;
    if (enclosed && !oclw__formula_take(c, ')')) c->failed = true;
    oclw__truth defined = c->in_code ? OCLW__MAYBE : oclw__is_defined(c->s, t);
    if (asks || defined == OCLW__NO) return oclw__truth_value(defined);
    if (t >= OCLW__T_INTEGER) return (long)(t - OCLW__T_INTEGER);
    if (oclw__has_role(c->s, t, OCLW__IS_MACRO)) return oclw__formula_macro(c, t, depth);
    c->failed |= !oclw__is_identifier(t);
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
        value = oclw__formula_leaf(c, depth);
    }
    while (!c->failed && oclw__precedence(*c->at) > floor) {
        oclw__token op = *c->at++;
        long right = oclw__formula_read(c, oclw__precedence(op), depth + 1);
        value = oclw__formula_apply(op, value, right);
    }
    return value;
}

/* The constant from `at` to a token `end`, with the macros as the program leaves them; or
 * OCLW__UNDECIDED. */
static long oclw__evaluate_bound(oclw__scanner *s, const oclw__token *at, oclw__token end) {
    oclw__formula c = {s, at, true, false, 0};
    long value = oclw__formula_read(&c, 0, 0);
    return c.failed || *c.at != end ? OCLW__UNDECIDED : value;
}

static oclw__truth oclw__scan_evaluate(oclw__scanner *s, oclw__token directive) {
    oclw__formula c = {s, s->line.items, false, false, 0};
    if (directive == OCLW__T_ELSE) return OCLW__YES;
    if (directive == OCLW__T_IFDEF) return oclw__is_defined(s, *c.at);
    if (directive == OCLW__T_IFNDEF) return oclw__truth_not(oclw__is_defined(s, *c.at));
    if (directive != OCLW__T_IF && directive != OCLW__T_ELIF) return OCLW__MAYBE;
    long value = oclw__formula_read(&c, 0, 0);
    return c.failed || *c.at ? OCLW__MAYBE : oclw__truth_of(value);
}

/* In a trusting scan, a branch that is surely taken or surely skipped leaves no trace. */
static bool oclw__marks_branch(const oclw__scanner *s) {
    return !s->trusting || s->live == OCLW__MAYBE;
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
    if (directive > OCLW__T_IFNDEF && oclw__marks_branch(s))
        oclw__tokens_place(s, &s->code, OCLW__T_BRANCH_END);
    oclw__token *open = s->stack.items + s->stack.count - 2;
    s->live = (oclw__truth)open[0];
    if (directive == OCLW__T_ENDIF) {
        s->stack.count -= 2;
    } else {
        oclw__truth taken = (oclw__truth)open[1];
        bool settled = s->live == OCLW__NO || taken == OCLW__YES;
        oclw__truth holds = settled ? OCLW__NO : oclw__scan_evaluate(s, directive);
        open[1] = OCLW__MAX(taken, holds);
        holds = OCLW__MIN(holds, oclw__truth_not(taken));
        s->live = OCLW__MIN(s->live, holds);
        if (oclw__marks_branch(s)) oclw__tokens_place(s, &s->code, OCLW__T_BRANCH);
    }
    oclw__token last = s->code.items[s->code.count - 1];
    if (s->live == OCLW__YES && (last == OCLW__T_BRANCH || last == OCLW__T_BRANCH_END))
        oclw__tokens_place(s, &s->code, OCLW__T_SURE);
}

/* Follows a #define or an #undef. */
static void oclw__scan_assign(oclw__scanner *s, oclw__token name, oclw__truth defined,
                              uint32_t macro) {
    oclw__symbol *symbol = &s->symbols[name];
    if (s->live == OCLW__NO) return;
    bool sure = s->live == OCLW__YES;
    symbol->defined = (uint8_t)(sure || symbol->defined == defined ? defined : OCLW__MAYBE);
    symbol->as.current = sure ? macro : 0;
    if (sure) oclw__add_role(s, name, OCLW__IS_SET);
}
