/* -- Compiler options, split into words -----------------------------------------------------------
 *
 * A string that a driver takes must mean the same here. Drivers agree that double quotes keep
 * spaces and vanish. Those that know escapes agree on \" and on an escaped space. To most, 'a' in a
 * macro's value is a character, but one strips such quotes. Single quotes also keep spaces, which
 * no driver takes in another sense. */

static const char oclw__option_blanks[] = " \t\n\v\f\r";

/* The size of the character constant at `at`, or 0 if the quote rather groups words or a string. */
static size_t oclw__option_character(const char *at, bool strips) {
    size_t size = 1;
    while (at[size] && at[size] != '\'') size += at[size] == '\\' && at[size + 1] ? 2 : 1;
    if (strips && strcspn(at, " \"\\") > size) return 0;
    return at[size] && (size == 2 || strcspn(at, " \t\n\v\f\r\"") > size) ? size + 1 : 0;
}

/* Whether the backslash at `at`, in a macro's value, is to go and leave the next character as it
 * is. A value may also end in a backslash, just before the next option. */
static bool oclw__option_escapes(const char *at, bool in_string) {
    if (at[1] == ' ') return at[2] != '-';
    return at[1] == '"' || (at[1] == '\\' && in_string);
}

/* Copies a word without its quotes to *out, and advances both. Fails at an unclosed quote. Outside
 * a macro's value, a backslash is an ordinary character, as paths on Windows need. */
static bool oclw__option_word(const char **text, char **out, bool is_macro, bool strips) {
    const char *at = *text + strspn(*text, oclw__option_blanks), *word = *out;
    char quote = 0;
    bool in_value = false, in_string = false;
    for (; *at && (quote || !strchr(oclw__option_blanks, *at)); at++) {
        size_t character =
            in_value && !quote && *at == '\'' ? oclw__option_character(at, strips) : 0;
        if (character) {
            *out = (char *)memcpy(*out, at, character) + character;
            at += character - 1;
        } else if (in_value && quote != '\'' && *at == '\\' &&
                   oclw__option_escapes(at, in_string)) {
            in_string ^= *++at == '"';
            *(*out)++ = *at;
        } else if (*at == quote) {
            quote = 0;
        } else if (!quote && (*at == '"' || (*at == '\'' && !in_string))) {
            quote = *at;
        } else {
            *(*out)++ = *at;
            in_value |= *at == '=' && (is_macro || (*out - word > 2 && !memcmp(word, "-D", 2)));
        }
    }
    *(*out)++ = 0;
    *text = at;
    return !quote;
}

static bool oclw__option_read(const char **text, char **out, bool strips, oclw__option *option) {
    static const char *const flags[] = {"", "-I", "-D", "-U", "-include"}; /* by kind */
    const char *start = *text, *word = *out;
    if (!oclw__option_word(text, out, false, strips)) return false;
    size_t kind = OCLW__COUNT(flags) - 1;
    if (strcmp(word, flags[kind]) != 0) kind--; /* -include-pch is another flag */
    while (strncmp(word, flags[kind], strlen(flags[kind])) != 0) kind--;
    option->kind = (oclw__option_kind)kind;
    option->value = word + strlen(flags[kind]);
    if (kind && !*option->value) {
        option->value = *out;
        if (!oclw__option_word(text, out, kind == OCLW__OPTION_DEFINE, strips) || !*option->value)
            return false;
    }
    size_t size = (size_t)(*text - start);
    option->written = (const char *)memcpy(*out, start, size);
    (*out)[size] = 0;
    *out += size + 1;
    return true;
}

static void oclw__options_free(const oclw_allocator *heap, oclw__options *options) {
    oclw__free(heap, options->items);
    oclw__free(heap, options->strings);
    memset(options, 0, sizeof *options);
}

static oclw_status oclw__options_split(const oclw_allocator *heap, const char *text, bool strips,
                                       oclw__options *options) {
    memset(options, 0, sizeof *options);
    if (!text) return OCLW_OK;
    /* Each word is stored twice, with a terminator where the text has a blank. */
    char *out = options->strings = OCLW__NEW(heap, char, 2 * (strlen(text) + 2));
    oclw_status status = out ? OCLW_OK : OCLW_ERROR_HOST_MEMORY;
    size_t capacity = 0;
    while (!status && *(text += strspn(text, oclw__option_blanks))) {
        void *items =
            oclw__grow(heap, options->items, &capacity, options->count + 1, sizeof(oclw__option));
        if (items) options->items = (oclw__option *)items;
        if (!items)
            status = OCLW_ERROR_HOST_MEMORY;
        else if (!oclw__option_read(&text, &out, strips, &options->items[options->count++]))
            status = OCLW_ERROR_INVALID;
    }
    if (status) oclw__options_free(heap, options);
    return status;
}

/* Options that are not inert include -isystem, -Wp,-DA and -cl-std=CLC++. */
static bool oclw__option_is_inert(const oclw__option *option) {
    const char *word = option->value;
    if (option->kind != OCLW__OPTION_OTHER || strchr(word, ',') || strstr(word, "++")) return false;
    return !*word || !strncmp(word, "-cl-", 4) || (*word == '-' && strspn(word + 1, "wWgO"));
}
