/* -- Making and ending programs ---------------------------------------------------------------- */

/* All that a program and its variants point to lives in the arena of their snapshot. */
static oclw_program *oclw__program_new(oclw_runtime *rt, oclw__snapshot *snapshot,
                                       const char *name) {
    oclw__text *recipe = OCLW__ARENA_NEW(&snapshot->arena, oclw__text, OCLW__RECIPE_PARTS);
    oclw__outcome *outcomes =
        OCLW__ARENA_NEW(&snapshot->arena, oclw__outcome, 2 * rt->device_count);
    name = oclw__arena_copy(&snapshot->arena, name, strlen(name));
    oclw_program *program =
        recipe && outcomes && name ? OCLW__NEW(&rt->heap, oclw_program, 1) : NULL;
    if (!program) return NULL;
    program->recipe = recipe;
    program->outcomes = outcomes;
    program->name = name;
    program->rt = rt;
    program->snapshot = snapshot;
    oclw__mutex_init(&program->kernels_lock);
    for (size_t i = 0; i < OCLW__RECIPE_PARTS; i++) program->recipe[i] = oclw__text_new(&rt->heap);
    for (size_t i = 0; i < 2 * rt->device_count; i++) {
        oclw__outcome_init(&outcomes[i], program, &rt->devices[i % rt->device_count]);
        outcomes[i].usual = rt->adapts && i < rt->device_count;
    }
    return program;
}

static void oclw__program_release(oclw_program *program) {
    for (oclw__link *variant; (variant = program->variants.first) != NULL;) {
        oclw__list_remove(&program->variants, variant);
        oclw__program_release((oclw_program *)variant);
    }
    oclw__tailorings_free(program);
    for (size_t i = 0; i < 2 * program->rt->device_count; i++)
        oclw__outcome_release(program->rt, &program->outcomes[i]);
    for (size_t i = 0; i < OCLW__RECIPE_PARTS; i++) oclw__text_free(&program->recipe[i]);
    oclw__mutex_destroy(&program->kernels_lock);
    program->freed = true;
    if (program->rt->check && !program->variant)
        oclw__quarantine(program->rt, &program->link);
    else
        oclw__free(&program->rt->heap, program);
}

static void oclw__snapshot_free(oclw_runtime *rt, oclw__snapshot *snapshot) {
    oclw__driver_release(&snapshot->adopted);
    oclw__mutex_destroy(&snapshot->lock);
    oclw__arena_free(&snapshot->arena);
    oclw__free(&rt->heap, snapshot);
}

static void oclw__program_destroy(oclw_program *program) {
    oclw_runtime *rt = program->rt;
    if (program->has_thread) oclw__thread_join(&program->thread);
    oclw__lock(&rt->lock);
    oclw__list_remove(&rt->programs, &program->link);
    oclw__unlock(&rt->lock);
    oclw__snapshot *snapshot = program->snapshot;
    oclw__program_release(program);
    oclw__snapshot_free(rt, snapshot);
}

static oclw_status oclw__variant_add(oclw_program *program, const char *options,
                                     oclw_program **added) {
    const char *copy = oclw__arena_copy(&program->snapshot->arena, options, strlen(options));
    oclw_program *variant =
        copy ? oclw__program_new(program->rt, program->snapshot, program->name) : NULL;
    if (!variant) return oclw__fail_memory(program->rt, "a variant of a program");
    variant->variant = copy;
    variant->device = program->device;
    for (size_t i = 0; i < OCLW__RECIPE_PARTS; i++)
        oclw__text_add(&variant->recipe[i], program->recipe[i].data, program->recipe[i].size);
    oclw_status status = oclw__recipe_finish(variant, options);
    if (status) {
        oclw__program_release(variant);
        return status;
    }
    oclw__list_add(&program->variants, &variant->link);
    *added = variant;
    return OCLW_OK;
}

static oclw_status oclw__program_variant(oclw_program *program, const char *options,
                                         oclw_program **variant) {
    if (program->snapshot->language >= OCLW__EXPORTED)
        return OCLW__FAIL(program->rt, OCLW_ERROR_UNSUPPORTED,
                          "cannot build %s with `%s`: it came without its source; make "
                          "each variant a program of its own",
                          program->name, options);
    *variant = NULL;
    oclw__quiet_begin();
    oclw__lock(&program->snapshot->lock);
    OCLW__EACH (oclw_program, known, program->variants)
        if (!strcmp(known->variant, options)) *variant = known;
    oclw_status status = *variant ? OCLW_OK : oclw__variant_add(program, options, variant);
    oclw__unlock(&program->snapshot->lock);
    oclw__quiet_end();
    return status ? OCLW__FAIL(program->rt, status, "%s", oclw_error_message()) : OCLW_OK;
}

static oclw_status oclw__program_check_lists(oclw_runtime *rt, const oclw_program_desc *desc) {
    OCLW__TRY(oclw__check_list(rt, desc->sources, desc->source_count, "oclw_program_desc.sources",
                               "source_count"));
    OCLW__TRY(oclw__check_list(rt, desc->headers, desc->header_count, "oclw_program_desc.headers",
                               "header_count"));
    OCLW__TRY(oclw__check_list(rt, desc->include_dirs, desc->include_dir_count,
                               "oclw_program_desc.include_dirs", "include_dir_count"));
    return oclw__check_list(rt, desc->defines, desc->define_count, "oclw_program_desc.defines",
                            "define_count");
}

static const char *oclw__program_desc_problem(const oclw_program_desc *desc) {
    if (!desc || !desc->source_count) return "it has no source; set sources and source_count";
    for (size_t i = 0; i < desc->source_count; i++)
        if (!desc->sources[i].path && !desc->sources[i].text)
            return "a source has neither text nor a path";
    for (size_t i = 0; i < desc->header_count; i++)
        if (!desc->headers[i].path || !*desc->headers[i].path) return "a header has no path";
    for (size_t i = 0; i < desc->include_dir_count; i++)
        if (!desc->include_dirs[i]) return "an include folder is NULL";
    return NULL;
}

static oclw__bytes oclw__source_text(const oclw_source *source) {
    return oclw__bytes_of(source->text, source->text ? strlen(source->text) : 0);
}

/* A program's only source may be a binary: the one given, or a file that turns out to be one. */
static oclw_status oclw__program_take_source(oclw_program *program, const oclw_source *source,
                                             size_t index, oclw__bytes binary) {
    oclw_runtime *rt = program->rt;
    oclw__snapshot *snapshot = program->snapshot;
    oclw__file *file = &snapshot->sources[index];
    bool alone = snapshot->source_count == 1;
    file->shown =
        alone ? "<source>" : oclw__arena_print(&snapshot->arena, "<source %zu>", index + 1);
    OCLW__TRY(oclw__snapshot_take(rt, snapshot, file, source->path,
                                  binary.data ? binary : oclw__source_text(source)));
    if (!source->text && !binary.data && !file->text.size)
        return OCLW__FAIL(rt, OCLW_ERROR_FILE,
                          "cannot build %s: the file is empty; check that it was saved",
                          file->shown);
    if (alone && !source->text) snapshot->language = oclw__language_of(file->text);
    if (binary.data && snapshot->language == OCLW__OPENCL_C)
        return OCLW__FAIL(rt, OCLW_ERROR_BUILD,
                          "cannot load a program from %zu bytes: they are neither SPIR-V, nor a "
                          "driver's binary, nor what oclw_program_export writes; for OpenCL C, use "
                          "oclw_program_from_source",
                          binary.size);
    return snapshot->language == OCLW__OPENCL_C ? oclw__file_require_text(rt, file) : OCLW_OK;
}

static oclw_status oclw__program_take_header(oclw_program *program, const oclw_source *header,
                                             size_t index) {
    oclw__snapshot *snapshot = program->snapshot;
    oclw__file *file = &snapshot->headers[index];
    OCLW__TRY(
        oclw__snapshot_take(program->rt, snapshot, file, header->path, oclw__source_text(header)));
    file->path = oclw__path_tidy(&snapshot->arena, file->path);
    void *named = oclw__table_add(&snapshot->arena, &snapshot->given, file->path, file);
    if (named != file && !snapshot->arena.failed)
        return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID,
                          "cannot create %s: two of its headers are named %s; give it once",
                          program->name, file->path);
    return oclw__file_require_text(program->rt, file);
}

static oclw_status oclw__program_fill(oclw_program *program, const oclw_program_desc *desc,
                                      oclw__bytes binary) {
    oclw__snapshot *snapshot = program->snapshot;
    if (!desc->label && desc->source_count > 1)
        program->name = oclw__arena_print(&snapshot->arena, "%s and %zu more", program->name,
                                          desc->source_count - 1);
    snapshot->cwd = oclw__arena_cwd(&snapshot->arena);
    snapshot->sources = OCLW__ARENA_NEW(&snapshot->arena, oclw__file, desc->source_count);
    snapshot->headers = OCLW__ARENA_NEW(&snapshot->arena, oclw__file, desc->header_count);
    snapshot->source_count = desc->source_count;
    snapshot->header_count = desc->header_count;
    for (size_t i = 0; i < desc->source_count && !snapshot->arena.failed; i++)
        OCLW__TRY(oclw__program_take_source(program, &desc->sources[i], i, binary));
    for (size_t i = 0; i < desc->header_count && !snapshot->arena.failed; i++)
        OCLW__TRY(oclw__program_take_header(program, &desc->headers[i], i));
    if (snapshot->arena.failed) return oclw__fail_memory(program->rt, "a program's files");

    oclw__text_print(&program->recipe[OCLW__FLAGS], OCLW__OWN_FLAGS);
    for (size_t i = 0; i < desc->include_dir_count; i++)
        oclw__recipe_folder(program->recipe, desc->include_dirs[i]);
    for (size_t i = 0; i < desc->define_count; i++)
        OCLW__TRY(oclw__recipe_define(program, &desc->defines[i]));
    OCLW__TRY(oclw__recipe_finish(program, desc->options ? desc->options : ""));
    if (snapshot->language != OCLW__OPENCL_C && snapshot->language != OCLW__EXPORTED &&
        program->recipe[OCLW__MACROS].size)
        oclw__warn(program->rt, "the defines for %s have no effect: it is compiled already",
                   program->name);
    program->device = desc->device;
    return oclw__device_or_default(program->rt, &program->device);
}

static oclw_program *oclw__program_open(oclw_runtime *rt, const char *name) {
    oclw__snapshot *snapshot = OCLW__NEW(&rt->heap, oclw__snapshot, 1);
    if (!snapshot) return NULL;
    snapshot->arena = oclw__arena_new(&rt->heap);
    oclw__mutex_init(&snapshot->lock);
    oclw_program *program = oclw__program_new(rt, snapshot, name);
    if (!program) {
        oclw__snapshot_free(rt, snapshot);
        return NULL;
    }
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->programs, &program->link);
    oclw__unlock(&rt->lock);
    return program;
}

/* Reads a program's files, and does not build it. */
static oclw_program *oclw__program_read(oclw_runtime *rt, const oclw_program_desc *desc,
                                        oclw__bytes binary) {
    if (desc && oclw__program_check_lists(rt, desc)) return NULL;
    const char *problem = oclw__program_desc_problem(desc);
    if (problem) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot create a program: %s", problem);
        return NULL;
    }
    const char *name = desc->label ? desc->label : desc->sources[0].path;
    oclw_program *program = oclw__program_open(rt, name ? name : "<source>");
    if (!program)
        oclw__fail_memory(rt, "a program");
    else if (!oclw__program_fill(program, desc, binary))
        return program;
    else
        oclw__program_destroy(program);
    return NULL;
}

static oclw_program *oclw__program_make(oclw_runtime *rt, const oclw_program_desc *desc,
                                        oclw__bytes binary) {
    oclw_program *program = oclw__program_read(rt, desc, binary);
    if (!program) return NULL;
    const oclw__build *build = NULL;
    oclw_status status = desc->background ? oclw__background_start(program)
                                          : oclw__program_build(program, program->device, &build);
    if (status) oclw__program_destroy(program);
    return status ? NULL : program;
}

static oclw_program *oclw__program_make_one(oclw_runtime *rt, const char *path, const char *text,
                                            oclw__bytes binary, const char *options) {
    oclw_source source = {path, text};
    oclw_program_desc desc = OCLW__ZERO;
    desc.sources = &source;
    desc.source_count = 1;
    desc.options = options;
    return oclw__program_make(rt, &desc, binary);
}

OCLW_API oclw_program *oclw_program_create(oclw_runtime *rt, const oclw_program_desc *desc) {
    return OCLW__ENTER(rt) ? NULL : oclw__program_make(rt, desc, oclw__bytes_of(NULL, 0));
}

OCLW_API oclw_program *oclw_program_from_source(oclw_runtime *rt, const char *source,
                                                const char *options) {
    if (OCLW__ENTER(rt)) return NULL;
    return oclw__program_make_one(rt, NULL, source, oclw__bytes_of(NULL, 0), options);
}

OCLW_API oclw_program *oclw_program_from_file(oclw_runtime *rt, const char *path,
                                              const char *options) {
    if (OCLW__ENTER(rt)) return NULL;
    return oclw__program_make_one(rt, path, NULL, oclw__bytes_of(NULL, 0), options);
}

OCLW_API oclw_program *oclw_program_from_binary(oclw_runtime *rt, const void *data, size_t size,
                                                const char *options) {
    if (OCLW__ENTER(rt)) return NULL;
    oclw__bytes binary = data ? oclw__bytes_of(data, size) : oclw__string_bytes("");
    return oclw__program_make_one(rt, "<binary>", NULL, binary, options);
}

/* The runtime's first device that the program has been built for. */
static oclw_status oclw__program_find_device(oclw_program *program) {
    oclw_runtime *rt = program->rt;
    for (size_t i = 0; i < rt->device_count; i++) {
        bool suits = false;
        program->device = &rt->devices[i];
        cl_int error = oclw__foreign_suits(program->snapshot->adopted, program->device, &suits);
        if (error) return OCLW__FAIL_CL(program->device, error, "adopt a program");
        if (suits) return OCLW_OK;
    }
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "cannot adopt a program: it has not been built for a device of this runtime; "
                      "create it in oclw_device_cl_context, and build or link it first");
}

OCLW_API oclw_program *oclw_program_adopt(oclw_runtime *rt, cl_program handle) {
    if (oclw__enter_adoption(rt, handle, __func__)) return NULL;
    oclw_program *program = oclw__program_open(rt, "<adopted>");
    if (!program) {
        oclw__fail_memory(rt, "a program");
        return NULL;
    }
    program->snapshot->language = OCLW__PREBUILT;
    oclw__cl.RetainProgram(program->snapshot->adopted = handle);
    const oclw__build *build = NULL;
    if (!oclw__program_find_device(program) &&
        !oclw__program_build(program, program->device, &build))
        return program;
    oclw__program_destroy(program);
    return NULL;
}
