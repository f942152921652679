/* -- A kernel's habits: how it indexes its buffers ------------------------------------------------
 *
 * The first groups and the bundle are chosen before the kernel has ever run, from what its text
 * suggests. This reads one definition, without following its helpers or macros. */

#define OCLW__LONGEST_INDEX 256 /* tokens of an expression that are looked at */
#define OCLW__KNOWN_PARAMS 64

/* How fast a value grows with the first id, and with the others: 0 if it does not, 1 by small
 * steps, and one more for each large or unknown factor. So x + y * width has 1 and 2. */
typedef struct {
    int of[2];
} oclw__strides;

/* Of two terms that have an id, the finer counts. */
static void oclw__strides_add(oclw__strides *sum, oclw__strides term, int factors) {
    for (unsigned i = 0; i < 2; i++) {
        int stride = OCLW__MIN(OCLW__MAX(term.of[i] + factors, 1), 9);
        if (term.of[i] && (!sum->of[i] || stride < sum->of[i])) sum->of[i] = stride;
    }
}

/* Reads an expression, or with `is_list` the rest of a call's arguments. With `products` the
 * first comma multiplies, as in mad24. */
static oclw__strides oclw__strides_read(const oclw__scanner *s, const oclw__token **next,
                                        const oclw__token *limit, bool is_list, bool products) {
    oclw__strides sum = OCLW__ZERO, term = OCLW__ZERO, none = OCLW__ZERO;
    int factors = 0, sign = 1;
    const oclw__token *at = *next;
    while (at < limit && *at != ')' && *at != ']' && *at != ';' && *at != '=' &&
           (is_list || *at != ',')) {
        oclw__token t = *at++;
        oclw__strides operand = none;
        bool counts = t >= OCLW__T_INTEGER + 16 || oclw__is_identifier(t) || t == '(';
        if (t == OCLW__T_GLOBAL_ID && *at == '(') {
            operand.of[at[1] != OCLW__T_INTEGER] = 1;
            at = oclw__after(at);
        } else if (t == '(' || (oclw__is_identifier(t) && *at == '(')) {
            counts = t != '(' || !oclw__has_role(s, *at, OCLW__IS_KEYWORD | OCLW__IS_TYPEDEF);
            at += t != '(';
            operand =
                oclw__strides_read(s, &at, limit, true, t == OCLW__T_MAD24 || t == OCLW__T_MUL24);
            at += at < limit && *at == ')';
        } else if (oclw__is_identifier(t) && *at == '[') {
            at = oclw__after(at);
        } else if (oclw__is_identifier(t)) {
            for (unsigned i = 0; i < 2; i++) operand.of[i] = s->symbols[t].strides[i];
            counts = at[-2] != '.';
        } else if (t == '*' || t == '/' || (t == ',' && products)) {
            sign = t == '/' ? -1 : 1;
            products = products && t != ',';
        } else if (t < OCLW__T_INTEGER && t != OCLW__T_OTHER && t != '.') {
            oclw__strides_add(&sum, term, factors);
            term = none, factors = 0, sign = 1;
        }
        if (operand.of[0] || operand.of[1])
            oclw__strides_add(&term, operand, 0);
        else if (counts)
            factors += sign;
    }
    oclw__strides_add(&sum, term, factors);
    *next = at;
    return sum;
}

enum { OCLW__LOADS = 1, OCLW__STORES = 2, OCLW__ESCAPES = 4 };

/* What is done with the pointer at `at`. It escapes unless it is plainly indexed. */
static unsigned oclw__pointer_use(const oclw__token *at) {
    if (at[1] != '[' || at[-1] == '&') return OCLW__ESCAPES;
    const oclw__token *after = oclw__closing(at + 1);
    if (*after++ != ']') return OCLW__ESCAPES;
    while (*after == '.' && oclw__is_identifier(after[1])) after += 2;
    if (*after == '=') return OCLW__STORES;
    if (!*after || *after == '[') return OCLW__ESCAPES;
    bool updates =
        oclw__is_update(after) || oclw__is_step(after) || (at[-1] && oclw__is_step(at - 2));
    return updates ? OCLW__LOADS | OCLW__STORES : OCLW__LOADS;
}

/* Follows the ids through the variables to the indices, and notes which of those walk columns. */
static void oclw__note_indices(oclw__scanner *s, oclw__definition *notes, const oclw__token *body,
                               const oclw__token *end) {
    for (const oclw__token *at = body; at < end; at++) {
        if (*at == OCLW__T_GLOBAL_ID) {
            bool plain = at[1] == '(' && at[2] >= OCLW__T_INTEGER && at[2] < OCLW__T_INTEGER + 3;
            notes->dims = (uint8_t)OCLW__MAX(notes->dims, plain ? at[2] - OCLW__T_INTEGER + 1 : 3);
        }
        if (!oclw__is_identifier(*at) || (at[1] != '=' && at[1] != '[')) continue;
        const oclw__token *value = at + 2, *limit = at + OCLW__MIN(end - at, OCLW__LONGEST_INDEX);
        oclw__strides strides = oclw__strides_read(s, &value, limit, false, false);
        if (at[1] == '=') {
            for (unsigned i = 0; i < 2; i++) s->symbols[*at].strides[i] = (uint8_t)strides.of[i];
            continue;
        }
        /* Outside a loop, an index with no other id is a look into a small table. */
        bool matters = strides.of[1] || (notes->habits.flags & OCLW__HABIT_LOOPS);
        if (matters && strides.of[0] > OCLW__MAX(strides.of[1], 1))
            notes->habits.flags |= oclw__pointer_use(at) & OCLW__STORES
                                       ? (unsigned)OCLW__HABIT_WRITES_COLUMNS
                                       : (unsigned)OCLW__HABIT_READS_COLUMNS;
    }
    for (const oclw__token *at = body; at < end; at++)
        if (oclw__is_identifier(*at))
            memset(s->symbols[*at].strides, 0, sizeof s->symbols->strides);
}

/* Notes what the body does with one parameter. */
static void oclw__note_param(const oclw__scanner *s, oclw__habits *habits, size_t index,
                             oclw__token name, const oclw__token *body, const oclw__token *end) {
    unsigned uses = oclw__has_role(s, name, OCLW__IS_CALLED) ? (unsigned)OCLW__ESCAPES : 0;
    const oclw__token *first = NULL, *first_end = NULL;
    bool several = false;
    for (const oclw__token *at = body; at < end; at++) {
        if (*at != name || at[-1] == '.') continue;
        uses |= oclw__pointer_use(at);
        if (at[1] != '[') continue;
        const oclw__token *after = oclw__after(at + 1);
        if (!first) first = at, first_end = after;
        several = several || after - at != first_end - first ||
                  memcmp(at, first, (size_t)(after - at) * sizeof *at) != 0;
    }
    if (uses == OCLW__LOADS) habits->inputs |= (uint64_t)1 << index;
    if (uses == OCLW__STORES) habits->outputs |= (uint64_t)1 << index;
    if ((uses & OCLW__LOADS) && (uses & OCLW__STORES))
        habits->flags |= several ? OCLW__HABIT_MINGLES : OCLW__HABIT_UPDATES;
}

/* Adds to the notes what one definition shows. */
static void oclw__note_habits(oclw__scanner *s, oclw__definition *notes,
                              const oclw__definition *f) {
    if (oclw__has_trait(s, *f->name, OCLW__LOOPS)) notes->habits.flags |= OCLW__HABIT_LOOPS;
    if (oclw__has_trait(s, *f->name, OCLW__HEAVY)) notes->habits.flags |= OCLW__HABIT_HEAVY;
    oclw__note_indices(s, notes, f->body, f->end);
    if (!oclw__has_params(f->name + 1, f->close)) return;
    for (const oclw__token *at = f->name + 2; at < f->close; at++, notes->param_count++) {
        oclw__token name = 0;
        for (const oclw__token *end = oclw__expression_end(at, f->close); at < end; at++)
            if (oclw__is_chosen(s, *at)) name = *at;
        if (name && notes->param_count < OCLW__KNOWN_PARAMS)
            oclw__note_param(s, &notes->habits, notes->param_count, name, f->body, f->end);
    }
}
