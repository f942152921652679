/* -- Staging: what the driver is given to compile -------------------------------------------------
 *
 * The driver does the including, but it does not choose the files. For the length of a build, the
 * headers are copied from the snapshot to a private folder, and each #include names its copy. So it
 * compiles the very bytes that were hashed, whatever the working directory or the spaces in a path.
 *
 * A live build cannot do that. There the driver gets the user's own folders. */

#define OCLW__NOWHERE "/oclw-found-no-such-file"
#define OCLW__MAX_STAGES 1000 /* of one name */

/* From `line` on, what the driver may call `actual` is the user's `shown`. */
typedef struct oclw__alias {
    struct oclw__alias *next;
    const char *actual, *shown;
    unsigned long line;
} oclw__alias;

typedef struct oclw__litter {
    struct oclw__litter *next;
    const char *path;
} oclw__litter;

typedef struct {
    oclw__job *job;
    const char *folder;   /* NULL until there is one */
    oclw__litter *litter; /* newest first */
    oclw__alias *aliases;
    oclw__text source, flags;
    const char *warnings; /* if a build had to be mended: the log of its first try */
} oclw__stage;

static oclw__stage oclw__stage_new(oclw__job *job) {
    oclw__text empty = oclw__text_new(job->scratch.heap);
    oclw__stage stage = {job, NULL, NULL, NULL, empty, empty, NULL};
    return stage;
}

static void oclw__stage_clear(oclw__stage *stage) {
    for (oclw__litter *item = stage->litter; item; item = item->next) oclw__path_remove(item->path);
    oclw__text_free(&stage->source);
    oclw__text_free(&stage->flags);
    *stage = oclw__stage_new(stage->job);
}

static void oclw__stage_alias(oclw__stage *stage, const char *actual, const char *shown,
                              unsigned long line) {
    oclw__alias *alias = OCLW__ARENA_NEW(&stage->job->scratch, oclw__alias, 1);
    if (!alias) return;
    oclw__alias filled = {stage->aliases, actual, shown, line};
    *alias = filled;
    stage->aliases = alias;
}

/* Makes a file with that text, a link to that target, or else a folder, to be removed later. */
static int oclw__stage_make(oclw__stage *stage, const char *path, const oclw__text *text,
                            const char *target) {
    oclw__litter *item = OCLW__ARENA_NEW(&stage->job->scratch, oclw__litter, 1);
    if (!item || stage->job->scratch.failed) return ENOMEM;
    int error = text     ? oclw__file_create(path, text, true)
                : target ? oclw__folder_link(target, path)
                         : oclw__folder_create(path);
    if (error) return error;
    item->next = stage->litter;
    item->path = path;
    stage->litter = item;
    return 0;
}

/* Whether every driver takes it as one word in its options. */
static bool oclw__path_plain(const char *path) {
    return !path[strspn(path, OCLW__NAME_CHARACTERS OCLW__SEPARATORS ".:+-")];
}

/* The name follows from the contents, so a driver's own cache hits exactly when it should. A folder
 * that exists is another build's. */
static int oclw__stage_make_folder(oclw__stage *stage) {
    oclw__arena *scratch = &stage->job->scratch;
    const char *bases[] = {oclw__arena_env(scratch, OCLW__TEMP_VARIABLE), OCLW__TEMP_FOLDER};
    oclw__digest inputs = oclw__job_inputs(stage->job);
    int error = ENOENT;
    for (size_t i = 0; i < OCLW__COUNT(bases) && error; i++) {
        if (!oclw__path_absolute(bases[i]) || !oclw__includable(bases[i])) continue;
        error = EEXIST;
        for (int n = 0; n < OCLW__MAX_STAGES && error == EEXIST; n++) {
            const char *folder = oclw__arena_print(scratch, "%s/oclw-" OCLW__DIGEST_FORMAT "-%d",
                                                   bases[i], OCLW__DIGEST_PARTS(inputs), n);
            error = oclw__stage_make(stage, folder, NULL, NULL);
            if (!error) stage->folder = folder;
        }
    }
    return error;
}

/* NULL leaves the #include as it is. A missing file stays missing, so that a build that succeeds
 * has surely done without it. */
static const char *oclw__stage_target(const oclw__job *job, const oclw__include *include) {
    if (!include->to) return job->live ? NULL : OCLW__NOWHERE;
    return oclw__includable(include->to->place) ? include->to->place : NULL;
}

/* Intel's compiler knows no escapes here, so what would need one is replaced. */
static void oclw__write_line_directive(oclw__text *out, const char *path) {
    oclw__text_print(out, "#line 1 \"");
    for (const unsigned char *at = (const unsigned char *)path; *at;) {
        size_t size = *at < ' ' || strchr("\"\\?", *at) ? 0 : oclw__utf8_length(at);
        oclw__text_add(out, size ? (const char *)at : *at == '\\' ? "/" : "_", size ? size : 1);
        at += size ? size : 1;
    }
    oclw__text_print(out, "\"\n");
}

/* A file's text on its way out, with parts replaced from first to last. */
typedef struct {
    oclw__text *out;
    const char *text;
    size_t copied;
} oclw__draft;

/* Copies up to `start`, and leaves out all before `end`. What is left out may be spliced from
 * several lines, and later ones keep their numbers. */
static void oclw__draft_skip(oclw__draft *file, size_t start, size_t end) {
    oclw__text_add(file->out, file->text + file->copied, start - file->copied);
    for (file->copied = start; file->copied < end; file->copied++)
        if (file->text[file->copied] == '\n') oclw__text_print(file->out, "\\\n");
}

/* Writes a file with its includes redirected and its patches applied. It adds one line in front. A
 * last line that ends in a backslash joins an empty one. */
static void oclw__stage_render(const oclw__job *job, const oclw__file *file, oclw__text *out) {
    oclw__write_line_directive(out, file->shown);
    oclw__draft draft = {out, file->text.data, 0};
    const oclw__scan *scan = &job->scan;
    size_t next = 0;
    while (next < scan->patch_count && scan->patches[next].file != file) next++;
    for (const oclw__include *include = file->includes;; include = include->next) {
        for (; next < scan->patch_count; next++) {
            const oclw__patch *patch = &scan->patches[next];
            if (patch->file != file || (include && patch->start > include->start)) break;
            oclw__draft_skip(&draft, patch->start, patch->end);
            oclw__text_add(out, oclw__text_string(&scan->patch_text) + patch->text,
                           patch->text_size);
        }
        if (!include) break;
        const char *target = oclw__stage_target(job, include);
        if (!target) continue;
        oclw__draft_skip(&draft, include->start, include->end);
        oclw__text_print(out, "\"%s\"", target);
    }
    oclw__draft_skip(&draft, file->text.size, file->text.size);
    oclw__text_print(out, "\n\n");
}

static bool oclw__stage_copies(const oclw__job *job, const oclw__file *file) {
    return file->given || (file->original == file && !job->live);
}

/* In a live build, a header from memory keeps its name, unless that would lead out of the stage. */
static void oclw__stage_place(oclw__stage *stage, oclw__file *file, size_t number) {
    oclw__job *job = stage->job;
    if (!oclw__stage_copies(job, file))
        file->place = oclw__path_join(&job->scratch, job->snapshot->cwd, file->path);
    else if (job->live && !strstr(file->path, "..") && !strchr(file->path, ':') &&
             !oclw__path_absolute(file->path) && oclw__includable(file->path))
        file->place = oclw__path_join(&job->scratch, stage->folder, file->path);
    else
        file->place = oclw__arena_print(&job->scratch, "%s/oclw-%zu.h", stage->folder, number);
}

static int oclw__stage_copy(oclw__stage *stage, const oclw__file *file) {
    oclw__arena *scratch = &stage->job->scratch;
    const char *folder, *at = file->place + strlen(stage->folder) + 1;
    while ((folder = oclw__path_step(scratch, file->place, &at)) != NULL)
        oclw__stage_make(stage, folder, NULL, NULL); /* It may be there already. */
    oclw__text text = oclw__text_new(scratch->heap);
    oclw__stage_render(stage->job, file, &text);
    int error = oclw__stage_make(stage, file->place, &text, NULL);
    oclw__text_free(&text);
    oclw__stage_alias(stage, file->place, file->shown, 2);
    return error;
}

static int oclw__stage_headers(oclw__stage *stage) {
    oclw__job *job = stage->job;
    for (size_t i = 0; job->live && i < job->snapshot->header_count; i++)
        oclw__job_need(job, &job->snapshot->headers[i]);
    size_t number = 0;
    int error = 0;
    for (oclw__file *file = job->needed; file && !error; file = file->next_needed) {
        if (oclw__stage_copies(job, file) && !stage->folder) error = oclw__stage_make_folder(stage);
        if (!error) oclw__stage_place(stage, file, number++);
    }
    if (job->scratch.failed) return ENOMEM;
    for (oclw__file *file = job->needed; file && !error; file = file->next_needed)
        if (oclw__stage_copies(job, file)) error = oclw__stage_copy(stage, file);
    return error;
}

/* A driver may split options at every space, quoted or not. There a link stands in if it can. */
static void oclw__stage_offer(oclw__stage *stage, const char *folder) {
    oclw__arena *scratch = &stage->job->scratch;
    const char *path = oclw__path_join(scratch, stage->job->snapshot->cwd, folder);
    bool quotable = oclw__includable(path) && !stage->job->device->quirks.splits_options;
    if (!oclw__path_plain(path) && !quotable &&
        (stage->folder || !oclw__stage_make_folder(stage))) {
        const char *link =
            oclw__arena_print(scratch, "%s/oclw-%zu.d", stage->folder, stage->flags.size);
        if (oclw__path_plain(link) && !oclw__stage_make(stage, link, NULL, path)) {
            oclw__stage_alias(stage, link, path, 1);
            path = link;
        }
    }
    if (*path && oclw__path_plain(path))
        oclw__text_print(&stage->flags, " -I %s", path);
    else if (*path && oclw__includable(path))
        oclw__text_print(&stage->flags, " -I \"%s/.\"", path); /* A last \ would hide the quote. */
}

static bool oclw__may_miss_files(const oclw__job *job) {
    return job->scan.includes_unseen || job->scan.unresolved || job->hidden_files;
}

/* A program that includes nothing gets no -I, which would turn Mesa's own cache off. */
static void oclw__stage_offer_folders(oclw__stage *stage) {
    oclw__job *job = stage->job;
    if (!job->needed && !oclw__may_miss_files(job)) return;
    if (stage->folder) oclw__stage_offer(stage, stage->folder);
    for (size_t i = 0; i < job->snapshot->source_count; i++) {
        const char *path = job->snapshot->sources[i].path;
        if (path) oclw__stage_offer(stage, oclw__path_folder(&job->scratch, path));
    }
    OCLW__EACH_FOLDER (folder, job->program->recipe) oclw__stage_offer(stage, folder);
    oclw__stage_offer(stage, "");
}

/* A driver's own cache may look at nothing but the source, so in a live build that must change when
 * an included file does. If oclw may not know all of them, it changes every time. */
static void oclw__stage_stamp(oclw__stage *stage) {
    const oclw__job *job = stage->job;
    oclw__digest stamp = oclw__job_inputs(job);
    if (oclw__may_miss_files(job)) stamp.low = oclw__nonce();
    oclw__text_print(&stage->source, "// " OCLW__DIGEST_FORMAT "\n", OCLW__DIGEST_PARTS(stamp));
}

/* Logs that ignore #line count the lines of the whole source, after the one line that
 * oclw__stage_compile puts first. */
static void oclw__stage_sources(oclw__stage *stage) {
    oclw__job *job = stage->job;
    oclw__text *out = &stage->source;
    const char *name = job->device->quirks.source_name;
    unsigned long line = 2;
    oclw__text_add(out, job->scan.preamble.data, job->scan.preamble.size);
    for (size_t i = 0, counted = 0; i <= job->snapshot->source_count; i++) {
        const oclw__file *file = i ? &job->snapshot->sources[i - 1] : &job->prelude;
        for (; name && counted < out->size; counted++) line += out->data[counted] == '\n';
        if (name) oclw__stage_alias(stage, name, file->shown, line + 1);
        oclw__stage_render(job, file, out);
    }
    if (job->live) oclw__stage_stamp(stage);
}

/* Returns 0 or an errno value. */
static int oclw__stage_fill(oclw__stage *stage) {
    oclw__job *job = stage->job;
    int error = oclw__stage_headers(stage);
    if (error) return error;
    oclw__text_print(&stage->flags, "%s", job->program->recipe[OCLW__FLAGS].data);
    size_t copy = oclw__copy_number(job->device);
    if (copy) oclw__text_print(&stage->flags, " -DOCLW__COPY=%zu", copy);
    if (job->live) oclw__stage_offer_folders(stage);
    oclw__stage_sources(stage);
    return job->scratch.failed || stage->source.failed || stage->flags.failed ? ENOMEM : 0;
}
