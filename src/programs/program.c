/* -- Making and ending programs ---------------------------------------------------------------- */

/* All that a program and its variants point to lives in the arena of their snapshot, and so do the
 * variants. If this fails, for lack of memory, there is nothing to release. */
static bool oclw__program_init(oclw_program *program, oclw_runtime *rt, oclw__snapshot *snapshot) {
    program->outcomes = OCLW__ARENA_NEW(&snapshot->arena, oclw__outcome, 2 * rt->device_count);
    if (!program->outcomes) return false;
    program->rt = rt;
    program->snapshot = snapshot;
    oclw__mutex_init(&program->kernels_lock);
    for (size_t i = 0; i < 2 * rt->device_count; i++) {
        oclw__outcome_init(&program->outcomes[i], program, &rt->devices[i % rt->device_count]);
        program->outcomes[i].usual = rt->adapts && i < rt->device_count;
    }
    return true;
}

static void oclw__program_release(oclw_program *program) {
    for (oclw__tailoring *order = program->tailorings, *next; order; order = next) {
        next = order->next;
        oclw__outcome_clear(&order->outcome);
        oclw__free(&program->rt->heap, order);
    }
    for (size_t i = 0; i < 2 * program->rt->device_count; i++)
        oclw__outcome_clear(&program->outcomes[i]);
    oclw__mutex_destroy(&program->kernels_lock);
}

/* A program with no files and no options, in one allocation with its snapshot. */
static oclw_program *oclw__program_new(oclw_runtime *rt) {
    struct both {
        oclw_program program;
        oclw__snapshot snapshot;
    } *made = OCLW__NEW(&rt->heap, struct both, 1);
    if (made) made->snapshot.arena = oclw__arena_new(&rt->heap);
    if (!made || !oclw__program_init(&made->program, rt, &made->snapshot)) {
        oclw__free(&rt->heap, made);
        oclw__fail_memory(rt, "a program");
        return NULL;
    }
    const oclw__recipe plain = {"", "", "", OCLW__OWN_FLAGS, NULL, 0, false, false};
    made->program.recipe = plain;
    oclw__mutex_init(&made->snapshot.lock);
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->programs, &made->program.link);
    oclw__unlock(&rt->lock);
    return &made->program;
}

/* Frees its variants too. The kernels of all of them must be gone. */
static void oclw__program_destroy(oclw_program *program) {
    oclw_runtime *rt = program->rt;
    if (program->has_thread) oclw__thread_join(&program->thread);
    oclw__lock(&rt->lock);
    oclw__list_remove(&rt->programs, &program->link);
    oclw__unlock(&rt->lock);
    OCLW__EACH (oclw_program, variant, program->variants) oclw__program_release(variant);
    oclw__program_release(program);
    oclw__driver_release(&program->snapshot->adopted);
    oclw__mutex_destroy(&program->snapshot->lock);
    oclw__arena_free(&program->snapshot->arena);
    program->freed = true;
    oclw__handle_free(rt, &program->link);
}

/* Under the snapshot's lock, so it reports nothing. */
static oclw_status oclw__variant_add(oclw_program *program, const char *options,
                                     oclw_program **added) {
    oclw__arena *arena = &program->snapshot->arena;
    oclw__recipe recipe = program->recipe;
    arena->failed = false; /* An earlier failure has been reported. */
    OCLW__TRY(oclw__recipe_add(&recipe, arena, options));
    const char *copy = oclw__arena_copy(arena, options, strlen(options));
    oclw_program *variant = OCLW__ARENA_NEW(arena, oclw_program, 1);
    if (!copy || !variant || !oclw__program_init(variant, program->rt, program->snapshot))
        return OCLW_ERROR_HOST_MEMORY;
    variant->name = program->name;
    variant->device = program->device;
    variant->recipe = recipe;
    variant->variant = copy;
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
    oclw__lock(&program->snapshot->lock);
    OCLW__EACH (oclw_program, known, program->variants)
        if (!strcmp(known->variant, options)) *variant = known;
    oclw_status status = *variant ? OCLW_OK : oclw__variant_add(program, options, variant);
    oclw__unlock(&program->snapshot->lock);
    return status ? oclw__fail_options(program, status, options) : OCLW_OK;
}

static oclw_status oclw__program_check(oclw_runtime *rt, const oclw_program_desc *desc) {
    OCLW__TRY(oclw__check_list(rt, desc->sources, desc->source_count, "oclw_program_desc.sources",
                               "source_count"));
    OCLW__TRY(oclw__check_list(rt, desc->headers, desc->header_count, "oclw_program_desc.headers",
                               "header_count"));
    OCLW__TRY(oclw__check_list(rt, desc->include_dirs, desc->include_dir_count,
                               "oclw_program_desc.include_dirs", "include_dir_count"));
    OCLW__TRY(oclw__check_list(rt, desc->defines, desc->define_count, "oclw_program_desc.defines",
                               "define_count"));
    const char *fault =
        desc->source_count ? NULL : "it has no source; set sources and source_count";
    for (size_t i = 0; i < desc->source_count && !fault; i++)
        if (!desc->sources[i].path && !desc->sources[i].text)
            fault = "a source has neither text nor a path";
    for (size_t i = 0; i < desc->header_count && !fault; i++)
        if (!desc->headers[i].path || !*desc->headers[i].path) fault = "a header has no path";
    for (size_t i = 0; i < desc->include_dir_count && !fault; i++)
        if (!desc->include_dirs[i]) fault = "an include folder is NULL";
    if (!fault) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot create a program: %s", fault);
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
    OCLW__TRY(oclw__snapshot_take(rt, snapshot, file, source, binary));
    if (alone && !source->text) snapshot->language = oclw__language_of(file->text);
    if (snapshot->language != OCLW__OPENCL_C) return OCLW_OK;
    if (binary.data)
        return OCLW__FAIL(rt, OCLW_ERROR_BUILD,
                          "cannot load a program from %zu bytes: they are neither SPIR-V, nor a "
                          "driver's binary, nor what oclw_program_export writes; for OpenCL C, use "
                          "oclw_program_from_source",
                          binary.size);
    if (!source->text && !file->text.size)
        return OCLW__FAIL(rt, OCLW_ERROR_FILE,
                          "cannot build %s: the file is empty; check that it was saved",
                          file->shown);
    return oclw__file_require_text(rt, file);
}

/* Reads a program's files and options, and does not build it. */
static oclw_status oclw__program_read(oclw_program *program, const oclw_program_desc *desc,
                                      oclw__bytes binary) {
    oclw_runtime *rt = program->rt;
    oclw__snapshot *snapshot = program->snapshot;
    oclw__arena *arena = &snapshot->arena;
    const char *name = desc->label ? desc->label : desc->sources[0].path;
    program->name = oclw__arena_print(arena, "%s", name ? name : "<source>");
    if (!desc->label && desc->source_count > 1)
        program->name =
            oclw__arena_print(arena, "%s and %zu more", program->name, desc->source_count - 1);
    snapshot->cwd = oclw__arena_cwd(arena);
    snapshot->sources = OCLW__ARENA_NEW(arena, oclw__file, desc->source_count);
    snapshot->headers = OCLW__ARENA_NEW(arena, oclw__file, desc->header_count);
    snapshot->source_count = desc->source_count;
    snapshot->header_count = desc->header_count;
    for (size_t i = 0; i < desc->source_count && !arena->failed; i++)
        OCLW__TRY(oclw__program_take_source(program, &desc->sources[i], i, binary));
    for (size_t i = 0; i < desc->header_count && !arena->failed; i++) {
        oclw__file *file = &snapshot->headers[i];
        OCLW__TRY(oclw__snapshot_take(rt, snapshot, file, &desc->headers[i], binary));
        OCLW__TRY(oclw__file_require_text(rt, file));
        file->path = oclw__path_tidy(arena, file->path);
        if (oclw__table_add(arena, &snapshot->given, file->path, file) != file && !arena->failed)
            return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                              "cannot create %s: two of its headers are named %s; give it once",
                              program->name, file->path);
    }
    if (arena->failed) return oclw__fail_memory(rt, "a program's files");
    OCLW__TRY(oclw__recipe_make(program, desc));

    if (snapshot->language == OCLW__EXPORTED) {
        oclw__export *exported = &snapshot->exported;
        exported->problem = oclw__export_read(exported, arena, snapshot->sources[0].text);
        if (!exported->problem && !oclw__recipe_within(&program->recipe, arena, exported->options))
            exported->problem = "it was built without some of the defines or options that you "
                                "give, and they cannot take effect now";
        if (arena->failed) return oclw__fail_memory(rt, "an exported program");
    } else if (snapshot->language != OCLW__OPENCL_C && *program->recipe.macros) {
        oclw__warn(rt, "the defines for %s have no effect: it is compiled already", program->name);
    }
    program->device = desc->device;
    return oclw__device_or_default(rt, &program->device);
}

/* `binary` stands in for the text of the only source, unless its data is NULL. */
static oclw_program *oclw__program_make(oclw_runtime *rt, const oclw_program_desc *desc,
                                        oclw__bytes binary) {
    oclw_program *program = oclw__program_check(rt, desc) ? NULL : oclw__program_new(rt);
    if (!program) return NULL;
    const oclw__build *build = NULL;
    oclw_status status = oclw__program_read(program, desc, binary);
    if (!status)
        status = desc->background ? oclw__background_start(program)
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
    const oclw_program_desc empty = OCLW__ZERO;
    if (OCLW__ENTER(rt)) return NULL;
    return oclw__program_make(rt, desc ? desc : &empty, oclw__bytes_of(NULL, 0));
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

/* Starts on the runtime's first device that the program has been built for. */
static oclw_status oclw__program_adopt(oclw_program *program, cl_program handle) {
    oclw_runtime *rt = program->rt;
    program->name = "<adopted>";
    program->snapshot->language = OCLW__PREBUILT;
    oclw__cl.RetainProgram(program->snapshot->adopted = handle);
    for (size_t i = 0; i < rt->device_count; i++) {
        bool suits = false;
        const oclw__build *build = NULL;
        program->device = &rt->devices[i];
        OCLW__TRY(oclw__adopted_suits(handle, program->device, &suits));
        if (suits) return oclw__program_build(program, program->device, &build);
    }
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "cannot adopt a program: it has not been built for a device of this runtime; "
                      "create it in oclw_device_cl_context, and build or link it first");
}

OCLW_API oclw_program *oclw_program_adopt(oclw_runtime *rt, cl_program handle) {
    oclw_program *program =
        oclw__enter_adoption(rt, handle, __func__) ? NULL : oclw__program_new(rt);
    if (!program || !oclw__program_adopt(program, handle)) return program;
    oclw__program_destroy(program);
    return NULL;
}
