/* -- Expanding the macros in a computed #include --------------------------------------------------
 *
 * This is a small part of a preprocessor, on text: enough for `#include PATH(DIR/file.h)`. It gives
 * up on whatever it is not sure of, such as a macro whose definition hangs on the driver, one that
 * names itself, or variable arguments. */

#define OCLW__MAX_MACRO_ARGUMENTS 8
#define OCLW__MAX_EXPANSION_DEPTH 32
#define OCLW__MAX_EXPANSION_STEPS                                  \
    100000 /* characters, so that a macro that doubles itself ends \
            */

typedef struct {
    oclw__scanner *s;
    oclw__arena arena;
    size_t depth, steps;
} oclw__expansion;

typedef struct {
    const char *items[OCLW__MAX_MACRO_ARGUMENTS];
    size_t count;
} oclw__phrases;

/* The end of the name, number, string or single character at `at`. */
static const char *oclw__piece_end(const char *at) {
    if (*at == '"' || *at == '\'') return oclw__lex_quoted(at);
    bool number = oclw__lex_is_digit(*at);
    if (!number && !oclw__lex_is_letter(*at)) return at + 1;
    for (at++;; at++) {
        bool exponent = (*at == '+' || *at == '-') && strchr("eEpP", at[-1]);
        bool in_number = number && (*at == '.' || exponent);
        if (!in_number && !oclw__lex_is_letter(*at) && !oclw__lex_is_digit(*at)) return at;
    }
}

/* A copy without the spaces at its ends. Gives "" if memory runs out. */
static const char *oclw__trimmed(oclw__expansion *x, const char *start, const char *end) {
    while (start < end && *start == ' ') start++;
    while (start < end && end[-1] == ' ') end--;
    x->steps += (size_t)(end - start);
    return oclw__arena_print(&x->arena, "%.*s", (int)(end - start), start);
}

/* The same for a text, which it frees. */
static const char *oclw__text_trimmed(oclw__expansion *x, oclw__text *text) {
    const char *start = oclw__text_string(text),
               *copy = oclw__trimmed(x, start, start + text->size);
    x->arena.failed |= text->failed;
    oclw__text_free(text);
    return copy;
}

/* The rest of a line, with one space for each run of blanks and comments. */
static const char *oclw__copy_line(oclw__expansion *x, const char *at) {
    oclw__text text = oclw__text_new(x->s->heap);
    for (const char *next; *(next = oclw__lex_skip(x->s, at)) && *next != '\n';) {
        if (next != at) oclw__text_add(&text, " ", 1);
        at = oclw__piece_end(next);
        oclw__text_add(&text, next, (size_t)(at - next));
    }
    return oclw__text_trimmed(x, &text);
}

/* Splits the list in the parentheses that open at `at`. Returns their end, or NULL. */
static const char *oclw__split_list(oclw__expansion *x, const char *at, oclw__phrases *list) {
    if (*at != '(') return NULL;
    const char *start = ++at;
    for (size_t depth = 0; *at; at = oclw__piece_end(at)) {
        if (!depth && (*at == ',' || *at == ')')) {
            if (list->count == OCLW__MAX_MACRO_ARGUMENTS) return NULL;
            list->items[list->count++] = oclw__trimmed(x, start, at);
            if (*at == ')') return at + 1;
            start = at + 1;
        }
        depth += *at == '(';
        depth -= *at == ')';
    }
    return NULL;
}

static bool oclw__expand(oclw__expansion *x, const char *text, oclw__text *out);

/* Writes a macro's body with the arguments in place, and # and ## carried out. */
static bool oclw__substitute(oclw__expansion *x, const char *body, const oclw__phrases *params,
                             const oclw__phrases *args, oclw__text *out) {
    bool pasted = false;
    for (const char *at = body, *next; *at; at = next) {
        bool quoted = *at == '#' && !pasted && params->count;
        if (quoted) at += 1 + (at[1] == ' ');
        if (!*at) return false;
        next = oclw__piece_end(at);
        size_t size = (size_t)(next - at);
        const char *arg = NULL, *ahead = next + (*next == ' ');
        for (size_t i = 0; i < params->count; i++)
            if (!strncmp(params->items[i], at, size) && !params->items[i][size])
                arg = args->items[i];
        bool pastes = oclw__skip_prefix(&ahead, "##");
        if (quoted && (!arg || strchr(arg, '"'))) return false;
        if (arg && (x->steps += strlen(arg)) > OCLW__MAX_EXPANSION_STEPS) return false;
        if (!arg)
            oclw__text_add(out, at, size);
        else if (quoted || pasted || pastes)
            oclw__text_print(out, quoted ? "\"%s\"" : "%s", arg);
        else if (!oclw__expand(x, arg, out))
            return false;
        if (pastes) next = ahead + (*ahead == ' ');
        pasted = pastes;
    }
    return true;
}

/* Expands the macro whose name ends at *at, and moves past its arguments. */
static bool oclw__expand_macro(oclw__expansion *x, const oclw__macro *macro, const char **at,
                               oclw__text *out) {
    const char *body = oclw__copy_line(x, macro->text);
    oclw__phrases params = OCLW__ZERO, args = OCLW__ZERO;
    if (strstr(body, "...") || strstr(body, "%:")) return false;
    if (*macro->text == '(') {
        body = oclw__split_list(x, body, &params);
        *at = oclw__split_list(x, *at + strspn(*at, " "), &args);
        if (!body || !*at || params.count != args.count) return false;
    }
    oclw__text replaced = oclw__text_new(x->s->heap);
    bool done = oclw__substitute(x, body, &params, &args, &replaced);
    body = oclw__text_trimmed(x, &replaced);
    return done && oclw__expand(x, body, out);
}

static bool oclw__expand(oclw__expansion *x, const char *text, oclw__text *out) {
    oclw__scanner *s = x->s;
    if (++x->depth > OCLW__MAX_EXPANSION_DEPTH) return false;
    for (const char *at = text, *next; *at; at = next) {
        next = oclw__piece_end(at);
        size_t size = (size_t)(next - at);
        if ((x->steps += size) > OCLW__MAX_EXPANSION_STEPS) return false;
        oclw__token name = oclw__lex_is_letter(*at) ? oclw__scan_intern(s, at, size) : 0;
        if (oclw__has_role(s, name, OCLW__IS_MACRO) && s->symbols[name].defined != OCLW__NO) {
            const oclw__macro *macro = oclw__macro_of(s, name);
            if (!macro || !oclw__expand_macro(x, macro, &next, out)) return false;
        } else {
            if (name) oclw__assume_undefined(s, name);
            oclw__text_add(out, at, size);
        }
    }
    x->depth--;
    return true;
}

/* The rest of a line with its macros expanded, or "" if that is not sure. */
static const char *oclw__expand_line(oclw__scanner *s, const char *line) {
    oclw__expansion x = {s, oclw__arena_new(s->heap), 0, 0};
    oclw__text text = oclw__text_new(s->heap);
    bool done = oclw__expand(&x, oclw__copy_line(&x, line), &text);
    const char *expanded = oclw__text_trimmed(&x, &text);
    const char *result = oclw__arena_print(&s->arena, "%s", done ? expanded : "");
    s->arena.failed |= x.arena.failed;
    oclw__arena_free(&x.arena);
    return result;
}
