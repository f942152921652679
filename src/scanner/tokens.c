/* -- Lists of tokens: adding to them, and finding the way in them ------------------------------ */

static void *oclw__scan_grow(oclw__scanner *s, void *items, size_t *capacity, size_t count,
                             size_t item_size) {
    void *grown = s->status ? NULL : oclw__grow(s->heap, items, capacity, count + 1, item_size);
    if (!grown) s->status = oclw__first(s->status, OCLW_ERROR_HOST_MEMORY);
    return grown ? grown : items;
}

/* Whether there is room for one more in the array. */
#define OCLW__SCAN_ROOM(s, type, items, count, capacity)                             \
    ((count) < (capacity) ||                                                         \
     ((items) = (type *)oclw__scan_grow(s, items, &(capacity), count, sizeof(type)), \
      (count) < (capacity)))

/* Memory that lasts as long as the scan; NULL sets its status. */
static char *oclw__scan_take(oclw__scanner *s, size_t size) {
    char *memory = s->status ? NULL : oclw__arena_take(&s->arena, size);
    if (!memory) s->status = oclw__first(s->status, OCLW_ERROR_HOST_MEMORY);
    return memory;
}

static inline void oclw__tokens_add(oclw__scanner *s, oclw__tokens *list, oclw__token token) {
    if (OCLW__SCAN_ROOM(s, oclw__token, list->items, list->count, list->capacity))
        list->items[list->count++] = token;
}

/* Adds a token that stands at s->place. */
static inline void oclw__tokens_place(oclw__scanner *s, oclw__tokens *list, oclw__token token) {
    if (s->editing) {
        if (!OCLW__SCAN_ROOM(s, oclw__spot, list->places, list->count, list->place_capacity))
            return;
        list->places[list->count] = s->place;
    }
    oclw__tokens_add(s, list, token);
}

/* Adds to the front of a list, or to its first tie if that has the same symbol. */
static void oclw__ties_add(oclw__scanner *s, uint32_t *list, oclw__token symbol, uint32_t bits) {
    if (*list && s->ties[*list].symbol == symbol) {
        s->ties[*list].bits |= bits;
    } else if (OCLW__SCAN_ROOM(s, oclw__tie, s->ties, s->tie_count, s->tie_capacity)) {
        oclw__tie tie = {symbol, bits, *list};
        *list = (uint32_t)s->tie_count;
        s->ties[s->tie_count++] = tie;
    }
}

static bool oclw__is_identifier(oclw__token t) { return t > OCLW__T_SURE && t < OCLW__T_INTEGER; }
static bool oclw__is_mark(oclw__token t) { return t >= OCLW__T_FILE && t <= OCLW__T_SURE; }

static bool oclw__has_role(const oclw__scanner *s, oclw__token t, unsigned roles) {
    return oclw__is_identifier(t) && (s->symbols[t].roles & roles);
}

static bool oclw__has_trait(const oclw__scanner *s, oclw__token t, oclw__trait_set traits) {
    return oclw__is_identifier(t) && (s->symbols[t].traits & traits);
}

static void oclw__add_role(oclw__scanner *s, oclw__token t, unsigned roles) {
    s->symbols[t].roles |= roles;
}

/* Gives a symbol the role and puts it on the stack, unless it has that role. */
static void oclw__visit(oclw__scanner *s, oclw__token t, unsigned role) {
    if (!oclw__has_role(s, t, role)) oclw__tokens_add(s, &s->stack, t);
    oclw__add_role(s, t, role);
}

/* Whether the compiler may see something else in this token's place. */
static bool oclw__is_veiled(const oclw__scanner *s, oclw__token t) {
    return oclw__is_mark(t) || oclw__has_role(s, t, OCLW__IS_MACRO | OCLW__IS_PARAMETER);
}

/* Whether it is a name that the program chose, and stands for itself. */
static bool oclw__is_chosen(const oclw__scanner *s, oclw__token t) {
    return oclw__is_identifier(t) &&
           !oclw__has_role(s, t, OCLW__IS_MACRO | OCLW__IS_PARAMETER | OCLW__IS_KEYWORD);
}

/* Whether ++ or -- starts at `at`. */
static bool oclw__is_step(const oclw__token *at) {
    return (*at == '+' || *at == '-') && at[1] == *at;
}

/* Whether an operator such as += does. >>= is read as > and >=. */
static bool oclw__is_update(const oclw__token *at) {
    if (!*at || *at == ')' || *at == ']') return false;
    return at[1] == '=' || (*at == '>' && at[1] == OCLW__T_GE);
}

static bool oclw__is_opening(oclw__token t) { return t == '(' || t == '[' || t == '{'; }

/* A search gives up at this depth, so the searches from all brackets together take linear time. */
#define OCLW__DEEPEST_BRACKETS 64

/* The bracket that closes the one at `at`, or else where the search has given up. Only braces can
 * hold a semicolon. */
static const oclw__token *oclw__closing(const oclw__token *at) {
    oclw__token open = *at, close = open == '(' ? ')' : open == '[' ? ']' : '}';
    for (size_t depth = 0; *at && (*at != ';' || open == '{'); at++) {
        if (*at == open && ++depth > OCLW__DEEPEST_BRACKETS) break;
        if (*at == close && !--depth) break;
    }
    return at;
}

/* The token after the one at `at`, or after the brackets that it opens. */
static inline const oclw__token *oclw__after(const oclw__token *at) {
    if (!oclw__is_opening(*at)) return at + 1;
    at = oclw__closing(at);
    return *at && *at != ';' ? at + 1 : at;
}

/* The same, for a reader that looks into all brackets but braces. */
static const oclw__token *oclw__after_block(const oclw__token *at) {
    return *at == '{' ? oclw__after(at) : at + 1;
}

/* The comma, semicolon, = or closing bracket that ends an expression or a parameter; else `end`, or
 * the place where its brackets get too deep. */
static const oclw__token *oclw__expression_end(const oclw__token *at, const oclw__token *end) {
    while (at < end && *at != ',' && *at != ';' && *at != '=' && *at != ')' && *at != ']') {
        at = oclw__after(at);
        if (oclw__is_opening(at[-1])) break;
    }
    return OCLW__MIN(at, end);
}

static bool oclw__has_params(const oclw__token *open, const oclw__token *close) {
    return close > open + 1 + (open[1] == OCLW__T_VOID);
}
