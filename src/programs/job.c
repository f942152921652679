/* -- Planning a build: which files it needs, and the digests that name it ---------------------- */

/* What became of a program, or of a tailored build of it, on one device. */
typedef struct oclw__outcome {
    oclw_program *program;
    oclw_device *device;
    const oclw__tailoring *order; /* NULL for a build of the whole program */
    bool usual;                   /* its kernels are to get their usual forms */

    oclw__atomic built; /* from then on nothing changes, and reading needs no lock */
    oclw__build build;
    oclw__arena arena; /* holds what the build points to */
    char *failure;     /* the message, if trying again would not help */
    bool cacheable;
    oclw__digest inputs;   /* of all that went into it */
    oclw__bytes options;   /* of an export: what oclw__recipe_hash gave for it */
    oclw__reader tailored; /* of an export: the part that holds its tailored builds */
} oclw__outcome;

struct oclw__tailoring {
    oclw__tailoring *next;
    const oclw__signature *kernel; /* in the usual build */
    oclw__scan_edit edit;
    const char *key; /* the kernel and the edits, as text */
    oclw__outcome outcome;
};

static void oclw__outcome_init(oclw__outcome *outcome, oclw_program *program, oclw_device *device) {
    outcome->program = program;
    outcome->device = device;
    outcome->arena = oclw__arena_new(&program->rt->heap);
}

typedef struct oclw__include {
    struct oclw__include *next;
    const oclw__file *to; /* NULL if it was not found */
    size_t start, end;    /* of its name in the text, with the quotes or angle brackets */
} oclw__include;

/* A build in progress. It holds the snapshot's lock. */
typedef struct {
    oclw_program *program;
    oclw__snapshot *snapshot;
    oclw_device *device;
    const oclw__tailoring *order; /* NULL for a build of the whole program */
    oclw__outcome *outcome;
    oclw__arena scratch;
    oclw__digest key; /* of all but the files on disk that #include finds */

    oclw__file prelude;
    oclw__file *needed, **needed_end; /* every path that was looked at, and the headers in use */
    oclw__scan scan;
    bool cautious;       /* a trusting scan would not hold */
    bool hidden_files;   /* options may bring files, or folders to search */
    bool asks_later;     /* the first build is not to ask about types */
    bool unedited;       /* the usual forms have failed to compile */
    bool hidden_options; /* the environment adds options that oclw cannot see */
    bool live;           /* the driver must find files by itself, so nothing is known about them */
} oclw__job;

static void oclw__job_forget_files(oclw__job *job) {
    job->snapshot->round++;
    job->needed = NULL;
    job->prelude.includes = NULL;
    job->needed_end = &job->needed;
    for (size_t i = 0; i < job->snapshot->source_count; i++)
        job->snapshot->sources[i].includes = NULL;
}

static void oclw__job_need(oclw__job *job, oclw__file *file) {
    if (file->round == job->snapshot->round) return;
    file->round = job->snapshot->round;
    file->next_needed = NULL;
    file->includes = NULL;
    *job->needed_end = file;
    job->needed_end = &file->next_needed;
}

static int oclw__job_search(oclw__job *job, const char *path, oclw__file **file) {
    int error = oclw__snapshot_search(job->snapshot, &job->scratch, path, file);
    if (error) return error;
    if ((*file)->original) oclw__job_need(job, (*file)->original);
    oclw__job_need(job, *file);
    return 0;
}

static void oclw__digest_add_files(oclw__digest *digest, const oclw__file *files, size_t count) {
    oclw__digest_add(digest, &count, sizeof count);
    for (size_t i = 0; i < count; i++)
        oclw__digest_add(digest, &files[i].digest, sizeof files[i].digest);
}

/* Such as -isystem, -iquote, -Wp,-I and @file. */
static bool oclw__may_bring_files(const char *options) {
    return strstr(options, "-i") || strstr(options, "-I") || strchr(options, '@');
}

/* The variables with which the driver builds differently. Some add options that oclw cannot see. */
static void oclw__job_read_environment(oclw__job *job) {
    const oclw__quirks *quirks = &job->device->quirks;
    const char *lists[] = {quirks->build_variables, quirks->option_variables};
    oclw__bytes name;
    for (size_t i = 0; i < OCLW__COUNT(lists); i++)
        for (const char *at = lists[i]; at && oclw__phrase_next(&at, " ", &name);) {
            const char *value = oclw__arena_env(
                &job->scratch, oclw__arena_print(&job->scratch, "%.*s", (int)name.size, name.data));
            oclw__digest_add_string(&job->key, value);
            if (!*value || lists[i] != quirks->option_variables) continue;
            job->hidden_options = true;
            job->hidden_files |= oclw__may_bring_files(value);
        }
}

/* Equal devices share what their driver compiles. Where that is unsafe, each after the first builds
 * with its own number, and so gets its own copy. Returns that number, or 0. */
static size_t oclw__copy_number(const oclw_device *device) {
    size_t number = 0;
    for (size_t i = 0; device->quirks.ranges_clash && i < device->index; i++)
        number += !strcmp(device->rt->devices[i].info->name, device->info->name);
    return number;
}

/* How a device runs a range that its groups do not divide: padded under a guard, or else as a body
 * and edges. A guard slows a CPU's vector code, but less than a compile for each edge would. */
static bool oclw__pads_odd_ranges(const oclw_device *device) {
    if (device->info->type != OCLW_DEVICE_CPU) return true;
    return device->quirks.compiles_per_shape && !device->quirks.drops_guards;
}

static void oclw__job_make_key(oclw__job *job) {
    const oclw_device_info *info = job->device->info;
    const char *const identity[] = {
        OCLW_VERSION_STRING, info->platform->name, info->platform->version_text, info->name,
        info->vendor,        info->version_text,   info->driver_version,         info->extensions};
    oclw__digest *key = &job->key;
    for (size_t i = 0; i < OCLW__COUNT(identity); i++) oclw__digest_add_string(key, identity[i]);
    size_t copy = oclw__copy_number(job->device);
    oclw__digest_add(key, &copy, sizeof copy);
    oclw__digest_add(key, &info->type, sizeof info->type);
    oclw__job_read_environment(job);
    for (size_t i = 0; i < OCLW__RECIPE_PARTS; i++)
        oclw__digest_add(key, job->program->recipe[i].data, job->program->recipe[i].size);
    oclw__digest_add_files(key, job->snapshot->sources, job->snapshot->source_count);
    oclw__digest_add_files(key, job->snapshot->headers, job->snapshot->header_count);
    if (job->order) oclw__digest_add_string(key, job->order->key);
    if (job->outcome->usual) oclw__digest_add_string(key, "usual");
}

/* Of the key, and of what was at each path. */
static oclw__digest oclw__job_inputs(const oclw__job *job) {
    oclw__digest inputs = job->key;
    for (const oclw__file *file = job->needed; file; file = file->next_needed)
        if (!file->given) oclw__digest_add_files(&inputs, file, 1);
    return inputs;
}

static void oclw__job_start(oclw__job *job, oclw__outcome *outcome) {
    oclw_program *program = outcome->program;
    memset(job, 0, sizeof *job);
    job->program = program;
    job->snapshot = program->snapshot;
    job->device = outcome->device;
    job->order = outcome->order;
    job->outcome = outcome;
    job->scratch = oclw__arena_new(&program->rt->heap);
    size_t macros = job->device->quirks.strips_single_quotes ? OCLW__STRIPPED_MACROS : OCLW__MACROS;
    const char *prelude =
        oclw__arena_print(&job->scratch, "%s%s", oclw__text_string(&program->recipe[macros]),
                          oclw__text_string(&program->recipe[OCLW__INCLUDES]));
    job->prelude.shown = "<options>";
    job->prelude.text = oclw__string_bytes(prelude);
    oclw__job_forget_files(job);
    oclw__job_make_key(job);
}

static void oclw__job_end(oclw__job *job) {
    oclw__scan_free(&job->scan);
    oclw__arena_free(&job->scratch);
}

static oclw_status oclw__job_fail_memory(const oclw__job *job) {
    return oclw__fail_memory(job->program->rt, "what it takes to build a program");
}

static oclw__file *oclw__job_find_given(oclw__job *job, const char *path) {
    oclw__table *given = job->snapshot->given;
    if (!given) return NULL;
    return (oclw__file *)oclw__table_find(given, oclw__path_tidy(&job->scratch, path));
}

/* Does nothing once an earlier place has had the file. */
static oclw_status oclw__job_find_on_disk(oclw__job *job, const char *path, oclw__file **found) {
    if (*found) return OCLW_OK;
    oclw__file *file = NULL;
    int error = oclw__job_search(job, path, &file);
    if (error) return oclw__fail_read(job->program->rt, path, error);
    *found = file->original;
    return *found ? oclw__file_require_text(job->program->rt, *found) : OCLW_OK;
}

/* The working directory comes last, wherever a driver would put it. */
static oclw_status oclw__job_find(oclw__job *job, const oclw__file *from, const char *name,
                                  bool angled, oclw__file **found) {
    oclw__arena *scratch = &job->scratch;
    const char *sibling = NULL;
    if (from->path && !angled)
        sibling = oclw__path_join(scratch, oclw__path_folder(scratch, from->path), name);
    *found = sibling ? oclw__job_find_given(job, sibling) : NULL;
    if (!*found) *found = oclw__job_find_given(job, name);
    if (sibling) OCLW__TRY(oclw__job_find_on_disk(job, sibling, found));
    OCLW__EACH_FOLDER (folder, job->program->recipe) {
        OCLW__TRY(oclw__job_find_on_disk(job, oclw__path_join(scratch, folder, name), found));
    }
    return oclw__job_find_on_disk(job, name, found);
}

/* Notes an include, for staging to point it at the file that was found. */
static oclw_status oclw__job_add_include(oclw__job *job, const oclw__scan_include *written,
                                         const oclw__file *to) {
    oclw__file *from = (oclw__file *)written->from;
    oclw__include *include = OCLW__ARENA_NEW(&job->scratch, oclw__include, 1);
    if (!include || job->scratch.failed) return oclw__job_fail_memory(job);
    include->to = to;
    include->start = written->start;
    include->end = written->end;
    *(from->includes ? &from->last_include->next : &from->includes) = include;
    from->last_include = include;
    return OCLW_OK;
}

static oclw__scan_file oclw__file_to_scan(oclw__file *file) {
    oclw__scan_file scanned = {file, file->text.data, file->text.size};
    return scanned;
}

typedef struct {
    oclw__job *job;
    oclw_status reported;
} oclw__lookup_state;

static oclw_status oclw__job_lookup(void *user, const oclw__scan_include *include,
                                    oclw__scan_file *found) {
    oclw__lookup_state *state = (oclw__lookup_state *)user;
    oclw__job *job = state->job;
    const oclw__file *from = (const oclw__file *)include->from;
    oclw__file *file = NULL;
    state->reported = oclw__job_find(job, from, include->name, include->angled, &file);
    if (!state->reported) state->reported = oclw__job_add_include(job, include, file);
    if (state->reported) return state->reported;
    if (!file) return OCLW_ERROR_NOT_FOUND;
    oclw__job_need(job, file);
    *found = oclw__file_to_scan(file);
    return OCLW_OK;
}

static oclw_status oclw__job_scan(oclw__job *job, const oclw__scan_file *sources, size_t count) {
    oclw_runtime *rt = job->program->rt;
    const char *written = job->program->recipe[OCLW__FLAGS].data;
    oclw__options flags = OCLW__ZERO;
    oclw__lookup_state state = {job, OCLW_OK};
    oclw__scan_desc desc = OCLW__ZERO;
    desc.sources = sources;
    desc.source_count = count;
    desc.hidden_input = job->hidden_options;
    desc.lookup = oclw__job_lookup;
    desc.user = &state;
    desc.edit = job->order ? &job->order->edit : NULL;
    desc.usual = job->outcome->usual && !job->unedited && !job->live && !job->hidden_options;
    desc.guards = oclw__pads_odd_ranges(job->device);
    desc.cpu = job->device->info->type == OCLW_DEVICE_CPU;
    desc.trusting = !job->cautious;
    desc.has_variables = strstr(written, "-cl-std=CL2") || strstr(written, "-cl-std=CL3");
    oclw_status status = oclw__options_split(&rt->heap, written, false, &flags);
    for (size_t i = 0; i < flags.count; i++) {
        if (oclw__option_is_inert(&flags.items[i])) continue;
        desc.hidden_input = true;
        job->hidden_files |= oclw__may_bring_files(flags.items[i].value);
    }
    if (!status) status = oclw__scan_run(&rt->heap, &desc, &job->scan);
    oclw__options_free(&rt->heap, &flags);
    if (!status || state.reported) return status;
    if (status != OCLW_ERROR_LIMIT) return oclw__job_fail_memory(job);
    return OCLW__FAIL(rt, OCLW_ERROR_LIMIT,
                      "cannot build %s: its includes nest more than %d deep, or its files have "
                      "more than %zu MiB together; split the program",
                      job->program->name, OCLW__MAX_INCLUDE_DEPTH, OCLW__MAX_SCANNED / OCLW__MIB);
}

/* Scans the sources, and with that reads every file that they may include. */
static oclw_status oclw__job_plan(oclw__job *job) {
    oclw__snapshot *snapshot = job->snapshot;
    oclw__scan_free(&job->scan);
    oclw__job_forget_files(job);
    if (snapshot->language != OCLW__OPENCL_C) return OCLW_OK;
    size_t count = snapshot->source_count + 1;
    oclw__scan_file *sources = OCLW__ARENA_NEW(&job->scratch, oclw__scan_file, count);
    if (!sources || job->scratch.failed) return oclw__job_fail_memory(job);
    for (size_t i = 0; i < count; i++)
        sources[i] = oclw__file_to_scan(i ? &snapshot->sources[i - 1] : &job->prelude);
    OCLW__TRY(oclw__job_scan(job, sources, count));
    if (job->scan.doubtful) {
        job->cautious = true;
        return oclw__job_plan(job);
    }
    job->live |= job->scan.opaque;
    return OCLW_OK;
}

static bool oclw__job_cacheable(const oclw__job *job) {
    return !job->live && !job->hidden_options && !job->scan.uncacheable && !job->snapshot->adopted;
}
