/* -- Defines and options --------------------------------------------------------------------------
 *
 * Drivers disagree on quotes in options, so macros reach them as lines of source, and folders
 * hardly ever. */

enum {
    OCLW__MACROS,          /* source that comes before the user's */
    OCLW__STRIPPED_MACROS, /* in their place, for a driver that strips single quotes */
    OCLW__INCLUDES,        /* the same for -include, which follows all macros */
    OCLW__FOLDERS,         /* for #include, each with its terminator */
    OCLW__FLAGS,           /* for the driver */
    OCLW__RECIPE_PARTS
};

#define OCLW__OWN_FLAGS "-cl-kernel-arg-info" /* the start of OCLW__FLAGS */

#define OCLW__NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

#define OCLW__EACH_FOLDER(folder, recipe)                                           \
    for (const char *folder = oclw__text_string(&(recipe)[OCLW__FOLDERS]); *folder; \
         folder += strlen(folder) + 1)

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

static oclw_status oclw__recipe_define(oclw_program *program, const oclw_define *define) {
    const char *problem = oclw__define_problem(define);
    if (problem)
        return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID,
                          "cannot define \"%s\" for %s: %s; for code, put -D in the options",
                          define->name ? define->name : "", program->name, problem);
    oclw__write_define(&program->recipe[OCLW__MACROS], define);
    oclw__write_define(&program->recipe[OCLW__STRIPPED_MACROS], define);
    return OCLW_OK;
}

/* As in compilers, the value ends with its line. The comment keeps a last backslash from joining
 * the next one. */
static void oclw__write_macro(oclw__text *out, const char *macro) {
    size_t name = strcspn(macro, "=\r\n");
    const char *value = macro[name] == '=' ? macro + name + 1 : "1";
    oclw__write_undefine(out, macro);
    oclw__text_print(out, "#define %.*s %.*s //\n", (int)name, macro, (int)strcspn(value, "\r\n"),
                     value);
}

static void oclw__recipe_folder(oclw__text *recipe, const char *folder) {
    if (!*folder) folder = ".";
    oclw__text_add(&recipe[OCLW__FOLDERS], folder, strlen(folder) + 1);
}

/* Whether it can stand between the quotes of an #include, which knows no escapes. */
static bool oclw__includable(const char *path) {
    return !strpbrk(path, "\"\r\n") && !strstr(path, "??");
}

static void oclw__write_option_macro(oclw__text *out, const oclw__option *option) {
    if (option->kind == OCLW__OPTION_DEFINE) oclw__write_macro(out, option->value);
    if (option->kind == OCLW__OPTION_UNDEFINE) oclw__write_undefine(out, option->value);
}

static bool oclw__recipe_option(oclw__text *recipe, const oclw__option *option) {
    switch (option->kind) {
    case OCLW__OPTION_FOLDER: oclw__recipe_folder(recipe, option->value); break;
    case OCLW__OPTION_DEFINE:
    case OCLW__OPTION_UNDEFINE: oclw__write_option_macro(&recipe[OCLW__MACROS], option); break;
    case OCLW__OPTION_OTHER: oclw__text_print(&recipe[OCLW__FLAGS], " %s", option->written); break;
    case OCLW__OPTION_INCLUDE:
        oclw__text_print(&recipe[OCLW__INCLUDES], "#include \"%s\"\n", option->value);
        return oclw__includable(option->value);
    }
    return true;
}

/* Adds the options, and checks that all that was added so far has found memory. */
static oclw_status oclw__recipe_finish(oclw_program *program, const char *text) {
    oclw_runtime *rt = program->rt;
    oclw__text *recipe = program->recipe;
    oclw__options options = OCLW__ZERO;
    oclw_status status = oclw__options_split(&rt->heap, text, false, &options);
    for (size_t i = 0; i < options.count; i++)
        if (!oclw__recipe_option(recipe, &options.items[i])) status = OCLW_ERROR_INVALID;
    oclw__options_free(&rt->heap, &options);
    if (!status) status = oclw__options_split(&rt->heap, text, true, &options);
    for (size_t i = 0; i < options.count; i++)
        oclw__write_option_macro(&recipe[OCLW__STRIPPED_MACROS], &options.items[i]);
    oclw__options_free(&rt->heap, &options);
    if (status == OCLW_ERROR_INVALID)
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                          "cannot build %s with the options `%s`: they are malformed; close every "
                          "quote, and give -I, -D, -U and -include a value",
                          program->name, text);
    for (size_t i = 0; i < OCLW__RECIPE_PARTS; i++)
        if (recipe[i].failed) status = OCLW_ERROR_HOST_MEMORY;
    return status ? oclw__fail_memory(rt, "a program's options") : OCLW_OK;
}

/* Adds a hash of each macro, forced include and flag. An export keeps these in place of the options
 * themselves, to tell whether it is loaded with others. */
static void oclw__recipe_hash(const oclw__text *recipe, oclw__text *out) {
    static const size_t parts[] = {OCLW__MACROS, OCLW__INCLUDES, OCLW__FLAGS};
    for (size_t i = 0; i < OCLW__COUNT(parts); i++) {
        const char *at = oclw__text_string(&recipe[parts[i]]);
        oclw__bytes item;
        while (oclw__phrase_next(&at, parts[i] == OCLW__FLAGS ? " " : "\n", &item)) {
            if (!strncmp(item.data, "#undef ", strlen("#undef ")) ||
                !strncmp(item.data, OCLW__OWN_FLAGS, item.size))
                continue;
            /* A macro is the same whether it came as -D or as a typed define. */
            if (item.size > 3 && !memcmp(item.data + item.size - 3, " //", 3)) item.size -= 3;
            oclw__text_print(out, "%016llx", (unsigned long long)oclw__hash(item.data, item.size));
        }
    }
}
