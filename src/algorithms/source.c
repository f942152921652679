/* -- The program for a choice ---------------------------------------------------------------------
 *
 * The caller's source comes first, then each expression as a function, and only then the kernels
 * and their macros, so that the caller's text can see none of those. Each of the caller's texts is
 * a source of its own, so that a build log names it on every driver. */

#define OCLW__MAX_SOURCES 32
#define OCLW__WRONG_SIZE "oclw_wrong_size_" /* in the log, before an oclw__text_kind */

/* The label and the sources lie in one text, with terminators between them. */
typedef struct {
    oclw__text text;
    oclw_source sources[OCLW__MAX_SOURCES];
    size_t starts[OCLW__MAX_SOURCES], count;
} oclw__sources;

static void oclw__sources_begin(oclw__sources *parts, const char *path) {
    OCLW_ASSERT(parts->count < OCLW__MAX_SOURCES);
    oclw__text_add(&parts->text, "", 1);
    parts->sources[parts->count].path = path;
    parts->starts[parts->count++] = parts->text.size;
}

static size_t oclw__identifier_length(const char *text) {
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

/* Copies an expression, with each p0[index] as p0[oclw_inside(..., (index))]. */
static void oclw__print_checked(oclw__text *text, const oclw__kit_choice *choice, const char *at) {
    uint64_t checked = 0; /* a bit for each open bracket, the innermost lowest */
    for (char previous = 0; *at; previous = at[-1]) {
        size_t length = oclw__identifier_length(at);
        const char *next = at + length + strspn(at + length, " \t");
        unsigned k = length == 2 && at[0] == 'p' ? (unsigned)(at[1] - '0') : OCLW__MAX_NUMBERS;
        if (k < OCLW__MAX_NUMBERS && choice->numbers[k] && !choice->lanes[k] && *next == '[' &&
            previous != '.') {
            oclw__text_print(text, "p%u[oclw_inside(oclw_faults, %u, p%u_count, (", k, k, k);
            checked = checked << 1 | 1;
            at = next + 1;
            continue;
        }
        if (*at == '[') checked <<= 1;
        if (*at == ']' && checked & 1) oclw__text_print(text, "))");
        if (*at == ']') checked >>= 1;
        oclw__text_add(text, at, OCLW__MAX(length, 1));
        at += OCLW__MAX(length, 1);
    }
}

/* Adds one of the caller's texts, and begins the part that follows it. */
static void oclw__sources_given(oclw__sources *parts, const oclw__kit_choice *choice,
                                oclw__text_kind kind) {
    oclw__sources_begin(parts, choice->roles[kind] ? choice->roles[kind] : "default");
    if (choice->checks_arrays && (kind == OCLW__TERM_TEXT || kind == OCLW__PLACE_TEXT))
        oclw__print_checked(&parts->text, choice, choice->texts[kind]);
    else
        oclw__text_print(&parts->text, "%s", choice->texts[kind]);
    oclw__sources_begin(parts, "expressions.cl");
}

/* The numbers as parameters, with `count_type` for the arrays' lengths, or if that is NULL as
 * arguments. Each has a comma before it. */
static void oclw__print_numbers(oclw__text *text, const oclw__kit_choice *choice,
                                const char *count_type) {
    for (unsigned k = 0; k < OCLW__MAX_NUMBERS; k++) {
        if (!choice->numbers[k]) continue;
        const char *type = oclw__code_name(choice->numbers[k]);
        unsigned lanes = choice->lanes[k];
        if (!count_type)
            oclw__text_print(text, ", p%u", k);
        else if (lanes > 1)
            oclw__text_print(text, ", %s%u p%u", type, lanes, k);
        else
            oclw__text_print(text, lanes ? ", %s p%u" : ", global const %s *p%u", type, k);
        if (!lanes) oclw__text_print(text, ", %s p%u_count", count_type ? count_type : "", k);
    }
    if (choice->checks_arrays)
        oclw__text_print(text, ", %soclw_faults", count_type ? "global uint *" : "");
    if (choice->texts[OCLW__PLACE_TEXT])
        oclw__text_print(text, ", %s oclw_room", count_type ? oclw__code_name(choice->i) : "");
}

/* The start of a function of an element. */
static void oclw__print_head(oclw__text *text, const oclw__kit_choice *choice, oclw__type_code type,
                             const char *name) {
    if (choice->algorithm == OCLW__MAP) /* so that neighbours can share work */
        oclw__text_print(text, "__attribute__((always_inline)) ");
    oclw__text_print(text, "static inline %s %s(", oclw__code_name(type), name);
    if (choice->x) oclw__text_print(text, "%s x, ", oclw__code_name(choice->x));
    if (choice->y) oclw__text_print(text, "%s y, ", oclw__code_name(choice->y));
    oclw__text_print(text, "ulong i");
    oclw__print_numbers(text, choice, "ulong");
    oclw__text_print(text, ") {\n");
}

static void oclw__print_functions(oclw__sources *parts, const oclw__kit_choice *choice) {
    oclw__text *text = &parts->text;
    const char *t = oclw__code_name(choice->t);
    if (choice->checks_arrays)
        oclw__text_print(
            text, "static ulong oclw_inside(global uint *faults, uint k, ulong count, long at) {\n"
                  "if ((ulong)at < count) return at;\n"
                  "atomic_or(faults, 1u << k); return 0; }\n");
    if (choice->texts[OCLW__TERM_TEXT]) {
        oclw__print_head(text, choice, choice->t, "oclw_term");
        oclw__text_print(text, "return (");
        oclw__sources_given(parts, choice, OCLW__TERM_TEXT);
        oclw__text_print(text, choice->algorithm == OCLW__SELECT ? ") != 0; }\n" : "); }\n");
    }
    /* A place is compared in its own type, so that no conversion brings it inside. */
    if (choice->texts[OCLW__PLACE_TEXT]) {
        oclw__print_head(text, choice, choice->i, "oclw_place");
        oclw__text_print(text, "__typeof__(0 + (");
        oclw__sources_given(parts, choice, OCLW__PLACE_TEXT);
        oclw__text_print(text, ")) oclw_at = (");
        oclw__sources_given(parts, choice, OCLW__PLACE_TEXT);
        oclw__text_print(
            text, ");\nreturn oclw_at >= 0 && oclw_at <= oclw_room ? (%s)oclw_at : oclw_room; }\n",
            oclw__code_name(choice->i));
    }
    if (choice->texts[OCLW__COMBINE_TEXT]) {
        oclw__text_print(text, "static inline %s oclw_combine(%s a, %s b) { return (", t, t, t);
        oclw__sources_given(parts, choice, OCLW__COMBINE_TEXT);
        oclw__text_print(text, "); }\nstatic inline %s oclw_identity(void) { return (", t);
        oclw__sources_given(parts, choice, OCLW__IDENTITY_TEXT);
        oclw__text_print(text, "); }\n");
    }
}

/* Takes back the macros of the caller's source, whose names the kernels may use. */
static void oclw__print_undefs(oclw__text *text, const char *source) {
    while (source && (source = strchr(source, '#')) != NULL) {
        source += 1 + strspn(source + 1, " \t");
        if (!oclw__skip_prefix(&source, "define")) continue;
        size_t spaces = strspn(source, " \t"), length = oclw__identifier_length(source + spaces);
        if (spaces && length) oclw__text_print(text, "#undef %.*s\n", (int)length, source + spaces);
    }
}

static void oclw__print_callers_part(oclw__sources *parts, const oclw__kit_choice *choice) {
    oclw__text *text = &parts->text;
    bool uses_math = false;
    for (size_t kind = 0; kind < OCLW__TEXT_KINDS; kind++)
        uses_math |= choice->texts[kind] && strstr(choice->texts[kind], "oclw_");
    oclw__sources_begin(parts, "oclw_math.h");
    if (oclw_device_query(choice->device)->double_config)
        oclw__text_print(text, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    /* Two kernels may evaluate a term, and must round it alike. */
    oclw__text_print(text, "#pragma OPENCL FP_CONTRACT OFF\n%s", uses_math ? oclw__math_cl : "");
    if (choice->texts[OCLW__SOURCE_TEXT]) oclw__sources_given(parts, choice, OCLW__SOURCE_TEXT);
    for (unsigned own = 0; own < 2; own++) {
        if (!choice->texts[own]) continue;
        const char *name = oclw__code_name((oclw__type_code)(OCLW__OWN_ELEMENT + own));
        oclw__text_print(text, "typedef ");
        oclw__sources_given(parts, choice, (oclw__text_kind)own);
        oclw__text_print(text,
                         "%s;\ntypedef char " OCLW__WRONG_SIZE "%u[sizeof(%s) == %zu ? 1 : -1];\n",
                         name, own, name, choice->own_sizes[own]);
    }
    oclw__print_functions(parts, choice);
    oclw__print_undefs(text, choice->texts[OCLW__SOURCE_TEXT]);
}

/* What INPUTS stands for, or PASS. oclw__task_input adds the arguments in this order. */
static void oclw__print_inputs(oclw__text *text, const oclw__kit_choice *choice, bool declares) {
    oclw__text_print(text, declares ? "I n" : "n");
    if (choice->x) oclw__text_print(text, declares ? ", global const X *xs" : ", xs");
    if (choice->y) oclw__text_print(text, declares ? ", global const Y *ys" : ", ys");
    oclw__print_numbers(text, choice, declares ? "I" : NULL);
    if (choice->segments)
        oclw__text_print(text, declares ? ", I segments, I row_length, I cell, "
                                          "global const O *offsets, global const I *firsts"
                                        : ", segments, row_length, cell, offsets, firsts");
}

static void oclw__print_type_macros(oclw__text *text, const oclw__kit_choice *choice) {
    const char letters[] = "TUXYVOI";
    const oclw__type_code codes[] = {
        choice->t, oclw__unsigned_code(choice->t ? oclw__code_size(choice, choice->t) : 4),
        choice->x, choice->y,
        choice->v, choice->o,
        choice->i};
    for (size_t k = 0; k < OCLW__COUNT(codes); k++) {
        const char *name = oclw__code_name(codes[k]);
        char letter = letters[k];
        oclw__text_print(text, "#define %c %s\n#define %c16 %s16\n", letter, name, letter, name);
        oclw__text_print(text, "#define AS_%c as_%s\n#define HAS_%c %d\n", letter, name, letter,
                         codes[k] != 0);
        size_t bytes = choice->pack * oclw__code_size(choice, codes[k]);
        if (choice->pack > 1)
            name = bytes == 16 ? "uint4" : oclw__code_name(oclw__word_code(bytes));
        oclw__text_print(text, "#define %c_PACK %s\n", letter, name);
    }
    oclw__text_print(text, "#define WORD %s\n#define PLACE %s\n", choice->v ? "oclw_word" : "uint",
                     choice->where ? "oclw_wide" : "uint");
}

static void oclw__print_macros(oclw__text *text, const oclw__kit_choice *choice, size_t group,
                               size_t items) {
    const struct {
        const char *name;
        size_t value;
    } numbers[] = {{"GROUP", group},
                   {"OCLW_GROUP_SIZE", group},
                   {"ITEMS", items},
                   {"T_SIZE", oclw__code_size(choice, choice->t)},
                   {"SCALAR", !oclw__code_is_own(choice->t)},
                   {"REAL", oclw__code_is_real(choice->t)},
                   {"SIGNED", oclw__code_is_signed(choice->t)},
                   {"REDUCES", choice->algorithm == OCLW__REDUCE},
                   {"CUSTOM", choice->texts[OCLW__COMBINE_TEXT] != NULL},
                   {"PLACED", choice->texts[OCLW__PLACE_TEXT] != NULL},
                   {"EXTREME", choice->op != OCLW_SUM},
                   {"MINIMUM", choice->op == OCLW_MIN},
                   {"WHERE", choice->where},
                   {"INCLUSIVE", choice->inclusive},
                   {"INDICES", choice->indices},
                   {"SEGMENTS", choice->segments},
                   {"PACK", choice->pack},
                   {"WORDS", choice->words}};
    for (size_t k = 0; k < OCLW__COUNT(numbers); k++)
        oclw__text_print(text, "#define %s %zu\n", numbers[k].name, numbers[k].value);
    oclw__print_type_macros(text, choice);
    oclw__text_print(text, "#define PASS ");
    oclw__print_inputs(text, choice, false);
    oclw__text_print(text, "\n#define CALL(f, x, y, i) f(%s%si", choice->x ? "x, " : "",
                     choice->y ? "y, " : "");
    oclw__print_numbers(text, choice, NULL);
    oclw__text_print(text, ")\n");
}

/* INPUTS is written out, because oclw can pass a slice with no copy only to a kernel whose
 * parameters it sees. */
static void oclw__sources_kernels(oclw__sources *parts, const oclw__kit_choice *choice,
                                  oclw_source source) {
    oclw__sources_begin(parts, source.path);
    const char *at = source.text;
    for (const char *found; (found = strstr(at, "INPUTS")) != NULL; at = found + strlen("INPUTS")) {
        oclw__text_add(&parts->text, at, (size_t)(found - at));
        oclw__print_inputs(&parts->text, choice, true);
    }
    oclw__text_print(&parts->text, "%s", at);
}

/* The program's label quotes the caller's expressions, for the message of a failed build. A log
 * gives a line and a column, but on many drivers not the text. */
static void oclw__print_label(oclw__text *text, const char *call, const oclw__kit_choice *choice) {
    const char *separator = " with";
    oclw__text_print(text, "%s", call);
    for (size_t kind = 0; kind < OCLW__TEXT_KINDS; kind++) {
        if (!choice->roles[kind] || kind == OCLW__SOURCE_TEXT) continue;
        oclw__text_print(text, "%s %s `%s`", separator, choice->roles[kind], choice->texts[kind]);
        separator = ",";
    }
}

static oclw_status oclw__fail_text_memory(oclw_runtime *rt) {
    return oclw_error_raise(
        rt, OCLW_ERROR_HOST_MEMORY,
        "cannot allocate the source of an algorithm: the host is out of memory");
}

static oclw_program *oclw__choice_program(oclw_runtime *rt, const char *call,
                                          const oclw__kit_choice *choice, size_t group,
                                          size_t items) {
    const oclw_source shared[] = {OCLW__CL(group), OCLW__CL(common), OCLW__CL(segments)};
    const oclw_source *own = oclw__algorithms[choice->algorithm].sources;
    const oclw_allocator heap = oclw_runtime_query(rt).allocator;
    oclw__sources parts = OCLW__ZERO;
    parts.text = oclw__text_new(&heap);
    oclw__print_label(&parts.text, call, choice);
    oclw__print_callers_part(&parts, choice);
    oclw__print_macros(&parts.text, choice, group, items);
    for (size_t k = 0; k < OCLW__COUNT(shared); k++)
        oclw__sources_kernels(&parts, choice, shared[k]);
    for (size_t k = 0; k < OCLW__COUNT(oclw__algorithms->sources) && own[k].text; k++)
        oclw__sources_kernels(&parts, choice, own[k]);

    oclw_program *program = NULL;
    if (parts.text.failed) {
        (void)oclw__fail_text_memory(rt);
    } else {
        for (size_t k = 0; k < parts.count; k++)
            parts.sources[k].text = parts.text.data + parts.starts[k];
        oclw_program_desc desc = OCLW__ZERO;
        desc.sources = parts.sources;
        desc.source_count = parts.count;
        desc.options = "-w"; /* Nobody reads the log, and some drivers count warnings on stderr. */
        desc.label = parts.text.data;
        desc.device = choice->device;
        program = oclw_program_create(rt, &desc);
    }
    oclw__text_free(&parts.text);
    return program;
}

OCLW_API oclw_source oclw_group_header(void) {
    oclw_source header = {"oclw_group.h", oclw__group_cl};
    return header;
}

OCLW_API oclw_source oclw_math_header(void) {
    oclw_source header = {"oclw_math.h", oclw__math_cl};
    return header;
}
