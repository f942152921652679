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

static void oclw__stage_clear(oclw__job *job) {
    for (oclw__litter *item = job->stage.litter; item; item = item->next)
        oclw__path_remove(item->path);
    memset(&job->stage, 0, sizeof job->stage);
}

static void oclw__stage_alias(oclw__job *job, const char *actual, const char *shown,
                              unsigned long line) {
    oclw__alias *alias = OCLW__ARENA_NEW(&job->scratch, oclw__alias, 1);
    if (!alias) return;
    oclw__alias filled = {job->stage.aliases, actual, shown, line};
    *alias = filled;
    job->stage.aliases = alias;
}

/* Takes the result of making something at a path, and sees that it is removed later. */
static int oclw__stage_track(oclw__job *job, const char *path, int error) {
    if (error) return error;
    oclw__litter *item = OCLW__ARENA_NEW(&job->scratch, oclw__litter, 1);
    if (!item) {
        oclw__path_remove(path);
        return ENOMEM;
    }
    item->next = job->stage.litter;
    item->path = path;
    job->stage.litter = item;
    return 0;
}

/* Whether every driver takes it as one word in its options. */
static bool oclw__path_plain(const char *path) {
    return !path[strspn(path, OCLW__NAME_CHARACTERS OCLW__SEPARATORS ".:+-")];
}

/* Sees that the stage has a folder. The name follows from the contents, so a driver's own cache
 * hits exactly when it should. A folder that exists is another build's. */
static int oclw__stage_make_folder(oclw__job *job) {
    if (job->stage.folder) return 0;
    oclw__arena *scratch = &job->scratch;
    const char *bases[] = {oclw__arena_env(scratch, OCLW__TEMP_VARIABLE), OCLW__TEMP_FOLDER};
    oclw__digest inputs = oclw__job_inputs(job);
    int error = ENOENT;
    for (size_t i = 0; i < OCLW__COUNT(bases) && error; i++) {
        if (!oclw__path_absolute(bases[i]) || !oclw__includable(bases[i])) continue;
        error = EEXIST;
        for (int n = 0; n < OCLW__MAX_STAGES && error == EEXIST; n++) {
            const char *folder = oclw__arena_print(scratch, "%s/oclw-" OCLW__DIGEST_FORMAT "-%d",
                                                   bases[i], OCLW__DIGEST_PARTS(inputs), n);
            error = oclw__stage_track(job, folder, oclw__folder_create(folder));
            if (!error) job->stage.folder = folder;
        }
    }
    return error;
}

/* Intel's compiler knows no escapes here, so what would need one is replaced. */
static void oclw__write_line_directive(oclw__text *out, const char *path) {
    oclw__text_print(out, "#line 1 \"");
    for (const unsigned char *at = (const unsigned char *)path; *at;) {
        size_t size = *at < ' ' || strchr("\"\\?", *at) ? 0 : oclw__utf8_length(at);
        if (size)
            oclw__text_add(out, at, size);
        else
            oclw__text_add(out, *at == '\\' ? "/" : "_", 1);
        at += OCLW__MAX(size, 1);
    }
    oclw__text_print(out, "\"\n");
}

/* A file's text on its way out, with parts replaced from first to last. */
typedef struct {
    oclw__text *out;
    const oclw__file *file;
    size_t copied;
    size_t patch; /* the scan's next one */
} oclw__draft;

/* Copies up to `start`, and leaves out all before `end`. What is left out may be spliced from
 * several lines, and later ones keep their numbers. */
static void oclw__draft_skip(oclw__draft *draft, size_t start, size_t end) {
    const char *text = draft->file->text.data;
    oclw__text_add(draft->out, text + draft->copied, start - draft->copied);
    for (draft->copied = start; draft->copied < end; draft->copied++)
        if (text[draft->copied] == '\n') oclw__text_add(draft->out, "\\\n", 2);
}

/* The same, with the patches that come first applied. */
static void oclw__draft_patch(oclw__draft *draft, const oclw__scan *scan, size_t start,
                              size_t end) {
    for (; draft->patch < scan->patch_count; draft->patch++) {
        const oclw__patch *patch = &scan->patches[draft->patch];
        if (patch->file != draft->file) continue;
        if (patch->start > start) break;
        oclw__draft_skip(draft, patch->start, patch->end);
        oclw__text_add(draft->out, oclw__text_string(&scan->patch_text) + patch->text,
                       patch->text_size);
    }
    oclw__draft_skip(draft, start, end);
}

/* Writes a file with its includes redirected and its patches applied. It adds one line in front. A
 * last line that ends in a backslash joins an empty one. */
static void oclw__stage_render(const oclw__job *job, const oclw__file *file, oclw__text *out) {
    oclw__write_line_directive(out, file->shown);
    oclw__draft draft = {out, file, 0, 0};
    for (const oclw__include *include = job->includes; include; include = include->next) {
        /* A missing file stays missing, so that a build that succeeds has surely done without it.
         * In a live build, the driver may look for it. */
        if (include->from != file || (job->live && !include->to)) continue;
        const char *target = include->to ? include->to->place : OCLW__NOWHERE;
        if (!oclw__includable(target)) continue;
        oclw__draft_patch(&draft, &job->scan, include->start, include->end);
        oclw__text_print(out, "\"%s\"", target);
    }
    oclw__draft_patch(&draft, &job->scan, file->text.size, file->text.size);
    oclw__text_print(out, "\n\n");
}

static bool oclw__stage_copies(const oclw__job *job, const oclw__file *file) {
    return file->given || (file->original == file && !job->live);
}

/* Gives each file that is needed its place. In a live build, a header from memory keeps its name,
 * unless that would lead out of the stage. */
static int oclw__stage_place(oclw__job *job) {
    oclw__arena *scratch = &job->scratch;
    size_t number = 0;
    for (oclw__file *file = job->needed; file; file = file->next_needed, number++) {
        const char *path = file->path;
        if (!oclw__stage_copies(job, file)) {
            file->place = oclw__path_join(scratch, job->snapshot->cwd, path);
            continue;
        }
        int error = oclw__stage_make_folder(job);
        if (error) return error;
        bool leads_out = strstr(path, "..") || strchr(path, ':') || oclw__path_absolute(path);
        if (job->live && !leads_out && oclw__includable(path))
            file->place = oclw__path_join(scratch, job->stage.folder, path);
        else
            file->place = oclw__arena_print(scratch, "%s/oclw-%zu.h", job->stage.folder, number);
    }
    return scratch->failed ? ENOMEM : 0;
}

/* Writes a header to its place. The folders on the way may be there already. */
static int oclw__stage_copy(oclw__job *job, const oclw__file *file) {
    const char *place = file->place, *end = place + strlen(job->stage.folder);
    while ((end = strpbrk(end + 1, OCLW__SEPARATORS)) != NULL) {
        const char *folder = oclw__arena_print(&job->scratch, "%.*s", (int)(end - place), place);
        oclw__stage_track(job, folder, oclw__folder_create(folder));
    }
    oclw__text text = oclw__text_new(&job->rt->heap);
    oclw__stage_render(job, file, &text);
    int error = oclw__stage_track(job, place, oclw__file_create(place, &text, true));
    oclw__text_free(&text);
    oclw__stage_alias(job, place, file->shown, 2);
    return error;
}

/* Names a folder for the driver to search. A driver may split options at every space, quoted or
 * not. There a link stands in if it can. */
static void oclw__stage_offer(oclw__job *job, const char *folder) {
    oclw__text *flags = &job->stage.flags;
    const char *path = oclw__path_join(&job->scratch, job->snapshot->cwd, folder);
    bool quotable = oclw__includable(path) && !job->device->quirks.splits_options;
    if (!oclw__path_plain(path) && !quotable && !oclw__stage_make_folder(job)) {
        const char *link =
            oclw__arena_print(&job->scratch, "%s/oclw-%zu.d", job->stage.folder, flags->size);
        if (oclw__path_plain(link) &&
            !oclw__stage_track(job, link, oclw__folder_link(path, link))) {
            oclw__stage_alias(job, link, path, 1);
            path = link;
        }
    }
    if (*path && oclw__path_plain(path))
        oclw__text_print(flags, " -I %s", path);
    else if (*path && oclw__includable(path))
        oclw__text_print(flags, " -I \"%s/.\"", path); /* A last \ would hide the quote. */
}

/* Returns 0 or an errno value. If memory runs out, only the job's arena is sure to tell. */
static int oclw__stage_fill(oclw__job *job) {
    const oclw__snapshot *snapshot = job->snapshot;
    const oclw__recipe *recipe = &job->program->recipe;
    oclw__stage *stage = &job->stage;
    stage->source = stage->flags = oclw__arena_text(&job->scratch);
    for (size_t i = 0; job->live && i < snapshot->header_count; i++)
        oclw__job_need(job, &snapshot->headers[i]);
    int error = oclw__stage_place(job);
    for (const oclw__file *file = job->needed; file && !error; file = file->next_needed)
        if (oclw__stage_copies(job, file)) error = oclw__stage_copy(job, file);
    if (error) return error;

    oclw__text_print(&stage->flags, "%s", recipe->flags);
    size_t copy = oclw__copy_number(job->device);
    if (copy) oclw__text_print(&stage->flags, " -DOCLW__COPY=%zu", copy);
    /* A program that includes nothing gets no -I, which would turn Mesa's own cache off. */
    bool may_miss_files = job->scan.includes_unseen || job->scan.unresolved || job->hidden_files;
    if (job->live && (job->needed || may_miss_files)) {
        if (stage->folder) oclw__stage_offer(job, stage->folder);
        for (size_t i = 0; i < snapshot->source_count; i++) {
            const char *path = snapshot->sources[i].path;
            if (path) oclw__stage_offer(job, oclw__path_folder(&job->scratch, path));
        }
        for (size_t i = 0; i < recipe->folder_count; i++)
            oclw__stage_offer(job, recipe->folders[i]);
        oclw__stage_offer(job, "");
    }

    /* Logs that ignore #line count the lines of the whole source, after the one line that
     * oclw__stage_compile puts first. */
    oclw__text *out = &stage->source;
    const char *name = job->device->quirks.source_name;
    unsigned long line = 2;
    oclw__text_add(out, job->scan.preamble.data, job->scan.preamble.size);
    for (size_t i = 0, counted = 0; i <= snapshot->source_count; i++) {
        const oclw__file *file = i ? &snapshot->sources[i - 1] : &job->prelude;
        for (; name && counted < out->size; counted++) line += out->data[counted] == '\n';
        if (name) oclw__stage_alias(job, name, file->shown, line + 1);
        oclw__stage_render(job, file, out);
    }

    /* A driver's own cache may look at nothing but the source, so in a live build that must change
     * when an included file does. If oclw may not know all of them, it changes every time. */
    if (job->live) {
        oclw__digest stamp = oclw__job_inputs(job);
        if (may_miss_files) stamp.low = oclw__nonce();
        oclw__text_print(out, "// " OCLW__DIGEST_FORMAT "\n", OCLW__DIGEST_PARTS(stamp));
    }
    return 0;
}
