/* -- Symbols, and what is known of OpenCL C's own names ---------------------------------------- */

/* The first symbols stand for no name. A failure returns one of them, which is safe to write to. */
static oclw__token oclw__symbol_new(oclw__scanner *s) {
    if (!OCLW__SCAN_ROOM(s, oclw__symbol, s->symbols, s->symbol_count, s->symbol_capacity))
        return OCLW__T_OTHER;
    memset(&s->symbols[s->symbol_count], 0, sizeof *s->symbols);
    return (oclw__token)s->symbol_count++;
}

/* In these two, 0 if there is none. */
static oclw__token oclw__symbol_find_part(const oclw__scanner *s, const char *name, size_t size) {
    oclw__table *entry = s->names;
    entry = *oclw__table_place(&entry, name, size);
    return entry ? (oclw__token)(uintptr_t)entry->value : 0;
}

static oclw__token oclw__symbol_find(const oclw__scanner *s, const char *name) {
    return oclw__symbol_find_part(s, name, strlen(name));
}

static bool oclw__in_family(const char *name, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (**prefixes == *name && !strncmp(*prefixes, name, strlen(*prefixes))) return true;
    return false;
}

/* Drivers add to these families of names, so a name gets traits by its prefix. For the names that
 * it knows, oclw__names_begin then sets exact ones. The first match counts. */
#define OCLW__INTERNAL (OCLW__ANYTHING & ~OCLW__POINTS)
/* clang-format off */
static const struct { const char *prefixes[13]; uint32_t traits; } oclw__families[] = {
    {{"__", "_Z", "_cl_", "_pocl", "pocl_", "intel_", "amd_", "arm_", "qcom_", "img_swap"},
     OCLW__ANYTHING},
    {{"get_global_", "_local_", "_group_", "_global_", "_num_groups", "_sub_group"},
     OCLW__INTERNAL},
    {{"get_local_", "get_group_", "get_num_groups", "get_enqueued_", "get_kernel_", "reqd_",
      "max_work_group_", "work_group_size_hint", "get_sub_group_", "get_num_sub_groups",
      "get_max_sub_group_"},
     OCLW__GROUPS},
    {{"work_group_", "sub_group_", "async_work_group_", "named_barrier"}, OCLW__PEERS},
    {{"atomic_", "atom_"}, OCLW__ORDERS},
    {{"enqueue_"}, OCLW__PEERS | OCLW__EFFECTS}};
/* clang-format on */

/* Drivers define macros of their own: in the families that the specification uses, under their own
 * names, and in lower case for extensions and built-in functions. Other names start undefined. */
static bool oclw__may_be_predefined(const char *name, size_t size) {
    /* clang-format off */
    static const char *const families[] = {
        "CL_", "CLK_", "FP_", "FLT_", "DBL_", "HALF_", "M_", "CHAR_", "SCHAR_", "UCHAR_", "SHRT_",
        "USHRT_", "INT_", "UINT_", "LONG_", "ULONG_", "HUGE_VAL", "MAXFLOAT", "INFINITY", "NAN",
        "NULL", "ATOMIC_", "MAX_WORK_DIM", "POCL_", "LLVM_", "CLANG_", "AUTOMATIC", NULL};
    static const char *const elsewhere[] = {
        "__cplusplus", "__CUDACC__", "__CUDA_ARCH__", "__HIPCC__", "__METAL_", NULL};
    /* clang-format on */
    /* Headers that are shared with other languages ask for those, and guards end in _H. */
    size_t stem = size;
    while (stem && name[stem - 1] == '_') stem--;
    if (oclw__in_family(name, elsewhere) || (stem > 2 && !memcmp(name + stem - 2, "_H", 2)))
        return false;
    return *name < 'A' || *name > 'Z' || oclw__in_family(name, families);
}

static oclw__token oclw__scan_intern(oclw__scanner *s, const char *name, size_t size) {
    oclw__table **place = oclw__table_place(&s->names, name, size);
    if (*place) return (oclw__token)(uintptr_t)(*place)->value;
    oclw__token token = oclw__symbol_new(s);
    if (s->status || !oclw__table_fill(&s->arena, place, name, size, (void *)(uintptr_t)token)) {
        s->status = oclw__first(s->status, OCLW_ERROR_HOST_MEMORY);
        return OCLW__T_OTHER;
    }
    oclw__symbol *symbol = &s->symbols[token];
    symbol->name = name = (*place)->key;
    for (size_t i = 0; i < OCLW__COUNT(oclw__families) && !symbol->traits; i++)
        if (oclw__in_family(name, oclw__families[i].prefixes))
            symbol->traits = oclw__families[i].traits;
    symbol->defined = oclw__may_be_predefined(name, size) ? OCLW__MAYBE : OCLW__NO;
    return token;
}

/* A name starting with __ counts as a vendor's built-in, until the program surely defines it. */
static void oclw__claim_name(oclw__scanner *s, oclw__token name) {
    oclw__symbol *symbol = &s->symbols[name];
    if (s->trusting && s->live == OCLW__YES && symbol->traits == OCLW__ANYTHING) symbol->traits = 0;
}

/* Whether a trusting scan is in a branch that the compiler skips. */
static bool oclw__is_skipping(const oclw__scanner *s) { return s->live == OCLW__NO && s->trusting; }

/* Describes each word in a list, with the suffix after it. */
static void oclw__scan_describe(oclw__scanner *s, const char *words, const char *suffix,
                                oclw__trait_set traits, unsigned roles) {
    while (*words && !s->status) {
        char name[64];
        size_t size = strcspn(words, " ");
        memcpy(name, words, size);
        memcpy(name + size, suffix, strlen(suffix) + 1);
        oclw__token token = oclw__scan_intern(s, name, strlen(name));
        s->symbols[token].traits = traits;
        oclw__add_role(s, token, roles);
        words += size + (words[size] == ' ');
    }
}

static void oclw__describe_vectors(oclw__scanner *s) {
    static const char *const types[] = {"char uchar", "short ushort half", "int uint float",
                                        "long ulong double"};
    static const char *const lanes[] = {"", "2", "3", "4", "8", "16"};
    static const uint32_t widths[] = {0, 2, 4, 4, 8, 16};
    for (size_t i = 0; i < OCLW__COUNT(lanes); i++) {
        for (size_t t = 0; t < OCLW__COUNT(types); t++)
            oclw__scan_describe(s, types[t], lanes[i], widths[i] << t << 8, OCLW__IS_KEYWORD);
        oclw__scan_describe(s, "vloada_half vstorea_half", lanes[i], 2 * widths[i], 0);
        for (const char *mode = "ezpn"; *mode; mode++) {
            char suffix[8];
            snprintf(suffix, sizeof suffix, "%s_rt%c", lanes[i], *mode);
            oclw__scan_describe(s, "vstorea_half", suffix, 2 * widths[i], 0);
        }
    }
}

#define OCLW__WORD_TEXT(name, text) text " "

static void oclw__names_begin(oclw__scanner *s) {
    static const struct {
        const char *words;
        oclw__trait_set traits;
        unsigned roles;
    } known[] = {
        {OCLW__WORDS(OCLW__WORD_TEXT), 0, 0}, /* first, and so numbered as in the enum */
        {"void bool size_t signed unsigned restrict static extern inline struct union enum sizeof "
         "if else for while switch return kernel global private read_only write_only read_write "
         "__kernel __global __private __generic __read_only __write_only __read_write "
         "__attribute__ __inline __inline__ __restrict __restrict__ _Static_assert",
         0, OCLW__IS_KEYWORD},
        {"restrict __restrict __restrict__", 0, OCLW__IS_RESTRICT},
        {"get_global_id get_global_size get_global_offset min max clamp abs mad24 mul24 "
         "get_image_width get_image_height get_image_dim any all",
         0, OCLW__IS_PURE},
        {"__builtin_assume __builtin_expect __builtin_unreachable __VA_ARGS__ __FILE__ __LINE__ "
         "__func__ __OPENCL_VERSION__ __packed__ "
         "__OPENCL_C_VERSION__ __always_inline__ __overloadable__ __unused__",
         0, 0},
        {"const __const constant __constant typedef", OCLW__IMMUTABLE, OCLW__IS_KEYWORD},
        {"namespace", OCLW__IMMUTABLE, 0}, /* `using namespace metal;` declares no variable */
        {"return else do case goto", 0, OCLW__IS_STATEMENT},
        {"while do goto", OCLW__LOOPS, 0},
        {"kernel __kernel", OCLW__SAYS_KERNEL, 0},
        {"sin cos tan sincos asin acos atan atan2 sinh cosh pow powr pown rootn cbrt erf erfc "
         "lgamma tgamma fmod",
         OCLW__HEAVY, 0},
        {"volatile __volatile__", OCLW__ORDERS, OCLW__IS_KEYWORD},
        {"local __local", OCLW__PEERS | OCLW__LOCAL, OCLW__IS_KEYWORD},
        {"get_global_size get_global_offset get_global_linear_id", OCLW__RANGE | OCLW__NEEDS_RANGE,
         OCLW__IS_BUILT_IN},
        {"get_group_id get_num_groups", OCLW__GROUPS | OCLW__NEEDS_RANGE, OCLW__IS_BUILT_IN},
        {"barrier to_local wait_group_events", OCLW__PEERS, 0},
        {"mem_fence read_mem_fence write_mem_fence atomic_work_item_fence memory_scope_work_group "
         "memory_scope_sub_group",
         OCLW__GROUPS | OCLW__ORDERS, 0},
        {"kernel_exec", OCLW__GROUPS, 0},
        {"printf", OCLW__EFFECTS | OCLW__HEAVY, 0},
        {"pipe read_pipe write_pipe", OCLW__EFFECTS, 0},
        {"asm __asm __asm__", OCLW__ANYTHING | OCLW__DECLARES, OCLW__IS_KEYWORD},
        {"typeof __typeof __typeof__ _Alignas ext_vector_type vector_size", OCLW__WIDEST_ALIGNMENT,
         OCLW__IS_KEYWORD},
        {"__DATE__ __TIME__ __TIMESTAMP__", 0, OCLW__IS_CLOCK},
        {"__has_include_next __has_embed", 0, OCLW__IS_OPAQUE},
        {"attribute weak redefine_extname pop_macro include_alias", 0, OCLW__IS_ODD_PRAGMA},
        {"AUTOMATIC", 0, OCLW__IS_MACRO},
    };
    for (oclw__token t = 0; t < OCLW__T_IF; t++) oclw__symbol_new(s);
    for (oclw__token t = OCLW__T_PARAMETER; t <= OCLW__T_LAST_PARAMETER && !s->status; t++)
        oclw__add_role(s, t, OCLW__IS_PARAMETER);
    for (size_t i = 0; i < OCLW__COUNT(known); i++)
        oclw__scan_describe(s, known[i].words, "", known[i].traits, known[i].roles);
    const oclw__scan_edit *edit = s->desc->edit;
    if (edit && (edit->edits.shifted || edit->edits.bundle[0]))
        oclw__scan_describe(s, "get_global_id", "", OCLW__NEEDS_RANGE, OCLW__IS_BUILT_IN);
    oclw__describe_vectors(s);
}
