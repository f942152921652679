/* -- Directives: from files to one list of code and one of macros ------------------------------ */

static bool oclw__look_up(oclw__scanner *s, const oclw__scan_include *include,
                          oclw__scan_file *file) {
    oclw_status status = s->status ? s->status : s->desc->lookup(s->desc->user, include, file);
    if (status != OCLW_ERROR_NOT_FOUND) s->status = status;
    return !status;
}

/* Reads the name of a header and looks it up. */
static bool oclw__find_header(oclw__scanner *s, oclw__lexer *lexer, oclw__scan_file *file) {
    char *start = lexer->at = oclw__lex_skip(s, lexer->at), *end = start;
    char closer = *start == '<' ? '>' : '"';
    /* In a skipped branch, a quote or a comment between angles would count as one. */
    if (*start == '<') end += 1 + strcspn(start + 1, "<>\"'*\n");
    if (*start == '"') end += 1 + strcspn(start + 1, "\"\n");
    if (end == start || *end != closer || end[-1] == '\\') {
        s->result->includes_unseen = true;
        return false;
    }
    *end = 0;
    lexer->at = end + 1;
    oclw__scan_include include = {lexer->id, start + 1, closer == '>', 0, 0};
    include.start = oclw__lex_offset(s, lexer, start);
    include.end = oclw__lex_offset(s, lexer, lexer->at);
    return oclw__look_up(s, &include, file);
}

/* Reads the rest of a directive into s->line. */
static void oclw__scan_line(oclw__scanner *s, oclw__lexer *lexer, bool looks_up) {
    oclw__token t, last = OCLW__T_END;
    s->line.count = 0;
    do {
        oclw__scan_file file;
        oclw__tokens_add(s, &s->line, t = oclw__lex(s, lexer));
        if (last == OCLW__T_HAS_INCLUDE && t == '(' && looks_up) oclw__find_header(s, lexer, &file);
        last = t;
    } while (t);
}

/* Reads the rest of an #include, which may be macros that make a name, and looks it up. */
static bool oclw__find_included(oclw__scanner *s, oclw__lexer *lexer, oclw__scan_file *file) {
    char *start = lexer->at = oclw__lex_skip(s, lexer->at);
    if (!s->desc->trusting || !oclw__lex_is_letter(*start))
        return oclw__find_header(s, lexer, file);
    oclw__text name = oclw__text_new(s->heap);
    bool found = oclw__expand_header(s, start, &name);
    s->result->includes_unseen |= !found;
    if (found) {
        name.data[name.size - 1] = 0;
        oclw__scan_include include = {lexer->id, name.data + 1, *name.data == '<', 0, 0};
        include.start = oclw__lex_offset(s, lexer, start);
        oclw__scan_line(s, lexer, false);
        include.end = oclw__lex_offset(s, lexer, lexer->at);
        found = oclw__look_up(s, &include, file);
    }
    oclw__text_free(&name);
    return found;
}

static void oclw__read_define(oclw__scanner *s, oclw__lexer *lexer) {
    oclw__token name = oclw__lex(s, lexer);
    bool has_params = *lexer->at == '(';
    oclw__token definition = OCLW__T_INTEGER + (oclw__token)s->definitions.size;
    if (s->desc->trusting) oclw__copy_line(s, lexer->at, &s->definitions);
    oclw__scan_line(s, lexer, true);
    if (s->status || !oclw__is_identifier(name)) return;
    const oclw__token *at = s->line.items;
    oclw__add_role(s, name, OCLW__IS_MACRO);
    oclw__scan_assign(s, name, OCLW__YES, (oclw__token)s->macros.count);
    oclw__claim_name(s, name);
    oclw__tokens_add(s, &s->macros, OCLW__T_NO + (oclw__token)s->live);
    oclw__tokens_add(s, &s->macros, name);
    oclw__tokens_add(s, &s->macros, definition);
    if (has_params) oclw__tokens_add(s, &s->macros, OCLW__T_OTHER); /* so the list is never empty */
    for (; has_params && *at && *at != ')'; at++)
        if (oclw__is_identifier(*at)) oclw__tokens_add(s, &s->macros, *at);
    oclw__tokens_add(s, &s->macros, OCLW__T_END);
    for (at += has_params && *at; *at; at++) {
        /* It would search from wherever the macro is used. */
        if (*at == OCLW__T_HAS_INCLUDE) s->result->includes_unseen = true;
        if (s->line.places) s->place = s->line.places[at - s->line.items];
        oclw__tokens_add(s, &s->macros, *at);
    }
    oclw__tokens_add(s, &s->macros, OCLW__T_END);
}

/* The directive began at `start`, and its words are in s->line. */
static void oclw__read_pragma(oclw__scanner *s, const oclw__lexer *lexer, uint32_t start) {
    const oclw__token *words = s->line.items;
    bool lasts = words[0] == OCLW__T_ONCE || (words[0] && words[1] == OCLW__T_EXTENSION);
    s->place.start = start;
    if (s->editing && !lasts) {
        oclw__tokens_add(s, &s->pragmas, (oclw__token)s->code.count);
        oclw__tokens_add(s, &s->opens_block, words[0] && words[1] == OCLW__T_FP_CONTRACT);
    }
    if (s->line.items[0] == OCLW__T_ONCE && s->live == OCLW__YES)
        s->symbols[lexer->file].value = OCLW__T_ONCE;
    for (const oclw__token *at = s->line.items; *at; at++)
        if (oclw__has_role(s, *at, OCLW__IS_ODD_PRAGMA)) s->result->opaque = true;
}

/* Follows a condition, and notices an #ifndef that guards the whole file. */
static void oclw__read_branch(oclw__scanner *s, oclw__lexer *lexer, oclw__token directive,
                              bool is_first) {
    if (is_first && directive == OCLW__T_IFNDEF) lexer->guard = s->line.items[0];
    if (directive > OCLW__T_IFNDEF && s->stack.count == lexer->depth + 2) {
        if (lexer->guard && directive == OCLW__T_ENDIF && !oclw__lex_more(s, lexer))
            s->symbols[lexer->file].value = lexer->guard;
        lexer->guard = 0;
    }
    oclw__scan_branch(s, directive);
}

/* Reads what follows a #. Returns whether that is a file to include. */
static bool oclw__read_directive(oclw__scanner *s, oclw__lexer *lexer, bool is_first,
                                 oclw__scan_file *file) {
    uint32_t start = s->place.start;
    oclw__token directive = oclw__lex(s, lexer);
    bool is_branch = directive >= OCLW__T_IF && directive <= OCLW__T_ENDIF;
    if (oclw__is_skipping(s) && !is_branch) {
        oclw__scan_line(s, lexer, false);
        return false;
    }
    if (directive == OCLW__T_DEFINE) {
        oclw__read_define(s, lexer);
        return false;
    }
    bool found = directive == OCLW__T_INCLUDE && oclw__find_included(s, lexer, file);
    const char *rest = lexer->at;
    oclw__scan_line(s, lexer, true);
    if (s->status) return false;
    for (size_t i = 0; i < s->line.count && (is_branch || directive == OCLW__T_UNDEF); i++)
        s->tests_built_in |= oclw__has_role(s, s->line.items[i], OCLW__IS_BUILT_IN);
    if (is_branch) {
        oclw__read_branch(s, lexer, directive, is_first);
    } else if (directive == OCLW__T_UNDEF) {
        if (oclw__is_identifier(s->line.items[0]))
            oclw__scan_assign(s, s->line.items[0], OCLW__NO, 0);
    } else if (directive == OCLW__T_INCLUDE) {
        s->missing |= !found;
        s->result->unresolved |= !found && s->live != OCLW__NO;
    } else if (directive >= OCLW__T_INCLUDE_NEXT && directive <= OCLW__T_INCLUDE_MACROS) {
        s->result->includes_unseen = true;
    } else {
        if (directive == OCLW__T_PRAGMA) oclw__read_pragma(s, lexer, start);
        /* In #warning and its like, a comment opens only if the branch is skipped. */
        if (memchr(rest, '\n', (size_t)(lexer->at - rest))) s->result->opaque = true;
    }
    return found;
}

/* Reads up to the next file to include, or else to the end. */
static bool oclw__scan_lines(oclw__scanner *s, oclw__lexer *lexer, oclw__scan_file *file) {
    for (bool is_first = lexer->at == lexer->text; !s->status && oclw__lex_more(s, lexer);
         is_first = false) {
        oclw__token t = oclw__lex(s, lexer);
        if (t == '#' && oclw__read_directive(s, lexer, is_first, file)) return true;
        if (t == '#') continue;
        for (; t; t = oclw__lex(s, lexer))
            if (!oclw__is_skipping(s)) oclw__tokens_add(s, &s->code, t);
    }
    return false;
}

/* Returns a new symbol for the file, or 0 if it has been read before. */
static oclw__token oclw__first_visit(oclw__scanner *s, const oclw__scan_file *file) {
    char key[1 + sizeof file->id] = {'"'}; /* unlike any name */
    memcpy(key + 1, &file->id, sizeof file->id);
    size_t known = s->symbol_count;
    oclw__token symbol = oclw__scan_intern(s, key, sizeof key);
    if (symbol >= known) return symbol;
    /* Unguarded, it could take other branches this time. */
    oclw__token guard = s->symbols[symbol].value;
    bool skipped = guard == OCLW__T_ONCE || oclw__is_defined(s, guard) == OCLW__YES;
    if (s->live != OCLW__NO && !skipped) s->unsure = true;
    s->repeated = true;
    return 0;
}

/* Reads a file and all that it includes. */
static void oclw__scan_tree(oclw__scanner *s, oclw__scan_file file) {
    oclw__lexer *open = OCLW__NEW(s->heap, oclw__lexer, OCLW__MAX_INCLUDE_DEPTH + 1);
    if (!open) s->status = oclw__first(s->status, OCLW_ERROR_HOST_MEMORY);
    size_t depth = 0;
    if (open && oclw__lex_begin(s, &file, open)) depth++;
    while (depth) {
        oclw__token symbol;
        if (!oclw__scan_lines(s, &open[depth - 1], &file)) {
            oclw__free(s->heap, open[--depth].text);
        } else if ((symbol = oclw__first_visit(s, &file)) != 0) {
            if (depth > OCLW__MAX_INCLUDE_DEPTH)
                s->status = OCLW_ERROR_LIMIT;
            else if (oclw__lex_begin(s, &file, &open[depth]))
                open[depth++].file = symbol;
        }
        oclw__tokens_add(s, &s->code, OCLW__T_FILE);
    }
    oclw__free(s->heap, open);
}

/* Writes lines that fail to compile if the driver defines a name that the scan took it not to. */
static void oclw__write_assumptions(const oclw__scanner *s, oclw__text *out) {
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++)
        if (oclw__has_role(s, t, OCLW__IS_ASSUMED))
            oclw__text_print(out, "%s defined(%.*s)", out->size ? " ||" : "#if",
                             (int)s->symbols[t].size, s->spellings.data + s->symbols[t].name);
    if (out->size) oclw__text_print(out, "\n#error " OCLW__MISTRUSTED "\n#endif\n");
}

static void oclw__scan_program(oclw__scanner *s) {
    static const char language[] = "__OPENCL_VERSION__"; /* Headers shared with the host ask. */
    oclw__scan *scan = s->result;
    s->live = s->marked = OCLW__YES;
    oclw__scan_assign(s, oclw__scan_intern(s, language, strlen(language)), OCLW__YES, 0);
    oclw__tokens_add(s, &s->code, OCLW__T_END);
    oclw__tokens_add(s, &s->macros, OCLW__T_END);
    for (size_t i = 0; i < s->desc->source_count && !s->status; i++)
        oclw__scan_tree(s, s->desc->sources[i]);
    oclw__tokens_add(s, &s->code, OCLW__T_END);
    oclw__tokens_add(s, &s->macros, OCLW__T_END);
    /* _Pragma may get its words through macros, so they count wherever they are. */
    if (s->desc->hidden_input || scan->includes_unseen || (s->pragma_operator && s->odd_word))
        scan->opaque = true;
    if (scan->opaque || s->foreign) s->unsure = true;
    if (s->desc->trusting) {
        scan->doubtful = s->unsure;
        oclw__write_assumptions(s, &scan->preamble);
        return;
    }
    if (scan->unresolved) s->unsure = true;
    if (s->unsure && s->missing) scan->unresolved = true;
    s->unseen = scan->opaque || scan->unresolved;
}
