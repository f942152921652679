/* -- Exports: for each device, its name, its driver's version, its build and tailored builds --- */

static cl_int oclw__export_build(oclw_program *program, oclw_device *device,
                                 const oclw__build *build, oclw__arena *scratch, oclw__text *out) {
    oclw__bytes binary = OCLW__ZERO;
    oclw__lock(&program->snapshot->lock); /* A driver may compile for this. */
    cl_int error = oclw__driver_binary(device, build->handle, scratch, &binary);
    oclw__unlock(&program->snapshot->lock);
    if (!error) oclw__put_build(out, build, binary);
    return error;
}

/* Whether an order is of use to other runs. One with restrict or constants suits only this one. */
static bool oclw__is_exportable(const oclw__tailoring *order) {
    for (size_t i = 0; i < order->edit.param_count; i++)
        if (order->edit.edits.params[i].restricted || order->edit.edits.params[i].fixed)
            return false;
    return true;
}

/* Writes the tailored builds that were made so far, or those that the program was loaded with. */
static cl_int oclw__export_tailored(oclw_program *program, oclw_device *device,
                                    oclw__arena *scratch, oclw__text *out) {
    if (program->snapshot->language == OCLW__EXPORTED) {
        oclw__put_bytes(out, program->outcomes[device->index].tailored.rest);
        return CL_SUCCESS;
    }
    oclw__text part = oclw__text_new(scratch->heap);
    cl_int error = CL_SUCCESS;
    oclw__lock(&program->rt->builder->lock);
    oclw__tailoring *order = program->tailorings; /* The list grows only at its front. */
    oclw__unlock(&program->rt->builder->lock);
    for (; order && !error; order = order->next) {
        if (order->outcome.device != device || !oclw__atomic_get(&order->outcome.built) ||
            !oclw__is_exportable(order))
            continue;
        oclw__put_string(&part, order->key);
        error = oclw__export_build(program, device, &order->outcome.build, scratch, &part);
    }
    oclw__put_bytes(out, oclw__bytes_of(part.data, part.size));
    if (part.failed) out->failed = true;
    oclw__text_free(&part);
    return error;
}

static oclw_status oclw__export_device(oclw_program *program, oclw_device *device,
                                       oclw__arena *scratch, oclw__text *out) {
    const oclw__build *build = NULL;
    OCLW__TRY(oclw__program_build(program, device, &build));
    oclw__put_string(out, device->info->name);
    oclw__put_string(out, device->info->driver_version);
    cl_int error = oclw__export_build(program, device, build, scratch, out);
    if (!error) error = oclw__export_tailored(program, device, scratch, out);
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
