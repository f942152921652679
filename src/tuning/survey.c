/* -- Surveys: comparing two buffers on the device, and judging what their data can prove ----------
 *
 * Fetching a trial's results would cost more than the trial, so a kernel of oclw's own counts what
 * differs. It also counts the words that could have shown a difference. A varied word is finite,
 * and neither zero nor the same as the one before. A rounded one is a varied floating number that
 * uses its last bits, as zeros and small integers do not. */

/* In the kernel's order. Counts above 64 may be too low. */
typedef struct {
    cl_uint differing, differing_varied, differing_rounded;
    cl_uint nonzero, varied, rounded;
    cl_uint surveyed; /* not 0 if there was a survey */
} oclw__counts;

#define OCLW__ENOUGH 8
#define OCLW__SURVEY_GROUP 64
#define OCLW__SURVEY_WORDS 32 /* for each work-item */

/* What a check finds out about one buffer. */
typedef struct oclw__tally {
    oclw__counts effect;   /* the bytes before against those after the plain kernel */
    oclw__counts mismatch; /* those against the candidate's */
} oclw__tally;

/* `width` is the number of words in a floating number, or 0 for other types. */
static const char oclw__survey_source[] =
    "kernel void oclw_survey(global const void *from, global const void *to, ulong words,\n"
    "                        uint width, global uint *counts, uint at) {\n"
    "    global const uint *a = from, *b = to;\n"
    "    local uint sums[7];\n"
    "    uint own[7] = {0, 0, 0, 0, 0, 0, 1}, id = get_local_id(0), size = get_local_size(0);\n"
    "    uint step = max(width, 1u), exponent = width == 2 ? 2047 << 20 : 255 << 23;\n"
    "    for (uint k = id; k < 7; k += size) sums[k] = 0;\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    ulong i = (ulong)get_group_id(0) * size * WORDS + id;\n"
    "    for (uint k = 0; k < WORDS && i < words; k++, i += size) {\n"
    "        uint word = b[i], high = width == 2 ? b[min(i | 1, words - 1)] : word;\n"
    "        uint differs = word != a[i];\n"
    "        uint counted = width ? word << 1 && (high & exponent) != exponent : word != 0;\n"
    "        uint varies = counted && (i < step || word != b[i - step]);\n"
    "        uint rounds = varies && width && !(i & (width - 1)) && word & 7;\n"
    "        own[0] += differs, own[1] += differs & varies, own[2] += differs & rounds;\n"
    "        own[3] += counted, own[4] += varies, own[5] += rounds;\n"
    "    }\n"
    "    for (uint k = 0; k < 7; k++)\n"
    "        if (own[k]) atomic_add(&sums[k], own[k]);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    for (uint k = id; k < 7; k += size)\n"
    "        if (sums[k]) atomic_add(&counts[at + k], min(sums[k], 64u));\n"
    "}\n";

static oclw_program *oclw__survey_program(oclw_device *device) {
    oclw_runtime *rt = device->rt;
    oclw_program **kept = &rt->tuner->tracks[device->index].survey;
    oclw__lock(&rt->lock);
    oclw_program *program = *kept;
    oclw__unlock(&rt->lock);
    if (program) return program;

    oclw_source source = {NULL, oclw__survey_source};
    oclw_define words = oclw_define_int("WORDS", OCLW__SURVEY_WORDS);
    oclw_program_desc desc = OCLW__ZERO;
    desc.sources = &source, desc.source_count = 1;
    desc.defines = &words, desc.define_count = 1;
    desc.device = device;
    desc.label = "oclw's comparison of trials";
    oclw_program *made = oclw__program_read(rt, &desc, oclw__bytes_of(NULL, 0));
    if (!made) return NULL;
    made->own = true;
    oclw__lock(&rt->lock);
    program = *kept = *kept ? *kept : made;
    oclw__unlock(&rt->lock);
    if (program != made) oclw_program_free(made);
    return program;
}

/* Sets *kernel, to NULL if there can be none. Returns false if it is not ready yet. */
static bool oclw__survey_build(oclw_device *device, oclw__haste haste, oclw_kernel **kernel) {
    oclw_program *program = oclw__survey_program(device);
    *kernel = NULL;
    if (!program) return true;
    if (haste == OCLW__BUILD_IF_CACHED)
        (void)oclw__build_quietly(&program->outcomes[device->index], OCLW__ONLY_CACHED);
    if (haste != OCLW__BUILD_NOW && !oclw__program_poll(program, device)) return false;
    if (haste == OCLW__BUILD_NOW || oclw__atomic_get(&program->outcomes[device->index].built))
        *kernel = oclw_program_kernel(program, "oclw_survey");
    return true;
}

static cl_uint oclw__words_of_real(oclw_type type) {
    return type == OCLW_TYPE_FLOAT ? 1 : type == OCLW_TYPE_DOUBLE ? 2 : 0;
}

/* Adds to the counts at that byte of `tallies`. */
static oclw_status oclw__survey_run(oclw_kernel *kernel, oclw_queue *queue, oclw_buffer *a,
                                    oclw_buffer *b, oclw_type type, oclw_buffer *tallies,
                                    size_t at) {
    cl_ulong words = b->size / sizeof(cl_uint);
    cl_uint width = oclw__words_of_real(type), index = (cl_uint)(at / sizeof(cl_uint));
    oclw_arg items[] = {oclw_arg_buffer(a),
                        oclw_arg_buffer(b),
                        oclw_arg_number(OCLW_TYPE_ULONG, 1, &words),
                        oclw_arg_number(OCLW_TYPE_UINT, 1, &width),
                        oclw_arg_buffer(tallies),
                        oclw_arg_number(OCLW_TYPE_UINT, 1, &index)};
    oclw_args args = {items, OCLW__COUNT(items)};
    const oclw_kernel_info *info = oclw_kernel_query(kernel, queue->device);
    if (!info) return oclw__failure();
    oclw_launch_desc desc = OCLW__ZERO;
    desc.global = oclw_1d((size_t)(words + OCLW__SURVEY_WORDS - 1) / OCLW__SURVEY_WORDS);
    desc.local = oclw_1d(OCLW__MIN(OCLW__SURVEY_GROUP, info->max_group_size));
    desc.pad = true;
    desc.queue = queue;
    return oclw_launch(kernel, &desc, args);
}

/* What it proves if `total` words, of which so many are varied and rounded, come out the same. */
static oclw__evidence oclw__evidence_in(cl_uint total, cl_uint varied, cl_uint rounded, bool real) {
    cl_uint enough = OCLW__MAX(OCLW__MIN(total / 2, OCLW__ENOUGH), 1);
    if (varied < enough) return OCLW__BLANK;
    return !real || rounded >= enough ? OCLW__ROUNDED : OCLW__VARIED;
}

/* The evidence lies in what the kernel changed, and in its floating results if it has any. If it
 * changed nothing, it may have written the same again, or added zeros; then all its buffers count,
 * unless one of them is all zeros. */
static oclw__evidence oclw__evidence_of(const oclw__tally *tallies,
                                        const oclw_kernel_info *kernel) {
    bool changed = false, zeros = false, any_real = false;
    for (size_t i = 0; i < kernel->param_count; i++) {
        changed = changed || tallies[i].effect.differing;
        zeros = zeros || (tallies[i].effect.surveyed && !tallies[i].effect.nonzero);
    }
    oclw__evidence most[2] = {OCLW__BLANK, OCLW__BLANK};
    for (size_t i = 0; i < kernel->param_count && (changed || !zeros); i++) {
        const oclw__counts *n = &tallies[i].effect;
        if (changed ? !n->differing : !n->surveyed) continue;
        bool real = oclw__words_of_real(kernel->params[i].type) != 0;
        oclw__evidence evidence =
            changed
                ? oclw__evidence_in(n->differing, n->differing_varied, n->differing_rounded, real)
                : oclw__evidence_in(n->nonzero, n->varied, n->rounded, real);
        most[real] = OCLW__MAX(most[real], evidence);
        any_real = any_real || real;
    }
    return most[any_real];
}
