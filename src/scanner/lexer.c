/* -- Tokens, as clang reads them --------------------------------------------------------------- */

typedef struct {
    const char *text; /* without trigraphs and splices; its lines end in \n, and a NUL ends it */
    const char *at;
    const uint32_t *offsets; /* for each place in the text, the same place in the file's bytes */
    void *id;
    oclw__token file;  /* its symbol, if it was included */
    oclw__token guard; /* the name in an #ifndef that came first, until that branch ends */
    size_t depth;      /* of the stack of conditions when it began */
    size_t nesting;    /* the includes that lead to it */
} oclw__lexer;

static bool oclw__lex_is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
static bool oclw__lex_is_digit(char c) { return c >= '0' && c <= '9'; }

static bool oclw__lex_is_letter(char c) {
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$';
}

/* Returns the end of the line break that a backslash before `at` removes, or NULL. */
static const char *oclw__lex_splice(const char *at, const char *end) {
    while (at < end && oclw__lex_is_blank(*at)) at++;
    if (at == end || (*at != '\n' && *at != '\r')) return NULL;
    return at + (end - at > 1 && at[0] + at[1] == '\n' + '\r' ? 2 : 1);
}

/* Makes the text from the bytes. */
static bool oclw__lex_begin(oclw__scanner *s, const oclw__scan_file *file, oclw__lexer *lexer) {
    static const char trigraphs[] = "=()<>!-/'", meanings[] = "#[]{}|~\\^";
    if (!s->status && file->size > OCLW__MAX_SCANNED - s->bytes_read) s->status = OCLW_ERROR_LIMIT;
    char *text = oclw__scan_take(s, file->size);
    uint32_t *offsets = (uint32_t *)(void *)oclw__scan_take(s, (file->size + 1) * sizeof *offsets);
    if (s->status) return false;
    s->bytes_read += file->size;
    lexer->text = lexer->at = text;
    lexer->offsets = offsets;

    const char *bytes = file->size ? file->bytes : "", *end = bytes + file->size, *found;
    *offsets = 0;
    for (const char *at = bytes; at < end;) {
        char c = *at++;
        if (c == '?' && end - at >= 2 && *at == '?' && at[1] &&
            (found = strchr(trigraphs, at[1]))) {
            c = meanings[found - trigraphs];
            at += 2;
            /* A compiler without trigraphs would end comments and strings elsewhere. */
            if (c == '\\' || c == '^') s->result->opaque = true;
        }
        if (c == '\\' && (found = oclw__lex_splice(at, end))) {
            at = found;
            continue;
        }
        *text++ = (char)(c == '\r' ? '\n' : c ? c : ' ');
        *++offsets = (uint32_t)(at - bytes);
    }
    *text = 0;
    return true;
}

static uint32_t oclw__lex_offset(const oclw__lexer *lexer, const char *place) {
    return lexer->offsets[place - lexer->text];
}

/* The length of a byte beyond ASCII or a universal character name, or 0. */
static size_t oclw__lex_foreign(const char *at) {
    if (*at != '\\' || (at[1] | 32) != 'u') return *at & 0x80 ? 1 : 0;
    size_t size = 2, limit = at[1] == 'u' ? 6 : 10;
    while (size < limit && at[size] && strchr("0123456789abcdefABCDEF", at[size])) size++;
    return size;
}

/* Skips blanks and comments. Some foreign characters are blanks to clang and the rest are letters:
 * reading all as blanks hides no name. */
static const char *oclw__lex_skip(oclw__scanner *s, const char *at) {
    for (;;) {
        while (oclw__lex_is_blank(*at)) at++;
        if (at[0] == '/' && at[1] == '/') return at + strcspn(at, "\n");
        if (at[0] == '/' && at[1] == '*') {
            for (at += 2; *at && (at[0] != '*' || at[1] != '/');) at++;
            if (!*at) s->result->opaque = true; /* It goes on in the next source. */
            at += *at ? 2 : 0;
            continue;
        }
        size_t foreign = oclw__lex_foreign(at);
        if (!foreign) return at;
        s->foreign = true;
        at += foreign;
    }
}

/* One that is not closed takes the rest of its line. */
static const char *oclw__lex_quoted(const char *at) {
    char quote = *at++;
    for (; *at && *at != '\n' && *at != quote; at++)
        if (*at == '\\' && at[1] && at[1] != '\n') at++;
    return at + (*at == quote);
}

/* A string may turn out to be a pragma. */
static void oclw__lex_note_words(oclw__scanner *s, const char *at, const char *end) {
    while (at < end) {
        const char *word = ++at;
        while (at < end && oclw__lex_is_letter(*at)) at++;
        oclw__token name = oclw__symbol_find_part(s, word, (size_t)(at - word));
        if (oclw__has_role(s, name, OCLW__IS_ODD_PRAGMA)) s->odd_word = true;
    }
}

static oclw__token oclw__lex_number(oclw__lexer *lexer) {
    const char *at = lexer->at;
    uint32_t value = 0;
    for (; oclw__lex_is_digit(*at) && value < OCLW__T_INTEGER / 16; at++)
        value = value * 10 + (uint32_t)(*at - '0');
    bool octal = *lexer->at == '0' && value;
    while ((*at | 32) == 'u' || (*at | 32) == 'l') at++;
    const char *integer_end = at;
    while (oclw__lex_is_letter(*at) || oclw__lex_is_digit(*at) || *at == '.') at++;
    lexer->at = at;
    return at == integer_end && !octal ? OCLW__T_INTEGER + value : (oclw__token)OCLW__T_OTHER;
}

static oclw__token oclw__lex_operator(oclw__lexer *lexer) {
    /* clang-format off */
    static const struct { char text[5]; unsigned char token; } pairs[] = {
        {"%:%:", OCLW__T_PASTE}, {"##", OCLW__T_PASTE}, {"%:", '#'}, {"<%", '{'}, {"%>", '}'},
        {"<:", '['}, {":>", ']'}, {"<<", OCLW__T_SHIFT}, {"||", OCLW__T_OR}, {"&&", OCLW__T_AND},
        {"==", OCLW__T_EQ}, {"!=", OCLW__T_NE}, {"<=", OCLW__T_LE}, {">=", OCLW__T_GE}};
    /* clang-format on */
    const char *at = lexer->at;
    bool may_pair = at[1] == '=' || (at[1] >= '#' && at[1] <= '&') || at[1] == ':' ||
                    at[1] == '<' || at[1] == '>' || at[1] == '|';
    for (size_t i = 0; may_pair && i < OCLW__COUNT(pairs); i++) {
        const char *text = pairs[i].text;
        if (text[0] != at[0] || text[1] != at[1] || strncmp(at, text, strlen(text)) != 0) continue;
        lexer->at += strlen(text);
        return pairs[i].token;
    }
    return (oclw__token)*lexer->at++;
}

static oclw__token oclw__lex_token(oclw__scanner *s, oclw__lexer *lexer) {
    const char *start = lexer->at, *at = start;
    if (!*at || *at == '\n') return OCLW__T_END;
    if (oclw__lex_is_digit(*at)) return oclw__lex_number(lexer);
    if (*at == '"' || *at == '\'') {
        lexer->at = oclw__lex_quoted(at);
        oclw__lex_note_words(s, at, lexer->at);
        return OCLW__T_OTHER;
    }
    if (!oclw__lex_is_letter(*at)) return oclw__lex_operator(lexer);
    while (oclw__lex_is_letter(*at) || oclw__lex_is_digit(*at)) at++;
    lexer->at = at;
    oclw__token name = oclw__scan_intern(s, start, (size_t)(at - start));
    if (oclw__is_skipping(s)) return name;
    if (name == OCLW__T_AUTOMATIC) s->result->uses_automatic = true;
    if (oclw__has_role(s, name, OCLW__IS_CLOCK)) s->result->uncacheable = true;
    if (oclw__has_role(s, name, OCLW__IS_OPAQUE)) s->result->includes_unseen = true;
    if (oclw__has_role(s, name, OCLW__IS_ODD_PRAGMA)) s->odd_word = true;
    if (name == OCLW__T_PRAGMA_OPERATOR) s->pragma_operator = true;
    return name;
}

/* The next token. At the end of a line it gives OCLW__T_END, and stays there. */
static oclw__token oclw__lex(oclw__scanner *s, oclw__lexer *lexer) {
    while (*lexer->at == ' ') lexer->at++;
    char c = *lexer->at; /* Most tokens come next, which spares the call. */
    if (c < ' ' || c > '~' || c == '/' || c == '\\') lexer->at = oclw__lex_skip(s, lexer->at);
    s->place.file = lexer->id;
    s->place.start = oclw__lex_offset(lexer, lexer->at);
    oclw__token token = oclw__lex_token(s, lexer);
    s->place.end = oclw__lex_offset(lexer, lexer->at);
    return token;
}

static void oclw__lex_rest(oclw__scanner *s, oclw__lexer *lexer) {
    while (oclw__lex(s, lexer)) continue;
}

/* Skips empty lines, and says whether anything follows them. */
static bool oclw__lex_more(oclw__scanner *s, oclw__lexer *lexer) {
    while (*(lexer->at = oclw__lex_skip(s, lexer->at)) == '\n') lexer->at++;
    return *lexer->at != 0;
}
