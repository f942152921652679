/* -- Writing an export: see import.c for what it holds ----------------------------------------- */

/* Does nothing if there is an error already. */
static void oclw__export_build(oclw_program *program, oclw_device *device, const oclw__build *build,
                               oclw__codec *out, cl_int *error) {
    oclw__packed packed = {*build, OCLW__ZERO};
    oclw__lock(&program->snapshot->lock); /* A driver may compile for this. */
    if (!*error) *error = oclw__driver_binary(device, build->handle, out->arena, &packed.binary);
    oclw__unlock(&program->snapshot->lock);
    if (!*error) oclw__codec_build(out, &packed);
}

/* Writes the usual build, and the other edited ones that were made so far. One with constants would
 * suit only this run. A program from an export passes on those that came with it. */
static void oclw__export_edited(oclw_program *program, oclw_device *device, oclw__codec *out,
                                cl_int *error) {
    const oclw__exported_device *loaded =
        oclw__export_choose(&program->snapshot->exported, device->info);
    if (loaded) {
        for (const oclw__exported_edit *edit = loaded->edited; edit; edit = edit->next) {
            oclw__packed packed = edit->packed;
            oclw__codec_string(out, edit->key);
            oclw__codec_build(out, &packed);
        }
        return;
    }
    const oclw__build *usual = &program->outcomes[device->index].build;
    if (oclw__has_edits(usual)) {
        oclw__codec_string(out, OCLW__USUAL_KEY);
        oclw__export_build(program, device, usual, out, error);
    }
    oclw__lock(&program->kernels_lock);
    oclw__tailoring *order = program->tailorings;
    oclw__unlock(&program->kernels_lock);
    for (; order; order = order->next) {
        if (order->outcome.device != device || !oclw__atomic_get(&order->outcome.built) ||
            order->edit.edits.constants)
            continue;
        oclw__codec_string(out, order->key);
        oclw__export_build(program, device, &order->outcome.build, out, error);
    }
}

static oclw_status oclw__export_write(oclw_program *program, const char *path,
                                      oclw__arena *scratch) {
    oclw_runtime *rt = program->rt;
    const char *options = program->snapshot->exported.options;
    if (program->snapshot->language == OCLW__OPENCL_C)
        options = oclw__recipe_hash(&program->recipe, scratch);
    oclw__codec file = oclw__writer(scratch);
    oclw__text_add(&file.out, OCLW__EXPORT_MARK, OCLW__MARK_SIZE);
    oclw__codec_number(&file, OCLW__FORMAT, OCLW__FORMAT);
    oclw__codec_string(&file, options ? options : OCLW__UNKNOWN_OPTIONS);
    for (oclw_device *device = rt->devices; device < rt->devices + rt->device_count; device++) {
        const oclw__build *build = NULL;
        OCLW__TRY(oclw__program_as_written(program, device, &build));
        cl_int error = CL_SUCCESS;
        oclw__codec edits = oclw__writer(scratch);
        oclw__codec_string(&file, device->info->name);
        oclw__codec_string(&file, device->info->driver_version);
        oclw__export_build(program, device, build, &file, &error);
        oclw__export_edited(program, device, &edits, &error);
        if (error) return OCLW__FAIL_CL(device, error, "get the binary of %s", program->name);
        oclw__codec_bytes(&file, oclw__bytes_of(edits.out.data, edits.out.size));
    }
    const oclw__digest zero = OCLW__ZERO;
    oclw__checksum_add(&file.out, zero);

    oclw__path_info info = OCLW__ZERO;
    int error = oclw__path_query(path, &info) ? 0 : oclw__file_check(&info);
    if (!error && file.out.size > OCLW__MAX_FILE) error = EFBIG;
    if (!error) error = oclw__file_replace(scratch, path, &file.out, false);
    if (!error) return OCLW_OK;
    if (error == ENOMEM) return oclw__fail_memory(rt, "an exported program");
    return OCLW__FAIL(rt, OCLW_ERROR_FILE, "cannot export %s to %s: %s; choose another path",
                      program->name, path, oclw__file_problem(error));
}
