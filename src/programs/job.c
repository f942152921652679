/* -- Planning a build: which files it needs, and the digests that name it ---------------------- */

/* What became of a program, or of an edited build of it, on one device. */
typedef struct oclw__outcome {
    oclw_program *program;
    oclw_device *device;
    const oclw__tailoring *order; /* NULL for a build of the whole program */
    bool usual;                   /* its kernels are to get their usual forms */

    oclw__atomic built; /* from then on nothing changes, and reading needs no lock */
    oclw__build build;
    oclw__arena arena; /* holds what the build points to, and the failure */
    char *failure;     /* the message, if trying again would not help */
    bool cacheable;
    oclw__digest inputs; /* of all that went into it */
} oclw__outcome;

struct oclw__tailoring {
    oclw__tailoring *next;
    oclw__signature kernel; /* with its edits; it is the only one of the outcome's build */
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
    const oclw__file *from, *to; /* `to` is NULL if it was not found */
    size_t start, end;           /* of its name in the text, with the quotes or angle brackets */
} oclw__include;

/* What the driver is given to compile: see stage.c. */
typedef struct {
    const char *folder;          /* NULL until there is one */
    struct oclw__litter *litter; /* newest first */
    struct oclw__alias *aliases;
    oclw__text source, flags;
    const char *head, *tail, *all_flags; /* that went with these in the build that the user gets */
    const char *warnings;                /* if a build had to be mended: the log of its first try */
} oclw__stage;

/* A build in progress. It holds the snapshot's lock. */
typedef struct {
    oclw_runtime *rt;
    oclw_program *program;
    oclw__snapshot *snapshot;
    oclw_device *device;
    const oclw__tailoring *order; /* NULL for a build of the whole program */
    oclw__outcome *outcome;
    oclw__arena scratch;
    oclw__digest key; /* of all but the files on disk that #include finds */

    oclw__file prelude;               /* the recipe's lines of source */
    oclw__file *needed, **needed_end; /* every path that was looked at, and the headers in use */
    size_t needed_count;
    oclw__include *includes, **includes_end; /* in the order of each file's text */
    bool lookup_failed;                      /* and has reported that */
    oclw__scan scan;
    oclw__stage stage;
    struct oclw__question *asked; /* about types, by the first build: see probe.c */
    size_t asked_count;

    bool cautious;       /* a trusting scan would not hold */
    bool hidden_files;   /* options may bring files, or folders to search */
    bool asks_later;     /* the first build is not to ask about types */
    bool unedited;       /* no kernel is to get its usual form after all */
    bool hidden_options; /* the environment adds options that oclw cannot see */
    bool live;           /* the driver must find files by itself, so nothing is known about them */
} oclw__job;

static void oclw__job_forget_files(oclw__job *job) {
    for (; job->needed; job->needed = job->needed->next_needed) job->needed->needed = false;
    job->needed_end = &job->needed;
    job->needed_count = 0;
    job->includes = NULL;
    job->includes_end = &job->includes;
}

static void oclw__job_need(oclw__job *job, oclw__file *file) {
    if (file->needed) return;
    file->needed = true;
    file->next_needed = NULL;
    *job->needed_end = file;
    job->needed_end = &file->next_needed;
    job->needed_count++;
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

/* Raise it when an entry changes, or what is known about kernels: old entries then go unused. */
#define OCLW__ENTRY_VERSION 9

static void oclw__job_make_key(oclw__job *job) {
    const oclw_device_info *info = job->device->info;
    const oclw__recipe *recipe = &job->program->recipe;
    const char *const strings[] = {OCLW_VERSION_STRING,
                                   info->platform->name,
                                   info->platform->version_text,
                                   info->name,
                                   info->vendor,
                                   info->version_text,
                                   info->driver_version,
                                   info->extensions,
                                   job->prelude.text.data,
                                   recipe->flags,
                                   job->order ? job->order->key : ""};
    const uint64_t numbers[] = {OCLW__ENTRY_VERSION, info->type, oclw__copy_number(job->device),
                                job->outcome->usual};
    oclw__digest *key = &job->key;
    for (size_t i = 0; i < OCLW__COUNT(strings); i++) oclw__digest_add_string(key, strings[i]);
    for (size_t i = 0; i < recipe->folder_count; i++)
        oclw__digest_add_string(key, recipe->folders[i]);
    oclw__digest_add(key, numbers, sizeof numbers);
    oclw__job_read_environment(job);
    oclw__digest_add_files(key, job->snapshot->sources, job->snapshot->source_count);
    oclw__digest_add_files(key, job->snapshot->headers, job->snapshot->header_count);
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
    job->rt = program->rt;
    job->program = program;
    job->snapshot = program->snapshot;
    job->device = outcome->device;
    job->order = outcome->order;
    job->outcome = outcome;
    job->scratch = oclw__arena_new(&program->rt->heap);
    const oclw__recipe *recipe = &program->recipe;
    job->hidden_files = recipe->hidden_files;
    const char *macros =
        job->device->quirks.strips_single_quotes ? recipe->stripped_macros : recipe->macros;
    const char *prelude = oclw__arena_print(&job->scratch, "%s%s", macros, recipe->includes);
    job->prelude.shown = "<options>";
    job->prelude.text = oclw__string_bytes(prelude);
    oclw__job_forget_files(job);
    oclw__job_make_key(job);
}

static void oclw__job_end(oclw__job *job) {
    oclw__job_forget_files(job);
    oclw__scan_free(&job->scan);
    oclw__arena_free(&job->scratch);
}

static oclw_status oclw__job_fail_memory(const oclw__job *job) {
    return oclw__fail_memory(job->rt, "what it takes to build a program");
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
    if (error) return oclw__fail_read(job->rt, path, error);
    *found = file->original;
    return *found ? oclw__file_require_text(job->rt, *found) : OCLW_OK;
}

/* The working directory comes last, wherever a driver would put it. */
static oclw_status oclw__job_find(oclw__job *job, const oclw__file *from, const char *name,
                                  bool angled, oclw__file **found) {
    oclw__arena *scratch = &job->scratch;
    const oclw__recipe *recipe = &job->program->recipe;
    const char *sibling = NULL;
    if (from->path && !angled)
        sibling = oclw__path_join(scratch, oclw__path_folder(scratch, from->path), name);
    *found = sibling ? oclw__job_find_given(job, sibling) : NULL;
    if (!*found) *found = oclw__job_find_given(job, name);
    if (sibling) OCLW__TRY(oclw__job_find_on_disk(job, sibling, found));
    for (size_t i = 0; i < recipe->folder_count; i++)
        OCLW__TRY(
            oclw__job_find_on_disk(job, oclw__path_join(scratch, recipe->folders[i], name), found));
    return oclw__job_find_on_disk(job, name, found);
}

static oclw__scan_file oclw__file_to_scan(oclw__file *file) {
    oclw__scan_file scanned = {file, file->text.data, file->text.size};
    return scanned;
}

/* Answers the scanner, and notes the include, for staging to point it at the file. */
static oclw_status oclw__job_lookup(void *user, const oclw__scan_include *written,
                                    oclw__scan_file *found) {
    oclw__job *job = (oclw__job *)user;
    const oclw__file *from = (const oclw__file *)written->from;
    oclw__file *file = NULL;
    oclw_status status = oclw__job_find(job, from, written->name, written->angled, &file);
    job->lookup_failed = status != OCLW_OK;
    if (status) return status;
    oclw__include *include = OCLW__ARENA_NEW(&job->scratch, oclw__include, 1);
    if (!include || job->scratch.failed) return OCLW_ERROR_HOST_MEMORY;
    oclw__include filled = {NULL, from, file, written->start, written->end};
    *include = filled;
    *job->includes_end = include;
    job->includes_end = &include->next;
    if (!file) return OCLW_ERROR_NOT_FOUND;
    oclw__job_need(job, file);
    *found = oclw__file_to_scan(file);
    return OCLW_OK;
}

/* Scans the sources, and with that reads every file that they may include. */
static oclw_status oclw__job_plan(oclw__job *job) {
    oclw__scan_free(&job->scan);
    oclw__job_forget_files(job);
    size_t count = job->snapshot->source_count + 1;
    oclw__scan_file *sources = OCLW__ARENA_NEW(&job->scratch, oclw__scan_file, count);
    if (!sources || job->scratch.failed) return oclw__job_fail_memory(job);
    for (size_t i = 0; i < count; i++)
        sources[i] = oclw__file_to_scan(i ? &job->snapshot->sources[i - 1] : &job->prelude);

    const oclw__recipe *recipe = &job->program->recipe;
    oclw__scan_desc desc = OCLW__ZERO;
    desc.sources = sources;
    desc.source_count = count;
    desc.hidden_input = job->hidden_options || recipe->hidden_input;
    if (desc.hidden_input || job->live) job->cautious = true;
    desc.lookup = oclw__job_lookup;
    desc.user = job;
    desc.edit = job->order ? &job->order->edit : NULL;
    desc.usual = job->outcome->usual && !job->unedited && !job->live && !job->hidden_options;
    desc.guards = oclw__pads_odd_ranges(job->device);
    desc.cpu = job->device->info->type == OCLW_DEVICE_CPU;
    desc.trusting = !job->cautious;
    desc.has_variables =
        strstr(recipe->flags, "-cl-std=CL2") || strstr(recipe->flags, "-cl-std=CL3");
    oclw_status status = oclw__scan_run(&job->rt->heap, &desc, &job->scan);
    if (job->lookup_failed) return status;
    if (status == OCLW_ERROR_LIMIT)
        return OCLW__FAIL(job->rt, OCLW_ERROR_LIMIT,
                          "cannot build %s: its includes nest more than %d deep, or its files have "
                          "more than %zu MiB together; split the program",
                          job->program->name, OCLW__MAX_INCLUDE_DEPTH,
                          OCLW__MAX_SCANNED / OCLW__MIB);
    if (status) return oclw__job_fail_memory(job);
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

/* Takes what a cache entry or an export says of the build. An order has its kernel already. */
static void oclw__job_describe(oclw__job *job, const oclw__build *stored) {
    oclw__build *build = &job->outcome->build;
    build->flags = stored->flags;
    build->log = stored->log;
    if (job->order) return;
    build->kernels = stored->kernels;
    build->kernel_count = stored->kernel_count;
}
