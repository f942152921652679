/* -- Asking the compiler what neither the driver nor the scanner can tell -------------------------
 *
 * Drivers give a typedef's name, not its type. So the source gets an empty kernel at its end, with
 * three parameters for each such name. They point to arrays whose lengths are the answer, and the
 * driver gives those back in its type names: "char[12]*".
 *
 * The first build asks about the types that the scanner expects. Any others take a second build. */

#define OCLW__PROBE_TYPES 32 /* in one kernel: its parameters must fit in 1,024 bytes */

/* A type is coded as its oclw_type times this, plus its lanes. */
#define OCLW__TYPE_CODE 32
enum { OCLW__CODE_OTHER = 1, OCLW__CODE_SAMPLER };

typedef struct oclw__question {
    const char *type;
    size_t answer[3]; /* its code, its size + 1 and its alignment; zeros if there is none */
} oclw__question;

/* The user's macros must not give the names new meanings. */
static void oclw__probe_undefine(oclw__text *out, const char *type) {
    while (*(type += strcspn(type, OCLW__NAME_CHARACTERS))) {
        if (!strspn(type, "0123456789")) oclw__write_undefine(out, type);
        type += strspn(type, OCLW__NAME_CHARACTERS);
    }
}

static bool oclw__device_has_type(const oclw_device_info *info, unsigned type, unsigned lanes) {
    if (type == OCLW_TYPE_DOUBLE) return info->double_config != 0;
    return type != OCLW_TYPE_HALF || lanes == 1 || info->half_config;
}

/* The source that asks the questions. If memory runs out, the job's arena tells. */
static const char *oclw__probe_source(oclw__job *job, const oclw__question *questions,
                                      size_t count) {
    const oclw_device_info *info = job->device->info;
    oclw__text out = oclw__arena_text(&job->scratch), tests = out;
    oclw__text_print(
        &out, "#ifdef __clang__\n#pragma clang diagnostic ignored \"-Weverything\"\n#endif\n");
    if (info->half_config)
        oclw__text_print(&out, "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n");
    if (info->double_config)
        oclw__text_print(&out, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    for (unsigned type = OCLW_TYPE_CHAR; type < OCLW__COUNT(oclw__types); type++)
        for (size_t i = 0; i < OCLW__COUNT(oclw__lanes); i++) {
            if (!oclw__device_has_type(info, type, oclw__lanes[i].count)) continue;
            const char *name = oclw__types[type].name, *suffix = oclw__lanes[i].suffix;
            oclw__text_print(&out, "#undef %s%s\n", name, suffix);
            oclw__text_print(&tests, "OCLW__IS(T, %s%s) ? %u : ", name, suffix,
                             type * OCLW__TYPE_CODE + oclw__lanes[i].count);
        }
    oclw__text_print(&out,
                     "#define OCLW__IS __builtin_types_compatible_p\n"
                     "#define OCLW__CODE(T) %sOCLW__IS(T, signed char) ? %d : "
                     "OCLW__IS(T, sampler_t) ? %d : %d\n",
                     oclw__text_string(&tests), OCLW_TYPE_CHAR * OCLW__TYPE_CODE + 1,
                     OCLW__CODE_SAMPLER, OCLW__CODE_OTHER);

    for (size_t i = 0; i < count; i++) oclw__probe_undefine(&out, questions[i].type);
    for (size_t i = 0; i < count; i++) {
        const char *type = questions[i].type;
        if (i % OCLW__PROBE_TYPES == 0)
            oclw__text_print(&out, "__kernel void " OCLW__PROBE "%zu(\n", i / OCLW__PROBE_TYPES);
        bool is_last = (i + 1) % OCLW__PROBE_TYPES == 0 || i + 1 == count;
        oclw__text_print(&out,
                         "__global char (*oclw__code_%zu)[OCLW__CODE(%s)],\n"
                         "__global char (*oclw__size_%zu)[sizeof(%s) + 1],\n"
                         "__global char (*oclw__alignment_%zu)[__alignof__(%s)]%s\n",
                         i, type, i, type, i, type, is_last ? ") {}" : ",");
    }
    return oclw__text_string(&out);
}

/* Reads the answers from a build of that source. */
static cl_int oclw__probe_read(oclw__arena *scratch, cl_program handle, oclw__question *questions,
                               size_t count) {
    oclw__signature probe = OCLW__ZERO;
    for (size_t i = 0; i < count; i++) {
        size_t first = i % OCLW__PROBE_TYPES * 3;
        if (!first) {
            probe.name = oclw__arena_print(scratch, OCLW__PROBE "%zu", i / OCLW__PROBE_TYPES);
            if (scratch->failed) return CL_OUT_OF_HOST_MEMORY;
            cl_int error = oclw__reflect_kernel(handle, scratch, &probe);
            if (error) return error;
        }
        for (size_t part = 0; part < 3 && first + 3 <= probe.param_count; part++) {
            const char *length = strchr(probe.params[first + part].type_name, '[');
            questions[i].answer[part] = length ? (size_t)strtoull(length + 1, NULL, 10) : 0;
        }
    }
    return CL_SUCCESS;
}

/* Has the first build ask about one kernel's worth of the types that the scanner expects. Returns
 * the source for that, or NULL if there is nothing to ask. */
static const char *oclw__probe_expect(oclw__job *job) {
    job->asked_count = 0;
    job->asked = OCLW__ARENA_NEW(&job->scratch, oclw__question, OCLW__PROBE_TYPES);
    if (!job->asked || job->order || job->asks_later) return NULL;
    oclw__text list = oclw__arena_text(&job->scratch);
    oclw__scan_list_types(&job->scan, &list);
    const char *at = oclw__text_string(&list);
    oclw__bytes type;
    while (job->asked_count < OCLW__PROBE_TYPES && oclw__phrase_next(&at, ";", &type))
        job->asked[job->asked_count++].type =
            oclw__arena_print(&job->scratch, "%.*s", (int)type.size, type.data);
    return job->asked_count ? oclw__probe_source(job, job->asked, job->asked_count) : NULL;
}

/* The compiler may refuse to answer. A failure without a word in the log is the driver's own. */
static cl_int oclw__probe_build(oclw__job *job, oclw__question *questions, size_t count,
                                bool *refused) {
    cl_program handle = NULL;
    const char *tail = oclw__probe_source(job, questions, count);
    cl_int error = oclw__stage_compile(job, "t x", tail, &handle);
    if (!error) error = oclw__probe_read(&job->scratch, handle, questions, count);
    *refused = *oclw__failure_log(job, handle, error) != 0;
    oclw__driver_release(&handle);
    return *refused ? 0 : error;
}

/* After a refusal it asks again by halves: a type that the compiler cannot measure, such as an
 * incomplete struct, must not spoil it for the others. But a compiler that is not clang may refuse
 * every question, so one that is not `known_to_answer` is first asked about int. */
static cl_int oclw__probe_ask(oclw__job *job, oclw__question *questions, size_t count,
                              bool known_to_answer) {
    bool refused = false;
    cl_int error = oclw__probe_build(job, questions, count, &refused);
    if (!refused || count == 1) return error;
    if (!known_to_answer) {
        oclw__question control = {"int", {0, 0, 0}};
        error = oclw__probe_build(job, &control, 1, &refused);
        if (error || refused) return error;
    }
    size_t half = count / 2;
    error = oclw__probe_ask(job, questions, half, true);
    return error ? error : oclw__probe_ask(job, questions + half, count - half, true);
}

static void oclw__probe_apply(oclw_param_info *param, const size_t answer[3]) {
    if (answer[0] == OCLW__CODE_SAMPLER) param->kind = OCLW_PARAM_SAMPLER;
    if (answer[0] != OCLW__CODE_OTHER &&
        !oclw__type_assign(param, answer[0] / OCLW__TYPE_CODE, answer[0] % OCLW__TYPE_CODE))
        return;
    if (!param->type) param->size = answer[1] - 1;
    param->alignment = answer[2];
}

/* Types each parameter by its name or by the answer for it. Adds the questions that lack to the
 * table and to `fresh`, and counts them. The name of an unnamed struct has a path in it, and is
 * never written as source. */
static size_t oclw__probe_collect(oclw__job *job, oclw__table **by_type, oclw__question *fresh) {
    const oclw__build *build = &job->outcome->build;
    size_t count = 0;
    for (size_t k = 0; k < build->kernel_count; k++)
        for (size_t p = 0; p < build->kernels[k].param_count; p++) {
            oclw_param_info *param = &build->kernels[k].params[p];
            const char *type = oclw__param_base(&job->scratch, param);
            if (oclw__type_assign_named(param, type) || !*type) continue;
            if (type[strspn(type, OCLW__NAME_CHARACTERS " (*)")]) continue;
            oclw__question *question =
                (oclw__question *)oclw__table_add(&job->scratch, by_type, type, &fresh[count]);
            if (question == &fresh[count]) fresh[count++].type = type;
            if (question) oclw__probe_apply(param, question->answer);
        }
    return count;
}

static cl_int oclw__probe_types(oclw__job *job) {
    const oclw__build *build = &job->outcome->build;
    cl_int error = oclw__probe_read(&job->scratch, build->handle, job->asked, job->asked_count);
    oclw__table *by_type = NULL;
    for (size_t i = 0; i < job->asked_count; i++)
        oclw__table_add(&job->scratch, &by_type, job->asked[i].type, &job->asked[i]);
    size_t params = 0;
    for (size_t k = 0; k < build->kernel_count; k++) params += build->kernels[k].param_count;
    oclw__question *fresh = OCLW__ARENA_NEW(&job->scratch, oclw__question, params);
    size_t count = fresh ? oclw__probe_collect(job, &by_type, fresh) : 0;
    if (!error && count && job->snapshot->language == OCLW__OPENCL_C) {
        error = oclw__probe_ask(job, fresh, count, false);
        if (!error) oclw__probe_collect(job, &by_type, fresh + count);
    }
    return job->scratch.failed ? CL_OUT_OF_HOST_MEMORY : error;
}

#define OCLW__MARKER "oclw__automatic_"

static bool oclw__has_marker(const oclw__signature *kernel, const char *param) {
    for (size_t i = 0; i < kernel->param_count; i++) {
        const char *name = kernel->params[i].name;
        if (!oclw__skip_prefix(&name, OCLW__MARKER)) continue;
        /* A macro that passes the name on has let PoCL rename it. */
        if (!strcmp(name, param) ||
            (oclw__skip_prefix(&name, OCLW__RENAMED) && !strcmp(name, param)))
            return true;
    }
    return false;
}

/* Where the scanner cannot tell, the program is built once more, into `marked`, with a marker after
 * each AUTOMATIC parameter. */
static oclw_status oclw__probe_automatic(oclw__job *job, oclw__build *marked, size_t k,
                                         oclw_param_info *param) {
    const oclw__build *build = &job->outcome->build;
    oclw__param_origin origin =
        oclw__scan_automatic(&job->scan, build->kernels[k].name, param->name);
    param->automatic = origin == OCLW__AUTOMATIC;
    if (origin != OCLW__AMBIGUOUS) return OCLW_OK;
    cl_int error = 0;
    if (!marked->kernels && !job->scan.defines_automatic) {
        error = oclw__stage_compile(job, "t x, int " OCLW__MARKER "##x", "\n", &marked->handle);
        if (!error) error = oclw__reflect(job->device, marked, &job->scratch);
        oclw__driver_release(&marked->handle);
    }
    if (error && error != CL_BUILD_PROGRAM_FAILURE)
        return OCLW__FAIL_CL(job->device, error, "find the AUTOMATIC parameters of %s",
                             job->program->name);
    if (error || !marked->kernels || marked->kernel_count != build->kernel_count)
        return OCLW__FAIL(job->rt, OCLW_ERROR_BUILD,
                          "cannot tell whether parameter %s of kernel %s in %s is AUTOMATIC: that "
                          "hangs on macros or on an #if; write it the same way in every branch%s",
                          param->name, build->kernels[k].name, job->program->name,
                          job->scan.defines_automatic ? ", or leave it to oclw to define AUTOMATIC"
                                                      : "");
    param->automatic = oclw__has_marker(&marked->kernels[k], param->name);
    return OCLW_OK;
}

/* Notes which kernels have their usual form, and hides the parameter that a guard adds. The driver
 * may have compiled another definition than the scanner saw, which is then as written. */
static void oclw__probe_usual(const oclw__job *job, oclw__signature *kernel) {
    oclw__edits edits = oclw__scan_usual(&job->scan, kernel->name);
    const char *last = kernel->param_count ? kernel->params[kernel->param_count - 1].name : NULL;
    if (edits.guard && (!last || (*last && strcmp(last, "oclw__range") != 0))) return;
    kernel->param_count -= edits.guard != 0;
    kernel->edits = edits;
    kernel->habits = oclw__scan_habits(&job->scan, kernel->name, kernel->param_count);
}

/* Learns all that there is to know about the kernels of a fresh build. */
static oclw_status oclw__probe_kernels(oclw__job *job) {
    oclw__build *build = &job->outcome->build, marked = OCLW__ZERO;
    cl_int error = oclw__reflect(job->device, build, &job->outcome->arena);
    for (size_t k = 0; !error && job->scan.state && k < build->kernel_count; k++)
        oclw__probe_usual(job, &build->kernels[k]);
    if (!error) error = oclw__probe_types(job);
    if (error)
        return OCLW__FAIL_CL(job->device, error, "list the kernels of %s", job->program->name);
    if (job->snapshot->language != OCLW__OPENCL_C) return OCLW_OK;
    for (size_t k = 0; k < build->kernel_count; k++) {
        oclw__signature *kernel = &build->kernels[k];
        unsigned unseen = job->live ? (unsigned)OCLW__REACH_ANY : 0;
        kernel->reach = oclw__scan_reach(&job->scan, kernel->name) | unseen;
        kernel->private_bytes = oclw__scan_private_bytes(&job->scan, kernel->name) +
                                (job->live ? OCLW__UNSEEN_ARRAY_BYTES : 0);
        if (!job->live) kernel->alignment = oclw__scan_alignment(&job->scan, kernel->name);
        for (size_t p = 0; p < kernel->param_count; p++) {
            oclw_param_info *param = &kernel->params[p];
            OCLW__TRY(oclw__probe_automatic(job, &marked, k, param));
            if (param->kind == OCLW_PARAM_GLOBAL &&
                oclw__scan_stores(&job->scan, kernel->name, param->name))
                param->access = OCLW_READ_WRITE;
            /* A type that the compiler did not measure may have any alignment. */
            if (oclw__param_is_pointer(param) && !param->alignment &&
                *oclw__param_base(&job->scratch, param))
                kernel->alignment = OCLW__WIDEST_ALIGNMENT;
        }
    }
    return OCLW_OK;
}
