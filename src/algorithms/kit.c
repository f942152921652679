/* -- Kits: an algorithm's kernels, built for one device and one choice of types and expressions ---
 *
 * A runtime keeps every kit until it closes. */

typedef enum { OCLW__REDUCE, OCLW__SCAN, OCLW__SELECT, OCLW__SORT, OCLW__GATHER } oclw__algorithm;

static const struct {
    const char *call, *verb;
    oclw_source sources[3];
    const char *kernels[3];
} oclw__algorithms[] = {
    {"oclw_reduce",
     "reduce",
     {{"fold.cl", oclw__fold_cl}, {"reduce.cl", oclw__reduce_cl}, {NULL, NULL}},
     {"reduce_chunks", "reduce_totals", NULL}},
    {"oclw_scan",
     "scan",
     {{"fold.cl", oclw__fold_cl}, {"reduce.cl", oclw__reduce_cl}, {"scan.cl", oclw__scan_cl}},
     {"reduce_chunks", "scan_chunks", NULL}},
    {"oclw_select",
     "select",
     {{"fold.cl", oclw__fold_cl}, {"reduce.cl", oclw__reduce_cl}, {"select.cl", oclw__select_cl}},
     {"reduce_chunks", "select_chunks", NULL}},
    {"oclw_sort",
     "sort",
     {{"digits.cl", oclw__digits_cl}, {"scatter.cl", oclw__scatter_cl}, {NULL, NULL}},
     {"sort_count", "sort_offsets", "sort_scatter"}},
    {"oclw_gather",
     "gather",
     {{"gather.cl", oclw__gather_cl}, {NULL, NULL}, {NULL, NULL}},
     {"gather_chunks", NULL, NULL}},
};

#define OCLW__MAX_NUMBERS 8
#define OCLW__FEW_CHUNKS 16 /* see digits.cl */

/* All but the expressions that a kit is built for. It has no padding, and is compared as bytes. */
typedef struct {
    oclw_device *device;
    size_t words; /* in an element to gather */
    oclw__algorithm algorithm;
    oclw_type t, x, y, v; /* as the kernels name them; OCLW_TYPE_OTHER where there is none */
    oclw_type numbers[OCLW__MAX_NUMBERS];
    unsigned char op;
    bool where, inclusive, indices;
} oclw__kit_choice;

/* NULL where there is none. */
typedef struct {
    const char *term, *combine, *identity;
} oclw__expressions;

typedef struct {
    oclw__link link;
    oclw__kit_choice choice;
    oclw__expressions expressions; /* their text follows the struct */
    size_t group, items;           /* work-items in a group, and elements of a tile for each */
    oclw_kernel *kernels[3];
    oclw_buffer *empty; /* for pointers that a launch does not use: not every driver takes NULL */
} oclw__kit;

static oclw_type oclw__unsigned_type(size_t size) {
    return size == 1   ? OCLW_TYPE_UCHAR
           : size == 2 ? OCLW_TYPE_USHORT
           : size == 4 ? OCLW_TYPE_UINT
                       : OCLW_TYPE_ULONG;
}

static bool oclw__choice_has_double(const oclw__kit_choice *choice) {
    return choice->t == OCLW_TYPE_DOUBLE || choice->x == OCLW_TYPE_DOUBLE ||
           choice->y == OCLW_TYPE_DOUBLE;
}

/* The largest tile that fits in local memory, in groups of up to `group`. A CPU does best with a
 * plain loop on each core, as does any device that can give a group no more. */
static void oclw__kit_fit(oclw__kit *kit, size_t group) {
    const oclw__kit_choice *choice = &kit->choice;
    const oclw_device_info *info = oclw_device_query(choice->device);
    size_t width = oclw__type_size(choice->v);
    if (choice->algorithm != OCLW__SELECT) width = OCLW__MAX(width, oclw__type_size(choice->t));
    bool sorts = choice->algorithm == OCLW__SORT;
    bool plain = info->type == OCLW_DEVICE_CPU && !oclw__loops_are_short(choice->device);
    for (kit->group = group; !plain && kit->group >= 16; kit->group /= 2) {
        if (kit->group > OCLW__MIN(info->max_group_size, info->max_local[0])) continue;
        for (kit->items = width == 8 && !sorts ? 7 : 15; kit->items >= 7; kit->items -= 2) {
            size_t share = kit->items * width + (sorts ? OCLW__MAX(kit->items, 9) * 4 : kit->items);
            /* The rest is the rows of group scans, and sort's two tables of digits. */
            if (kit->group * (share + 16) + 4096 <= info->local_memory) return;
        }
    }
    kit->group = 1;
    kit->items = 256;
}

/* The start of term(), up to the caller's expression. It and the operator come before the kernels'
 * macros, so that the expressions can see none of those. */
static void oclw__print_term(oclw__text *text, const oclw__kit_choice *choice) {
    oclw__text_print(text, "#define OCLW_T %s\n", oclw_type_name(choice->t));
    if (oclw__choice_has_double(choice))
        oclw__text_print(text, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    if (!choice->x) return;
    /* Two kernels evaluate each term, and must round it alike. */
    oclw__text_print(text, "#pragma OPENCL FP_CONTRACT OFF\n");
    oclw__text_print(text, "static OCLW_T term(%s x, %s %s, ulong i, ulong8 oclw_numbers) {\n",
                     oclw_type_name(choice->x), choice->y ? oclw_type_name(choice->y) : "int",
                     choice->y ? "y" : "oclw_unused");
    for (size_t i = 0; i < OCLW__MAX_NUMBERS; i++) {
        if (!choice->numbers[i]) continue;
        const char *name = oclw_type_name(choice->numbers[i]);
        size_t lanes = 8 / oclw__type_size(choice->numbers[i]);
        oclw__text_print(text, "const %s p%zu = as_%s", name, i, name);
        if (lanes > 1) oclw__text_print(text, "%zu", lanes);
        oclw__text_print(text, "(oclw_numbers.s%zu)%s;\n", i, lanes > 1 ? ".s0" : "");
    }
    oclw__text_print(text, "return (");
}

static void oclw__print_macros(oclw__text *text, const oclw__kit *kit) {
    const oclw__kit_choice *choice = &kit->choice;
    const struct {
        const char *name;
        oclw_type type;
    } types[] = {{"T", choice->t},
                 {"U", oclw__unsigned_type(oclw__type_size(choice->t))},
                 {"X", choice->x},
                 {"Y", choice->y},
                 {"V", choice->v}};
    for (size_t i = 0; i < OCLW__COUNT(types); i++) {
        const char *name = types[i].name;
        const char *type = oclw_type_name(types[i].type ? types[i].type : OCLW_TYPE_UCHAR);
        oclw__text_print(text, "#define %s %s\n#define %s16 %s16\n", name, type, name, type);
        oclw__text_print(text, "#define AS_%s as_%s\n#define HAS_%s %d\n", name, type, name,
                         types[i].type != OCLW_TYPE_OTHER);
    }
    const struct {
        const char *name;
        size_t value;
    } numbers[] = {{"GROUP", kit->group},
                   {"OCLW_GROUP_SIZE", kit->group},
                   {"ITEMS", kit->items},
                   {"REAL", oclw__type_is_real(choice->t)},
                   {"SIGNED", oclw__type_is_signed(choice->t)},
                   {"CUSTOM", kit->expressions.combine != NULL},
                   {"EXTREME", choice->op != OCLW_SUM},
                   {"MINIMUM", choice->op == OCLW_MIN},
                   {"WHERE", choice->where},
                   {"INCLUSIVE", choice->inclusive},
                   {"INDICES", choice->indices},
                   {"WORDS", choice->words},
                   {"FEW_CHUNKS", OCLW__FEW_CHUNKS}};
    for (size_t i = 0; i < OCLW__COUNT(numbers); i++)
        oclw__text_print(text, "#define %s %zu\n", numbers[i].name, numbers[i].value);
}

/* Each expression is a source of its own, so that a build log names it on every driver. */
static oclw_program *oclw__kit_program(oclw_runtime *rt, const oclw__kit *kit) {
    oclw__text term = oclw__text_new(&rt->heap), macros = oclw__text_new(&rt->heap);
    oclw__print_term(&term, &kit->choice);
    oclw__print_macros(&macros, kit);
    const oclw__expressions *given = &kit->expressions;
    const oclw_source *own = oclw__algorithms[kit->choice.algorithm].sources;
    bool selects = kit->choice.algorithm == OCLW__SELECT;
    oclw_source sources[] = {
        {"term.cl", term.data},
        {selects ? "condition" : "map", given->term},
        {"term_end.cl", !given->term ? NULL
                        : selects    ? ") != 0; }"
                                     : "); }"},
        {"combine.cl",
         given->combine ? "static OCLW_T combine(OCLW_T a, OCLW_T b) { return (" : NULL},
        {"combine", given->combine},
        {"identity.cl", given->combine ? "); } static OCLW_T identity(void) { return (" : NULL},
        {"identity", given->identity},
        {"identity_end.cl", given->combine ? "); }" : NULL},
        {"macros.cl", macros.data},
        oclw_group_header(),
        {"common.cl", oclw__common_cl},
        own[0],
        own[1],
        own[2]};
    oclw_program_desc desc = OCLW__ZERO;
    desc.sources = sources;
    for (size_t i = 0; i < OCLW__COUNT(sources); i++)
        if (sources[i].text) sources[desc.source_count++] = sources[i];
    desc.label = oclw__algorithms[kit->choice.algorithm].call;
    desc.options = "-w"; /* Nobody reads the log, and some drivers count warnings on stderr. */
    desc.device = kit->choice.device;
    bool printed = !term.failed && !macros.failed;
    oclw_program *program = printed ? oclw_program_create(rt, &desc) : NULL;
    if (!printed) oclw__fail_memory(rt, "the source of an algorithm");
    oclw__text_free(&term);
    oclw__text_free(&macros);
    return program;
}

/* Only a built kernel tells its largest group and its local memory, so this may build again. */
static oclw_status oclw__kit_build(oclw_runtime *rt, oclw__kit *kit) {
    const char *const *names = oclw__algorithms[kit->choice.algorithm].kernels;
    for (size_t allowed = 256;;) {
        oclw__kit_fit(kit, oclw__power_of_two_within(allowed));
        oclw_program *program = oclw__kit_program(rt, kit);
        oclw_status status = program ? OCLW_OK : oclw__failure();
        for (size_t i = 0; !status && i < OCLW__COUNT(kit->kernels) && names[i]; i++) {
            kit->kernels[i] = oclw_program_kernel(program, names[i]);
            const oclw_kernel_info *info = oclw_kernel_query(kit->kernels[i], kit->choice.device);
            if (!info) status = oclw__failure();
            if (info) allowed = OCLW__MIN(allowed, OCLW__MAX(info->max_group_size, 1));
            if (info && info->local_memory > oclw_device_query(kit->choice.device)->local_memory)
                allowed = OCLW__MIN(allowed, OCLW__MAX(kit->group / 2, 1));
        }
        if (!status && kit->group <= allowed) return OCLW_OK;
        if (program) oclw_program_free(program);
        OCLW__TRY(status);
    }
}

/* Reports the failure that oclw__kit_build has kept quiet, with the caller's expressions. A log
 * gives a line and a column, but on many drivers not the text. */
static oclw_status oclw__kit_fail(oclw_runtime *rt, const oclw__kit *kit, oclw_status status) {
    const oclw__expressions *given = &kit->expressions;
    bool selects = kit->choice.algorithm == OCLW__SELECT;
    bool has_map = !selects && given->term && strcmp(given->term, "x") != 0;
    const char *const named[][2] = {{"condition", selects ? given->term : NULL},
                                    {"map", has_map ? given->term : NULL},
                                    {"combine", given->combine},
                                    {"identity", given->identity}};
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot %s", oclw__algorithms[kit->choice.algorithm].verb);
    const char *separator = " with";
    for (size_t i = 0; i < OCLW__COUNT(named); i++) {
        if (!named[i][1]) continue;
        oclw__text_print(&text, "%s %s `%s`", separator, named[i][0], named[i][1]);
        separator = ",";
    }
    oclw__text_print(&text, ": %s", oclw_error_message());
    return oclw__fail_text(rt, status, &text);
}

static bool oclw__same_expression(const char *a, const char *b) {
    return a && b ? !strcmp(a, b) : a == b;
}

static oclw__kit *oclw__kit_new(oclw_runtime *rt, const oclw__kit_choice *choice,
                                oclw__expressions expressions) {
    const char **texts[] = {&expressions.term, &expressions.combine, &expressions.identity};
    size_t size = sizeof(oclw__kit);
    for (size_t i = 0; i < OCLW__COUNT(texts); i++) size += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    oclw__kit *kit = (oclw__kit *)oclw__alloc(&rt->heap, 1, size);
    if (!kit) return NULL;
    char *room = (char *)(kit + 1);
    for (size_t i = 0; i < OCLW__COUNT(texts); i++) {
        if (!*texts[i]) continue;
        size = strlen(*texts[i]) + 1;
        *texts[i] = (const char *)memcpy(room, *texts[i], size);
        room += size;
    }
    memcpy(&kit->choice, choice, sizeof *choice);
    kit->expressions = expressions;
    return kit;
}

/* Two threads that miss the same kit both build it, which is harmless. */
static oclw_status oclw__kit_get(oclw_runtime *rt, const oclw__kit_choice *choice,
                                 oclw__expressions expressions, const oclw__kit **found) {
    oclw__lock(&rt->lock);
    oclw__list kits = rt->algorithms; /* It grows only at its front, so it can be walked as is. */
    oclw__unlock(&rt->lock);
    OCLW__EACH (oclw__kit, known, kits) {
        *found = known;
        if (!memcmp(&known->choice, choice, sizeof *choice) &&
            oclw__same_expression(known->expressions.term, expressions.term) &&
            oclw__same_expression(known->expressions.combine, expressions.combine) &&
            oclw__same_expression(known->expressions.identity, expressions.identity))
            return OCLW_OK;
    }
    oclw__kit *kit = oclw__kit_new(rt, choice, expressions);
    if (!kit) return oclw__fail_memory(rt, "the record of an algorithm");
    kit->empty = oclw_buffer_alloc(rt, 0);
    oclw__quiet_begin();
    oclw_status status = kit->empty ? oclw__kit_build(rt, kit) : oclw__failure();
    oclw__quiet_end();
    if (status) {
        if (kit->empty) (void)oclw__kit_fail(rt, kit, status);
        (void)oclw_buffer_free(kit->empty);
        oclw__free(&rt->heap, kit);
        return status;
    }
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->algorithms, &kit->link);
    oclw__unlock(&rt->lock);
    *found = kit;
    return OCLW_OK;
}

OCLW_API oclw_source oclw_group_header(void) {
    oclw_source header = {"oclw_group.h", oclw__group_cl};
    return header;
}
