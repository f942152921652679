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
    oclw__bytes binary;
} oclw__entry;

static void oclw__entry_read(oclw__reader *in, oclw__arena *scratch, oclw__entry *entry,
                             oclw__arena *arena, oclw__build *build) {
    entry->path_count = oclw__get_count(in, 1);
    entry->paths = OCLW__ARENA_NEW(scratch, const char *, entry->path_count);
    if (!entry->paths) in->failed = true;
    for (size_t i = 0; i < entry->path_count && !in->failed; i++)
        entry->paths[i] = oclw__get_string(in, scratch);
    entry->inputs = oclw__get_digest(in);
    entry->credit = oclw__get_number(in, UINT64_MAX);
    entry->binary = oclw__get_build(in, arena, build);
}

/* Fills the outcome's build, but for its handle. */
static bool oclw__entry_load(oclw__job *job, oclw__entry *entry) {
    oclw__reader in = OCLW__ZERO;
    if (job->hidden_options || !oclw__cache_load(job->program->rt, &job->scratch, job->key, &in))
        return false;
    oclw__entry_read(&in, &job->scratch, entry, &job->outcome->arena, &job->outcome->build);
    if (in.failed) return false;
    oclw__file *file = NULL;
    for (size_t i = 0; i < entry->path_count; i++)
        if (oclw__job_search(job, entry->paths[i], &file)) return false;
    return oclw__digest_equal(entry->inputs, oclw__job_inputs(job));
}

static void oclw__entry_store(oclw__job *job, uint64_t credit) {
    oclw_runtime *rt = job->program->rt;
    const oclw__build *build = &job->outcome->build;
    oclw__bytes binary = OCLW__ZERO;
    if (!oclw__cache_ready(rt)) return;
    if (!credit && oclw__driver_binary(job->device, build->handle, &job->scratch, &binary)) return;
    size_t count = 0;
    for (const oclw__file *file = job->needed; file; file = file->next_needed)
        count += !file->given;
    oclw__text body = oclw__text_new(&rt->heap);
    oclw__put_number(&body, count);
    for (const oclw__file *file = job->needed; file; file = file->next_needed)
        if (!file->given) oclw__put_string(&body, file->path);
    oclw__put_digest(&body, oclw__job_inputs(job));
    oclw__put_number(&body, credit);
    oclw__put_build(&body, build, binary);
    oclw__cache_store(rt, job->key, &body);
    oclw__text_free(&body);
}

static uint64_t oclw__export_cost(const oclw__job *job, uint64_t build_time) {
    if (!job->device->quirks.slow_export) return 0;
    return build_time + job->outcome->build.kernel_count * OCLW__EXPORT_COST_PER_KERNEL;
}

/* Builds from the cache if it can, and keeps the cache up to date. */
static oclw_status oclw__entry_build(oclw__job *job, bool *hit) {
    oclw__build *build = &job->outcome->build;
    oclw__entry entry = OCLW__ZERO;
    *hit = oclw__entry_load(job, &entry);
    if (*hit && entry.binary.size) {
        *hit = !oclw__driver_load(job->device, entry.binary, build->flags, &build->handle);
        if (*hit) return job->order ? oclw__describe_tailored(job) : OCLW_OK;
        oclw__driver_release(&build->handle);
    }
    const char *log = build->log;
    job->unedited = *hit && !oclw__has_edits(build); /* It must compile to what the entry says. */
    uint64_t start = oclw__now();
    OCLW__TRY(oclw__compile(job, *hit));
    uint64_t spent = oclw__now() - start;
    if (!oclw__job_cacheable(job)) return OCLW_OK;
    if (*hit) build->log = log; /* The driver's own cache need not keep warnings. */
    oclw__entry_store(job, *hit ? entry.credit - OCLW__MIN(spent, entry.credit)
                                : oclw__export_cost(job, spent));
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
    oclw__reader in = OCLW__ZERO;
    oclw__arena scratch = oclw__arena_new(&program->rt->heap);
    bool found = oclw__note_key(program, device, topic, &key) &&
                 oclw__cache_load(program->rt, &scratch, key, &in);
    if (found) oclw__text_add(out, in.rest.data, in.rest.size);
    oclw__arena_free(&scratch);
    return found && !out->failed;
}

static void oclw__note_store(oclw_program *program, oclw_device *device, const char *topic,
                             const void *bytes, size_t size) {
    oclw__digest key;
    if (!oclw__note_key(program, device, topic, &key) || !oclw__cache_ready(program->rt)) return;
    oclw__text body = oclw__text_new(&program->rt->heap);
    oclw__text_add(&body, bytes, size);
    oclw__cache_store(program->rt, key, &body);
    oclw__text_free(&body);
}
