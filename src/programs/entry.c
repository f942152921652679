/* -- Builds and notes in the cache ----------------------------------------------------------------
 *
 * An entry is found by the job's key. It lists every path that #include looked at, and holds only
 * while each has what it had then, be that nothing. So a hit needs a scan only if it must put
 * headers on a stage. */

/* On PoCL an export compiles every kernel, at many times the cost of the build. There an entry
 * starts without a binary, and gets one once rebuilding has cost as much as the export would. So a
 * file starts with its credit: the nanoseconds that are left to spend on rebuilds. */
#define OCLW__EXPORT_COST_PER_KERNEL ((uint64_t)50 * 1000000)

typedef struct {
    const char **paths;
    size_t path_count;
    oclw__digest inputs;
    oclw__packed packed;
    /* In place of a binary, what the driver compiled, unless that needs a stage; else "". */
    const char *source, *source_flags;
} oclw__entry;

static void oclw__codec_entry(oclw__codec *c, oclw__entry *entry) {
    entry->paths = (const char **)oclw__codec_array(c, entry->paths, &entry->path_count,
                                                    sizeof *entry->paths, 1);
    for (size_t i = 0; i < entry->path_count; i++)
        entry->paths[i] = oclw__codec_string(c, entry->paths[i]);
    entry->inputs.low = oclw__codec_number(c, entry->inputs.low, UINT64_MAX);
    entry->inputs.high = oclw__codec_number(c, entry->inputs.high, UINT64_MAX);
    oclw__codec_build(c, &entry->packed);
    entry->source = oclw__codec_string(c, entry->source);
    entry->source_flags = oclw__codec_string(c, entry->source_flags);
}

/* Whether the bytes are an entry that still holds. */
static bool oclw__entry_read(oclw__job *job, oclw__codec in, oclw__entry *entry) {
    oclw__codec_entry(&in, entry);
    if (in.failed) return false;
    oclw__file *file = NULL;
    for (size_t i = 0; i < entry->path_count; i++)
        if (oclw__job_search(job, entry->paths[i], &file)) return false;
    oclw__digest inputs = oclw__job_inputs(job);
    return inputs.low == entry->inputs.low && inputs.high == entry->inputs.high;
}

/* False if the driver gives no binary. */
static bool oclw__entry_write(oclw__job *job, oclw__codec *out, bool with_binary) {
    const oclw__build *build = &job->outcome->build;
    const oclw__stage *stage = &job->stage;
    oclw__entry entry = OCLW__ZERO;
    entry.paths = OCLW__ARENA_NEW(&job->scratch, const char *, job->needed_count);
    for (const oclw__file *file = job->needed; file && entry.paths; file = file->next_needed)
        if (!file->given) entry.paths[entry.path_count++] = file->path;
    entry.inputs = oclw__job_inputs(job);
    entry.packed.build = *build;
    if (with_binary) {
        if (oclw__driver_binary(job->device, build->handle, &job->scratch, &entry.packed.binary))
            return false;
    } else if (stage->head && !stage->folder) {
        entry.source = oclw__arena_print(&job->scratch, "%s%s%s", stage->head, stage->source.data,
                                         stage->tail ? stage->tail : "");
        entry.source_flags = stage->all_flags;
    }
    oclw__codec_entry(out, &entry);
    return true;
}

/* For a kernel with a required group size, an export counts as a second range. oclw does not know
 * whether a program of the same source is running, so where that aborts the cache does without. */
static bool oclw__export_may_abort(const oclw_device *device, const oclw__build *build) {
    for (size_t i = 0; device->quirks.ranges_clash && i < build->kernel_count; i++)
        if (build->kernels[i].reach & OCLW__REACH_GROUP) return true;
    return false;
}

/* Builds from the cache if it can, and keeps the cache up to date. */
static oclw_status oclw__entry_build(oclw__job *job, bool *hit) {
    oclw__build *build = &job->outcome->build;
    oclw__entry entry = OCLW__ZERO;
    oclw__codec in = oclw__reader(&job->outcome->arena, oclw__bytes_of(NULL, 0), OCLW__FORMAT);
    *hit = !job->hidden_options && oclw__cache_load(job->rt, &job->scratch, job->key, &in.rest);
    uint64_t credit = oclw__codec_number(&in, 0, UINT64_MAX), start = oclw__now();
    *hit = *hit && oclw__entry_read(job, in, &entry);
    if (*hit) oclw__job_describe(job, &entry.packed.build);

    /* An entry that the driver refuses is a miss, and is replaced. */
    if (*hit && entry.packed.binary.size) {
        *hit = !oclw__driver_load(job->device, entry.packed.binary, build->flags, &build->handle);
        if (*hit) return OCLW_OK;
    } else if (*hit && *entry.source) {
        *hit = !oclw__driver_compile(job->device, 1, &entry.source, entry.source_flags,
                                     &build->handle);
    }
    if (!*hit) oclw__driver_release(&build->handle);
    if (!build->handle) OCLW__TRY(oclw__compile(job, hit));
    if (!oclw__job_cacheable(job) || !oclw__cache_ready(job->rt, &job->scratch)) return OCLW_OK;

    uint64_t spent = oclw__now() - start;
    if (oclw__export_may_abort(job->device, build))
        credit = UINT64_MAX;
    else if (*hit)
        credit -= OCLW__MIN(spent, credit);
    else if (job->device->quirks.slow_export)
        credit = spent + build->kernel_count * OCLW__EXPORT_COST_PER_KERNEL;
    else
        credit = 0;
    oclw__codec out = oclw__writer(&job->scratch);
    oclw__codec_number(&out, credit, UINT64_MAX);
    if (*hit && credit) /* Nothing else has changed. */
        oclw__text_add(&out.out, in.rest.data, in.rest.size);
    else if (!oclw__entry_write(job, &out, !credit))
        return OCLW_OK;
    oclw__cache_store(job->rt, &job->scratch, job->key, &out.out);
    return OCLW_OK;
}

static bool oclw__note_key(oclw_program *program, oclw_device *device, const char *topic,
                           oclw__digest *key) {
    oclw__outcome *outcome = &program->outcomes[device->index];
    if (!oclw__atomic_get(&outcome->built)) return false;
    *key = outcome->inputs;
    oclw__digest_add_string(key, topic);
    return outcome->cacheable;
}

static bool oclw__note_load(oclw_program *program, oclw_device *device, const char *topic,
                            oclw__text *out) {
    oclw__digest key;
    oclw__bytes note = OCLW__ZERO;
    oclw__arena scratch = oclw__arena_new(&program->rt->heap);
    bool found = oclw__note_key(program, device, topic, &key) &&
                 oclw__cache_load(program->rt, &scratch, key, &note);
    if (found) oclw__text_add(out, note.data, note.size);
    oclw__arena_free(&scratch);
    return found && !out->failed;
}

static void oclw__note_store(oclw_program *program, oclw_device *device, const char *topic,
                             const void *bytes, size_t size) {
    oclw__digest key;
    oclw__arena scratch = oclw__arena_new(&program->rt->heap);
    oclw__text note = oclw__arena_text(&scratch);
    oclw__text_add(&note, bytes, size);
    if (oclw__note_key(program, device, topic, &key) && oclw__cache_ready(program->rt, &scratch))
        oclw__cache_store(program->rt, &scratch, key, &note);
    oclw__arena_free(&scratch);
}
