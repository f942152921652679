/* -- Exports: for each device, its name, its driver's version, the build as written, and others -
 */

static cl_int oclw__export_build(oclw_program *program, oclw_device *device,
                                 const oclw__build *build, oclw__arena *scratch, oclw__text *out) {
    oclw__bytes binary = OCLW__ZERO;
    oclw__lock(&program->snapshot->lock); /* A driver may compile for this. */
    cl_int error = oclw__driver_binary(device, build->handle, scratch, &binary);
    oclw__unlock(&program->snapshot->lock);
    if (!error) oclw__put_build(out, build, binary);
    return error;
}

/* Copies the other builds of an export, which may be of an earlier version. */
static void oclw__export_again(oclw__reader in, oclw__arena *scratch, oclw__text *out) {
    while (in.rest.size && !in.failed) {
        oclw__build build = OCLW__ZERO;
        const char *key = oclw__get_string(&in, scratch);
        oclw__bytes binary = oclw__get_build(&in, scratch, &build);
        if (in.failed) break;
        oclw__put_string(out, key);
        oclw__put_build(out, &build, binary);
    }
    if (scratch->failed) out->failed = true;
}

/* Writes the usual build, and the tailored ones that were made so far. One with constants would
 * suit only this run. */
static cl_int oclw__export_edited(oclw_program *program, oclw_device *device, oclw__arena *scratch,
                                  oclw__text *out) {
    const oclw__build *usual = &program->outcomes[device->index].build;
    cl_int error = CL_SUCCESS;
    if (oclw__has_edits(usual)) {
        oclw__put_string(out, OCLW__USUAL_KEY);
        error = oclw__export_build(program, device, usual, scratch, out);
    }
    oclw__lock(&program->kernels_lock);
    oclw__tailoring *order = program->tailorings;
    oclw__unlock(&program->kernels_lock);
    for (; order && !error; order = order->next) {
        if (order->outcome.device != device || !oclw__atomic_get(&order->outcome.built) ||
            order->edit.edits.constants)
            continue;
        oclw__put_string(out, order->key);
        error = oclw__export_build(program, device, &order->outcome.build, scratch, out);
    }
    return error;
}

static oclw_status oclw__export_device(oclw_program *program, oclw_device *device,
                                       oclw__arena *scratch, oclw__text *out) {
    const oclw__build *build = NULL;
    OCLW__TRY(oclw__program_as_written(program, device, &build));
    oclw__put_string(out, device->info->name);
    oclw__put_string(out, device->info->driver_version);
    cl_int error = oclw__export_build(program, device, build, scratch, out);
    oclw__text others = oclw__text_new(scratch->heap);
    if (program->snapshot->language == OCLW__EXPORTED)
        oclw__export_again(program->outcomes[device->index].tailored, scratch, &others);
    else if (!error)
        error = oclw__export_edited(program, device, scratch, &others);
    oclw__put_bytes(out, oclw__bytes_of(others.data, others.size));
    if (others.failed) out->failed = true;
    oclw__text_free(&others);
    return error ? OCLW__FAIL_CL(device, error, "get the binary of %s", program->name) : OCLW_OK;
}

/* Writes "?" if it is not known what the program was compiled with. */
static oclw_status oclw__export_options(oclw_program *program, oclw__text *out) {
    const oclw__build *build = NULL;
    OCLW__TRY(oclw__program_build(program, program->device, &build));
    oclw__text hashes = oclw__text_new(&program->rt->heap);
    oclw__bytes options = program->outcomes[program->device->index].options;
    if (program->snapshot->language == OCLW__OPENCL_C) {
        oclw__recipe_hash(program->recipe, &hashes);
        options = oclw__bytes_of(oclw__text_string(&hashes), hashes.size);
    }
    oclw__put_bytes(out, options.data ? options : oclw__string_bytes("?"));
    if (hashes.failed) out->failed = true;
    oclw__text_free(&hashes);
    return OCLW_OK;
}

static oclw_status oclw__export(oclw_program *program, const char *path, oclw__arena *scratch,
                                oclw__text *out) {
    oclw_runtime *rt = program->rt;
    oclw__put_start(out, oclw__export_file);
    OCLW__TRY(oclw__export_options(program, out));
    for (size_t i = 0; i < rt->device_count; i++)
        OCLW__TRY(oclw__export_device(program, &rt->devices[i], scratch, out));
    oclw__put_end(out);
    oclw__path_info info = OCLW__ZERO;
    int error = oclw__path_query(path, &info) ? 0 : oclw__file_check(&info);
    if (!error)
        error = out->size > OCLW__MAX_FILE ? EFBIG : oclw__file_replace(scratch, path, out, false);
    if (!error) return OCLW_OK;
    if (error == ENOMEM) return oclw__fail_memory(rt, "an exported program");
    return OCLW__FAIL(rt, OCLW_ERROR_FILE, "cannot export %s to %s: %s; choose another path",
                      program->name, path, oclw__file_problem(error));
}

OCLW_API oclw_status oclw_program_export(oclw_program *program, const char *path) {
    OCLW__TRY(OCLW__ENTER_PROGRAM(program));
    if (!path)
        return OCLW__FAIL(program->rt, OCLW_ERROR_INVALID,
                          "cannot export %s: the path is NULL; name a file", program->name);
    oclw__arena scratch = oclw__arena_new(&program->rt->heap);
    oclw__text out = oclw__text_new(&program->rt->heap);
    oclw_status status = oclw__export(program, path, &scratch, &out);
    oclw__text_free(&out);
    oclw__arena_free(&scratch);
    return status;
}
