/* -- Expanding the macros in a computed #include --------------------------------------------------
 *
 * This is a small part of a preprocessor, on text: enough for `#include PATH(DIR/file.h)`. It gives
 * up on whatever it is not sure of, such as a macro whose definition hangs on the driver, one that
 * names itself, or variable arguments. */

#define OCLW__MAX_MACRO_ARGUMENTS 8
#define OCLW__MAX_EXPANSION_DEPTH 32
#define OCLW__MAX_EXPANSION_STEPS 100000 /* tokens, so that a macro that doubles itself ends */

typedef struct {
    const char *start, *end;
} oclw__phrase;

typedef struct {
    oclw__phrase items[OCLW__MAX_MACRO_ARGUMENTS];
    size_t count;
} oclw__phrases;

typedef struct {
    oclw__scanner *s;
    size_t depth, steps;
} oclw__expansion;

/* Adds the rest of a line and a terminator, with one space for each run of blanks and comments. */
static void oclw__copy_line(oclw__scanner *s, char *at, oclw__text *out) {
    for (char *next; *(next = oclw__lex_skip(s, at)) && *next != '\n';) {
        if (next != at) oclw__text_add(out, " ", 1);
        at = *next == '"' || *next == '\'' ? oclw__lex_quoted(next) : next + 1;
        while (oclw__lex_is_letter(*at) || oclw__lex_is_digit(*at)) at++;
        oclw__text_add(out, next, (size_t)(at - next));
    }
    oclw__text_add(out, "", 1);
    if (out->failed) s->status = OCLW_ERROR_HOST_MEMORY;
}

static oclw__phrase oclw__phrase_trim(const char *start, const char *end) {
    while (start < end && *start == ' ') start++;
    while (start < end && end[-1] == ' ') end--;
    oclw__phrase phrase = {start, end};
    return phrase;
}

static void oclw__phrase_add(oclw__text *out, const char *start, const char *end) {
    oclw__text_add(out, start, (size_t)(end - start));
}

/* The end of the name, number, string or single character at `at`. */
static const char *oclw__piece_end(const char *at, const char *end) {
    char first = *at++;
    if (first == '"' || first == '\'') {
        while (at < end && *at != first) at += *at == '\\' && at + 1 < end ? 2 : 1;
        return at + (at < end);
    }
    bool number = oclw__lex_is_digit(first);
    if (!number && !oclw__lex_is_letter(first)) return at;
    for (; at < end; at++) {
        bool exponent = (*at == '+' || *at == '-') && strchr("eEpP", at[-1]);
        bool in_number = number && (*at == '.' || exponent);
        if (!in_number && !oclw__lex_is_letter(*at) && !oclw__lex_is_digit(*at)) break;
    }
    return at;
}

/* Splits the list in the parentheses that open at `at`. Returns their end, or NULL. */
static const char *oclw__split_list(const char *at, const char *end, oclw__phrases *list) {
    const char *start = ++at;
    for (size_t depth = 0; at < end; at = oclw__piece_end(at, end)) {
        if (!depth && (*at == ',' || *at == ')')) {
            if (list->count == OCLW__MAX_MACRO_ARGUMENTS) return NULL;
            list->items[list->count++] = oclw__phrase_trim(start, at);
            if (*at == ')') return at + 1;
            start = at + 1;
        }
        depth += *at == '(';
        depth -= *at == ')';
    }
    return NULL;
}

static const oclw__phrase *oclw__argument_for(const oclw__phrases *params,
                                              const oclw__phrases *args, const char *name,
                                              const char *end) {
    for (size_t i = 0; i < params->count; i++)
        if (params->items[i].end - params->items[i].start == end - name &&
            !memcmp(params->items[i].start, name, (size_t)(end - name)))
            return &args->items[i];
    return NULL;
}

static bool oclw__expand(oclw__expansion *x, oclw__phrase text, oclw__text *out);

/* Writes a macro's body with the arguments in place, and # and ## carried out. */
static bool oclw__substitute(oclw__expansion *x, oclw__phrase body, const oclw__phrases *params,
                             const oclw__phrases *args, oclw__text *out) {
    bool pasted = false, quoted = false;
    for (const char *at = body.start, *next; at < body.end; at = next) {
        next = oclw__piece_end(at, body.end);
        const char *ahead = oclw__phrase_trim(next, body.end).start;
        bool pastes = !strncmp(ahead, "##", 2);
        const oclw__phrase *arg = oclw__argument_for(params, args, at, next);
        if (*at == '#' && !pasted && params->count) {
            quoted = true;
            next = ahead;
            continue;
        }
        if (quoted) {
            if (!arg || memchr(arg->start, '"', (size_t)(arg->end - arg->start))) return false;
            oclw__text_print(out, "\"%.*s\"", (int)(arg->end - arg->start), arg->start);
        } else if (arg && !pasted && !pastes) {
            if (!oclw__expand(x, *arg, out)) return false;
        } else {
            oclw__phrase_add(out, arg ? arg->start : at, arg ? arg->end : next);
        }
        if (pastes) next = oclw__phrase_trim(ahead + 2, body.end).start;
        pasted = pastes;
        quoted = false;
    }
    return true;
}

/* Expands the macro with that definition, whose name ends at *at, and moves past its arguments. */
static bool oclw__expand_macro(oclw__expansion *x, const char *definition, const char **at,
                               const char *end, oclw__text *out) {
    const char *body = definition, *body_end = definition + strlen(definition);
    oclw__phrases params = OCLW__ZERO, args = OCLW__ZERO;
    if (strstr(definition, "...") || strstr(definition, "%:")) return false;
    if (*definition == '(') {
        const char *open = oclw__phrase_trim(*at, end).start;
        body = oclw__split_list(definition, body_end, &params);
        *at = open < end && *open == '(' ? oclw__split_list(open, end, &args) : NULL;
        if (!body || !*at || params.count != args.count) return false;
    }
    oclw__text replaced = oclw__text_new(x->s->heap);
    bool done = oclw__substitute(x, oclw__phrase_trim(body, body_end), &params, &args, &replaced);
    if (replaced.failed) out->failed = true;
    const char *text = oclw__text_string(&replaced);
    done = done && oclw__expand(x, oclw__phrase_trim(text, text + replaced.size), out);
    oclw__text_free(&replaced);
    return done;
}

static bool oclw__expand(oclw__expansion *x, oclw__phrase text, oclw__text *out) {
    oclw__scanner *s = x->s;
    bool done = ++x->depth <= OCLW__MAX_EXPANSION_DEPTH;
    for (const char *at = text.start, *next; done && at < text.end; at = next) {
        next = oclw__piece_end(at, text.end);
        x->steps += (size_t)(next - at);
        if (x->steps > OCLW__MAX_EXPANSION_STEPS) return false;
        oclw__token name =
            oclw__lex_is_letter(*at) ? oclw__scan_intern(s, at, (size_t)(next - at)) : 0;
        if (!oclw__has_role(s, name, OCLW__IS_MACRO) || s->symbols[name].defined == OCLW__NO) {
            if (name) oclw__assume_undefined(s, name);
            oclw__phrase_add(out, at, next);
            continue;
        }
        const oclw__token *macro = oclw__macro_of(s, name);
        done = macro && oclw__expand_macro(x, s->definitions.data + (macro[2] - OCLW__T_INTEGER),
                                           &next, text.end, out);
    }
    x->depth--;
    return done;
}

/* Expands the rest of a line into a header's name, with its quotes or angle brackets. */
static bool oclw__expand_header(oclw__scanner *s, char *line, oclw__text *name) {
    oclw__text text = oclw__text_new(s->heap);
    oclw__expansion x = {s, 0, 0};
    oclw__copy_line(s, line, &text);
    bool done = !s->status &&
                oclw__expand(&x, oclw__phrase_trim(text.data, text.data + text.size - 1), name);
    oclw__text_free(&text);
    if (name->failed) s->status = OCLW_ERROR_HOST_MEMORY;
    if (!done || s->status || name->size < 3) return false;
    bool angled = *name->data == '<';
    size_t last = 1 + strcspn(name->data + 1, angled ? "> " : "\"");
    return (angled || *name->data == '"') && last == name->size - 1 &&
           name->data[last - 1] != '\\' && name->data[last] == (angled ? '>' : '"');
}
