/* -- Builds and notes in the cache ----------------------------------------------------------------
 *
 * An entry is found by the job's key. It lists every path that #include looked at, and holds only
 * while each has what it had then, be that nothing. So a hit needs no scan. */

/* On PoCL an export compiles every kernel, at many times the cost of the build. There an entry
 * starts without a binary, and gets one once rebuilding has cost as much as the export would. */
#define OCLW__EXPORT_COST_PER_KERNEL ((uint64_t)50 * 1000000) /* nanoseconds */

typedef struct {
    const char **paths;
    size_t path_count;
    oclw__digest inputs;
    uint64_t credit; /* nanoseconds left to spend on rebuilds, if it has no binary */
    oclw__packed packed;
} oclw__entry;

static void oclw__codec_entry(oclw__codec *c, oclw__entry *entry) {
    entry->paths = (const char **)oclw__codec_array(c, entry->paths, &entry->path_count,
                                                    sizeof *entry->paths, 1);
    for (size_t i = 0; i < entry->path_count; i++)
        entry->paths[i] = oclw__codec_string(c, entry->paths[i]);
    entry->inputs.low = oclw__codec_number(c, entry->inputs.low, UINT64_MAX);
    entry->inputs.high = oclw__codec_number(c, entry->inputs.high, UINT64_MAX);
    entry->credit = oclw__codec_number(c, entry->credit, UINT64_MAX);
    oclw__codec_build(c, &entry->packed);
}

/* Whether there is an entry that still holds. */
static bool oclw__entry_load(oclw__job *job, oclw__entry *entry) {
    oclw__codec in = oclw__reader(&job->outcome->arena, oclw__bytes_of(NULL, 0), OCLW__FORMAT);
    if (job->hidden_options || !oclw__cache_load(job->rt, &job->scratch, job->key, &in.rest))
        return false;
    oclw__codec_entry(&in, entry);
    if (in.failed) return false;
    oclw__file *file = NULL;
    for (size_t i = 0; i < entry->path_count; i++)
        if (oclw__job_search(job, entry->paths[i], &file)) return false;
    oclw__digest inputs = oclw__job_inputs(job);
    return inputs.low == entry->inputs.low && inputs.high == entry->inputs.high;
}

/* With no credit, the entry gets the binary. */
static void oclw__entry_store(oclw__job *job, uint64_t credit) {
    const oclw__build *build = &job->outcome->build;
    oclw__entry entry = {NULL, 0, oclw__job_inputs(job), credit, {*build, OCLW__ZERO}};
    entry.paths = OCLW__ARENA_NEW(&job->scratch, const char *, job->needed_count);
    if (!entry.paths || !oclw__cache_ready(job->rt, &job->scratch)) return;
    for (const oclw__file *file = job->needed; file; file = file->next_needed)
        if (!file->given) entry.paths[entry.path_count++] = file->path;
    if (!credit &&
        oclw__driver_binary(job->device, build->handle, &job->scratch, &entry.packed.binary))
        return;
    oclw__codec file = oclw__writer(&job->scratch);
    oclw__codec_entry(&file, &entry);
    oclw__cache_store(job->rt, &job->scratch, job->key, &file.out);
}

/* Builds from the cache if it can, and keeps the cache up to date. */
static oclw_status oclw__entry_build(oclw__job *job, bool *hit) {
    oclw__build *build = &job->outcome->build;
    oclw__entry entry = OCLW__ZERO;
    *hit = oclw__entry_load(job, &entry);
    if (*hit && entry.packed.binary.size) {
        if (!oclw__job_unpack(job, &entry.packed)) return OCLW_OK;
        oclw__driver_release(&build->handle);
        *hit = false;
    }
    uint64_t start = oclw__now();
    OCLW__TRY(oclw__compile(job, *hit ? &entry.packed.build : NULL));
    uint64_t spent = oclw__now() - start, credit = 0;
    if (*hit)
        credit = entry.credit - OCLW__MIN(spent, entry.credit);
    else if (job->device->quirks.slow_export)
        credit = spent + build->kernel_count * OCLW__EXPORT_COST_PER_KERNEL;
    if (oclw__job_cacheable(job)) oclw__entry_store(job, credit);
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
