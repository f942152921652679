/* -- Defines and options --------------------------------------------------------------------------
 *
 * Drivers disagree on quotes in options, so macros reach them as lines of source, and folders
 * hardly ever. */

#define OCLW__OWN_FLAGS "-cl-kernel-arg-info" /* the start of a recipe's flags */

#define OCLW__NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

static oclw_define oclw__define(const char *name, oclw_define_kind kind, int64_t integer,
                                double real, const char *text) {
    oclw_define define = {name, kind, integer, real, text};
    return define;
}

OCLW_API oclw_define oclw_define_int(const char *name, int64_t value) {
    return oclw__define(name, OCLW_DEFINE_INT, value, 0, NULL);
}

OCLW_API oclw_define oclw_define_float(const char *name, float value) {
    return oclw__define(name, OCLW_DEFINE_FLOAT, 0, (double)value, NULL);
}

OCLW_API oclw_define oclw_define_double(const char *name, double value) {
    return oclw__define(name, OCLW_DEFINE_DOUBLE, 0, value, NULL);
}

OCLW_API oclw_define oclw_define_text(const char *name, const char *value) {
    return oclw__define(name, OCLW_DEFINE_TEXT, 0, 0, value);
}

/* A question mark could start a trigraph. */
static void oclw__write_string(oclw__text *out, const char *string) {
    oclw__text_print(out, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        bool plain = *at >= ' ' && *at <= '~' && !strchr("\"\\?", *at);
        oclw__text_print(out, plain ? "%c" : "\\%03o", *at);
    }
    oclw__text_print(out, "\"");
}

/* No suffix and no needless parentheses, so that `float##N` works. */
static void oclw__write_integer(oclw__text *out, int64_t value) {
    if (value == INT64_MIN)
        oclw__text_print(out, "(%lld-1)", (long long)value + 1);
    else
        oclw__text_print(out, value < 0 ? "(%lld)" : "%lld", (long long)value);
}

/* In hexadecimal and without a point, which leaves nothing to the locale or to rounding. */
static void oclw__write_real(oclw__text *out, double value, bool single) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const char *sign = bits >> 63 ? "-" : "";
    int exponent = (int)(bits >> 52 & 0x7FF);
    unsigned long long unit = 1ull << 52, fraction = bits & (unit - 1);
    if (exponent == 0x7FF)
        oclw__text_print(out, "(%s%s%s)", sign, single ? "" : "(double)",
                         fraction ? "NAN" : "INFINITY");
    else
        oclw__text_print(out, "(%s0x%llxp%d%s)", sign, exponent ? fraction | unit : fraction,
                         OCLW__MAX(exponent, 1) - 1075, single ? "f" : "");
}

/* The last definition of a name wins, and without a warning. */
static void oclw__write_undefine(oclw__text *out, const char *name) {
    oclw__text_print(out, "#undef %.*s\n", (int)strspn(name, OCLW__NAME_CHARACTERS), name);
}

static const char *oclw__define_problem(const oclw_define *define) {
    const char *name = define->name;
    if (!name || !*name || name[strspn(name, OCLW__NAME_CHARACTERS)] || strspn(name, "0123456789"))
        return "its name is not an identifier";
    if ((unsigned)define->kind > OCLW_DEFINE_TEXT) return "its kind is not an oclw_define_kind";
    bool is_real = define->kind == OCLW_DEFINE_FLOAT || define->kind == OCLW_DEFINE_DOUBLE;
    if ((define->integer && define->kind != OCLW_DEFINE_INT) || (define->real != 0 && !is_real) ||
        (define->text && define->kind != OCLW_DEFINE_TEXT))
        return "it has a value of another kind; make it with an oclw_define_ function";
    double magnitude = define->real < 0 ? -define->real : define->real;
    if (define->kind == OCLW_DEFINE_FLOAT && magnitude > (double)FLT_MAX && magnitude <= DBL_MAX)
        return "its value is too large for a float";
    return define->kind == OCLW_DEFINE_TEXT && !define->text ? "its text is NULL" : NULL;
}

static void oclw__write_define(oclw__text *out, const oclw_define *define) {
    oclw__write_undefine(out, define->name);
    oclw__text_print(out, "#define %s ", define->name);
    switch (define->kind) {
    case OCLW_DEFINE_INT: oclw__write_integer(out, define->integer); break;
    case OCLW_DEFINE_FLOAT: oclw__write_real(out, (double)(float)define->real, true); break;
    case OCLW_DEFINE_DOUBLE: oclw__write_real(out, define->real, false); break;
    case OCLW_DEFINE_TEXT: oclw__write_string(out, define->text); break;
    }
    oclw__text_print(out, "\n");
}

/* As in compilers, a value ends with its line. The comment keeps a last backslash from joining the
 * next one. */
static const char *oclw__add_macros(oclw__arena *arena, const char *macros,
                                    const oclw__options *options) {
    oclw__text out = oclw__arena_text(arena);
    oclw__text_add(&out, macros, strlen(macros));
    for (size_t i = 0; i < options->count; i++) {
        oclw__option_kind kind = options->items[i].kind;
        const char *macro = options->items[i].value;
        size_t name = strcspn(macro, "=\r\n");
        const char *value = macro[name] == '=' ? macro + name + 1 : "1";
        if (kind == OCLW__OPTION_DEFINE || kind == OCLW__OPTION_UNDEFINE)
            oclw__write_undefine(&out, macro);
        if (kind == OCLW__OPTION_DEFINE)
            oclw__text_print(&out, "#define %.*s %.*s //\n", (int)name, macro,
                             (int)strcspn(value, "\r\n"), value);
    }
    return oclw__text_string(&out);
}

/* Whether it can stand between the quotes of an #include, which knows no escapes. */
static bool oclw__includable(const char *path) {
    return !strpbrk(path, "\"\r\n") && !strstr(path, "??");
}

/* Such as -isystem, -iquote, -Wp,-I and @file. */
static bool oclw__may_bring_files(const char *options) {
    return strstr(options, "-i") || strstr(options, "-I") || strchr(options, '@');
}

/* Adds a string of options. It leaves a failure for oclw__fail_options to report. */
static oclw_status oclw__recipe_add(oclw__recipe *recipe, oclw__arena *arena, const char *text) {
    oclw_allocator heap = oclw__arena_heap(arena);
    oclw__options options, stripped;
    OCLW__TRY(oclw__options_split(&heap, text, false, &options));
    OCLW__TRY(oclw__options_split(&heap, text, true, &stripped));
    recipe->macros = oclw__add_macros(arena, recipe->macros, &options);
    recipe->stripped_macros = oclw__add_macros(arena, recipe->stripped_macros, &stripped);

    const char **folders =
        OCLW__ARENA_NEW(arena, const char *, recipe->folder_count + options.count);
    if (!folders) return OCLW_ERROR_HOST_MEMORY;
    for (size_t i = 0; i < recipe->folder_count; i++) folders[i] = recipe->folders[i];
    recipe->folders = folders;
    for (size_t i = 0; i < options.count; i++) {
        const oclw__option *option = &options.items[i];
        if (option->kind == OCLW__OPTION_FOLDER) {
            folders[recipe->folder_count++] = option->value;
        } else if (option->kind == OCLW__OPTION_INCLUDE) {
            if (!oclw__includable(option->value)) return OCLW_ERROR_INVALID;
            recipe->includes =
                oclw__arena_print(arena, "%s#include \"%s\"\n", recipe->includes, option->value);
        } else if (option->kind == OCLW__OPTION_OTHER) {
            recipe->flags = oclw__arena_print(arena, "%s %s", recipe->flags, option->written);
            if (oclw__option_is_inert(option)) continue;
            recipe->hidden_input = true;
            recipe->hidden_files |= oclw__may_bring_files(option->value);
        }
    }
    return arena->failed ? OCLW_ERROR_HOST_MEMORY : OCLW_OK;
}

static oclw_status oclw__fail_options(const oclw_program *program, oclw_status status,
                                      const char *text) {
    if (status != OCLW_ERROR_INVALID) return oclw__fail_memory(program->rt, "a program's options");
    return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID,
                      "cannot build %s with the options `%s`: they are malformed; close every "
                      "quote, and give -I, -D, -U and -include a value",
                      program->name, text);
}

static oclw_status oclw__recipe_make(oclw_program *program, const oclw_program_desc *desc) {
    oclw__arena *arena = &program->snapshot->arena;
    oclw__recipe *recipe = &program->recipe;
    oclw__text defines = oclw__arena_text(arena);
    for (size_t i = 0; i < desc->define_count; i++) {
        const oclw_define *define = &desc->defines[i];
        const char *problem = oclw__define_problem(define);
        if (problem)
            return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID,
                              "cannot define \"%s\" for %s: %s; for code, put -D in the options",
                              define->name ? define->name : "", program->name, problem);
        oclw__write_define(&defines, define);
    }
    recipe->macros = recipe->stripped_macros = oclw__text_string(&defines);
    recipe->folders = OCLW__ARENA_NEW(arena, const char *, desc->include_dir_count);
    for (size_t i = 0; recipe->folders && i < desc->include_dir_count; i++)
        recipe->folders[recipe->folder_count++] =
            oclw__arena_print(arena, "%s", *desc->include_dirs[i] ? desc->include_dirs[i] : ".");
    const char *options = desc->options ? desc->options : "";
    oclw_status status = oclw__recipe_add(recipe, arena, options);
    return status ? oclw__fail_options(program, status, options) : OCLW_OK;
}

#define OCLW__HASH_DIGITS 16

/* A hash of each macro, forced include and flag. An export keeps these in place of the options
 * themselves, to tell whether it is loaded with others. */
static const char *oclw__recipe_hash(const oclw__recipe *recipe, oclw__arena *arena) {
    oclw__text out = oclw__arena_text(arena);
    const char *const lists[][2] = {
        {recipe->macros, "\n"}, {recipe->includes, "\n"}, {recipe->flags, " "}};
    oclw__bytes item;
    for (size_t i = 0; i < OCLW__COUNT(lists); i++)
        for (const char *at = lists[i][0]; oclw__phrase_next(&at, lists[i][1], &item);) {
            if (!strncmp(item.data, "#undef ", strlen("#undef ")) ||
                !strncmp(item.data, OCLW__OWN_FLAGS, item.size))
                continue;
            /* A macro is the same whether it came as -D or as a typed define. */
            if (item.size > 3 && !memcmp(item.data + item.size - 3, " //", 3)) item.size -= 3;
            oclw__text_print(&out, "%016llx", (unsigned long long)oclw__hash(item.data, item.size));
        }
    return oclw__text_string(&out);
}

/* Whether an export with these hashes was built with all of the recipe, as far as it says. */
static bool oclw__recipe_within(const oclw__recipe *recipe, oclw__arena *arena,
                                const char *hashes) {
    if (!strcmp(hashes, OCLW__UNKNOWN_OPTIONS)) return true;
    for (const char *at = oclw__recipe_hash(recipe, arena); *at; at += OCLW__HASH_DIGITS)
        if (!strstr(hashes, oclw__arena_print(arena, "%.*s", OCLW__HASH_DIGITS, at))) return false;
    return true;
}
