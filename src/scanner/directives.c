/* -- Directives: from files to one list of code and one of macros ------------------------------ */

/* The end of the name in quotes or angle brackets that starts at `at`, or NULL. */
static const char *oclw__header_end(const char *at) {
    if (*at != '<' && *at != '"') return NULL;
    /* In a skipped branch, a quote or a comment between angles would count as one. */
    const char *last = at + 1 + strcspn(at + 1, *at == '<' ? "<>\"'*\n" : "\"\n");
    return *last == (*at == '<' ? '>' : '"') && last[-1] != '\\' ? last + 1 : NULL;
}

/* Reads the name of a header and looks it up. A `computed` one is what the line expands to. */
static bool oclw__find_header(oclw__scanner *s, oclw__lexer *lexer, bool computed,
                              oclw__scan_file *file) {
    const char *start = lexer->at = oclw__lex_skip(s, lexer->at);
    const char *name = computed ? oclw__expand_line(s, start) : start;
    const char *end = oclw__header_end(name);
    /* Between angles, what becomes of blanks is up to the compiler. */
    if (!end || (computed && (*end || (*name == '<' && strchr(name, ' '))))) {
        s->result->includes_unseen = true;
        return false;
    }
    if (computed)
        oclw__lex_rest(s, lexer);
    else
        lexer->at = end;
    char *copy = oclw__scan_take(s, (size_t)(end - name - 2));
    if (!copy) return false;
    memcpy(copy, name + 1, (size_t)(end - name - 2));
    oclw__scan_include include = {lexer->id, copy, *name == '<', oclw__lex_offset(lexer, start),
                                  oclw__lex_offset(lexer, lexer->at)};
    oclw_status status = s->desc->lookup(s->desc->user, &include, file);
    if (status != OCLW_ERROR_NOT_FOUND) s->status = status;
    return !status;
}

/* Reads the rest of a directive into s->line. */
static void oclw__scan_line(oclw__scanner *s, oclw__lexer *lexer) {
    oclw__token t, last = OCLW__T_END;
    s->line.count = 0;
    do {
        oclw__scan_file file;
        oclw__tokens_place(s, &s->line, t = oclw__lex(s, lexer));
        if (last == OCLW__T_HAS_INCLUDE && t == '(') oclw__find_header(s, lexer, false, &file);
        last = t;
    } while (t);
}

static void oclw__read_file(oclw__scanner *s, const oclw__scan_file *file, oclw__token symbol,
                            size_t nesting);

/* A file is read only the first time. */
static void oclw__read_include(oclw__scanner *s, oclw__lexer *lexer) {
    oclw__scan_file file;
    bool computed = s->trusting && oclw__lex_is_letter(*oclw__lex_skip(s, lexer->at));
    bool found = oclw__find_header(s, lexer, computed, &file);
    oclw__scan_line(s, lexer);
    s->missing |= !found;
    s->result->unresolved |= !found && s->live != OCLW__NO;
    if (!found) return;

    char key[32]; /* unlike any name */
    size_t size = (size_t)snprintf(key, sizeof key, "<%p>", file.id), known = s->symbol_count;
    oclw__token symbol = oclw__scan_intern(s, key, size);
    oclw__tokens_place(s, &s->code, OCLW__T_FILE);
    if (symbol >= known) {
        oclw__read_file(s, &file, symbol, lexer->nesting + 1);
        return;
    }
    /* Unguarded, it could take other branches this time. */
    oclw__token guard = s->symbols[symbol].as.guard;
    bool skipped = guard == OCLW__T_ONCE || oclw__is_defined(s, guard) == OCLW__YES;
    if (s->live != OCLW__NO && !skipped) s->unsure = true;
    s->repeated = true;
}

static void oclw__read_define(oclw__scanner *s, oclw__lexer *lexer) {
    oclw__token name = oclw__lex(s, lexer);
    oclw__macro macro = {name, 0, (uint32_t)s->bodies.count, 0, lexer->at};
    oclw__scan_line(s, lexer);
    if (s->status || !oclw__is_identifier(name) ||
        !OCLW__SCAN_ROOM(s, oclw__macro, s->macros, s->macro_count, s->macro_capacity))
        return;

    const oclw__token *params = s->line.items, *body = params;
    uint8_t next = OCLW__T_PARAMETER;
    for (bool in_list = *macro.text == '('; in_list && *body; body++) {
        in_list = *body != ')';
        if (!oclw__is_identifier(*body)) continue;
        s->symbols[*body].stand_in = next;
        if (next < OCLW__T_LAST_PARAMETER) next++;
    }
    for (const oclw__token *at = body; *at; at++) {
        /* It would search from wherever the macro is used. */
        if (*at == OCLW__T_HAS_INCLUDE) s->result->includes_unseen = true;
        oclw__token stand_in = oclw__is_identifier(*at) ? s->symbols[*at].stand_in : 0;
        if (s->editing) s->place = s->line.places[at - params];
        oclw__tokens_place(s, &s->bodies, stand_in ? stand_in : *at);
    }
    for (; params < body; params++)
        if (oclw__is_identifier(*params)) s->symbols[*params].stand_in = 0;
    macro.end = (uint32_t)s->bodies.count;
    oclw__tokens_place(s, &s->bodies, OCLW__T_END);

    macro.earlier = s->symbols[name].macro;
    s->symbols[name].macro = (uint32_t)s->macro_count;
    s->macros[s->macro_count++] = macro;
    oclw__add_role(s, name, OCLW__IS_MACRO);
    oclw__scan_assign(s, name, OCLW__YES, s->symbols[name].macro);
    oclw__claim_name(s, name);
    if (name == OCLW__T_AUTOMATIC && (s->live != OCLW__NO || s->unsure))
        s->result->defines_automatic = true;
}

/* The directive began at `start`, and its words are in s->line. */
static void oclw__read_pragma(oclw__scanner *s, const oclw__lexer *lexer, uint32_t start) {
    const oclw__token *words = s->line.items;
    oclw__token second = words[0] ? words[1] : 0;
    s->place.start = start;
    if (s->editing && words[0] != OCLW__T_ONCE && second != OCLW__T_EXTENSION) {
        oclw__tokens_place(s, &s->pragmas, (oclw__token)s->code.count);
        s->code.places[s->code.count - 1].has_pragma = second == OCLW__T_FP_CONTRACT;
    }
    if (words[0] == OCLW__T_ONCE && s->live == OCLW__YES)
        s->symbols[lexer->file].as.guard = OCLW__T_ONCE;
    for (; *words; words++)
        if (oclw__has_role(s, *words, OCLW__IS_ODD_PRAGMA)) s->result->opaque = true;
}

/* Follows a condition, and notices an #ifndef that guards the whole file. */
static void oclw__read_branch(oclw__scanner *s, oclw__lexer *lexer, oclw__token directive,
                              bool is_first) {
    if (is_first && directive == OCLW__T_IFNDEF) lexer->guard = s->line.items[0];
    if (directive > OCLW__T_IFNDEF && s->stack.count == lexer->depth + 2) {
        if (lexer->guard && directive == OCLW__T_ENDIF && !oclw__lex_more(s, lexer))
            s->symbols[lexer->file].as.guard = lexer->guard;
        lexer->guard = 0;
    }
    oclw__scan_branch(s, directive);
}

static bool oclw__is_branch(oclw__token directive) {
    return directive >= OCLW__T_IF && directive <= OCLW__T_ENDIF;
}

/* Reads the rest of any directive but #define and #include. Its # is at `start`. */
static void oclw__read_directive(oclw__scanner *s, oclw__lexer *lexer, oclw__token directive,
                                 uint32_t start, bool is_first) {
    bool is_branch = oclw__is_branch(directive);
    const char *rest = lexer->at;
    oclw__scan_line(s, lexer);
    if (s->status) return;
    for (size_t i = 0; i < s->line.count && (is_branch || directive == OCLW__T_UNDEF); i++)
        s->tests_built_in |= oclw__has_role(s, s->line.items[i], OCLW__IS_BUILT_IN);
    if (is_branch) {
        oclw__read_branch(s, lexer, directive, is_first);
    } else if (directive == OCLW__T_UNDEF) {
        if (oclw__is_identifier(s->line.items[0]))
            oclw__scan_assign(s, s->line.items[0], OCLW__NO, 0);
    } else if (directive >= OCLW__T_INCLUDE_NEXT && directive <= OCLW__T_INCLUDE_MACROS) {
        s->result->includes_unseen = true;
    } else {
        if (directive == OCLW__T_PRAGMA) oclw__read_pragma(s, lexer, start);
        /* In #warning and its like, a comment opens only if the branch is skipped. */
        if (memchr(rest, '\n', (size_t)(lexer->at - rest))) s->result->opaque = true;
    }
}

/* Reads a file and all that it includes. A source has no symbol. */
static void oclw__read_file(oclw__scanner *s, const oclw__scan_file *file, oclw__token symbol,
                            size_t nesting) {
    oclw__lexer lexer = {NULL, NULL, NULL, file->id, symbol, 0, s->stack.count, nesting};
    if (nesting > OCLW__MAX_INCLUDE_DEPTH) s->status = oclw__first(s->status, OCLW_ERROR_LIMIT);
    if (!oclw__lex_begin(s, file, &lexer)) return;
    for (bool is_first = true; !s->status && oclw__lex_more(s, &lexer); is_first = false) {
        oclw__token t = oclw__lex(s, &lexer);
        uint32_t start = s->place.start;
        oclw__token directive = t == '#' ? oclw__lex(s, &lexer) : 0;
        if (oclw__is_skipping(s) && !oclw__is_branch(directive))
            oclw__lex_rest(s, &lexer);
        else if (directive == OCLW__T_DEFINE)
            oclw__read_define(s, &lexer);
        else if (directive == OCLW__T_INCLUDE)
            oclw__read_include(s, &lexer);
        else if (t == '#')
            oclw__read_directive(s, &lexer, directive, start, is_first);
        else
            for (; t; t = oclw__lex(s, &lexer)) oclw__tokens_place(s, &s->code, t);
    }
    oclw__tokens_place(s, &s->code, OCLW__T_FILE);
}

/* Writes lines that fail to compile if the driver defines a name that the scan took it not to. */
static void oclw__write_assumptions(const oclw__scanner *s, oclw__text *out) {
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if (oclw__has_role(s, t, OCLW__IS_ASSUMED))
            oclw__text_print(out, "%s defined(%s)", out->size ? " ||" : "#if", s->symbols[t].name);
    if (out->size) oclw__text_print(out, "\n#error " OCLW__MISTRUSTED "\n#endif\n");
}

static void oclw__scan_program(oclw__scanner *s) {
    static const char language[] = "__OPENCL_VERSION__"; /* Headers shared with the host ask. */
    oclw__scan *scan = s->result;
    s->live = OCLW__YES;
    oclw__scan_assign(s, oclw__scan_intern(s, language, strlen(language)), OCLW__YES, 0);
    oclw__tokens_place(s, &s->code, OCLW__T_END);
    oclw__tokens_place(s, &s->bodies, OCLW__T_END);
    for (size_t i = 0; i < s->desc->source_count; i++)
        oclw__read_file(s, &s->desc->sources[i], 0, 0);
    oclw__tokens_place(s, &s->code, OCLW__T_END);
    /* _Pragma may get its words through macros, so they count wherever they are. */
    if (s->desc->hidden_input || scan->includes_unseen || (s->pragma_operator && s->odd_word))
        scan->opaque = true;
    if (scan->opaque || s->foreign) s->unsure = true;
    if (s->trusting) {
        scan->doubtful = s->unsure;
        oclw__write_assumptions(s, &scan->preamble);
        return;
    }
    if (s->unsure && s->missing) scan->unresolved = true;
    s->unseen = scan->opaque || scan->unresolved;
}
