/* -- A program's files, each read once, so that every build of it sees the same text ----------- */

typedef struct oclw__file {
    const char *path;  /* as the user or an #include wrote it; NULL for a source without one */
    const char *shown; /* in logs */
    oclw__bytes text;  /* terminated; its data is NULL if there is no such file */
    oclw__digest digest;
    bool given; /* in the desc, as opposed to found on disk */

    /* Of a path that was looked for on disk. */
    struct oclw__file *original; /* the first path that led to this file; NULL if there is none */

    /* These belong to the build in progress. */
    bool needed;
    struct oclw__file *next_needed;
    const char *place; /* where the driver finds it */
} oclw__file;

typedef enum {
    OCLW__OPENCL_C,
    OCLW__SPIRV,
    OCLW__EXPORTED,
    OCLW__PREBUILT /* a driver's own binary, or an adopted program */
} oclw__language;

typedef struct oclw__snapshot {
    oclw__arena arena;
    oclw__language language; /* of the sources; there is only one unless it is OpenCL C */
    cl_program adopted;      /* or NULL; then there are no sources */
    oclw__export exported;   /* zero unless the source is one */
    const char *cwd;         /* at creation: relative paths start here */
    oclw__file *sources, *headers;
    size_t source_count, header_count;
    oclw__table *given; /* the headers, by path */

    oclw__mutex lock; /* guards the rest, the arena, and the builds of a program and its variants */
    oclw__table *searched;  /* every path that was looked for on disk */
    oclw__table *originals; /* the files found there, by identity */
} oclw__snapshot;

#define OCLW__SPIRV_MAGIC 0x07230203u

/* Drivers' binaries have no common mark. Most have many zero bytes inside, which in text only
 * UTF-16 has, and NVIDIA's are assembly text. The bytes are terminated. */
static bool oclw__looks_compiled(oclw__bytes bytes) {
    const size_t many = 8;
    const char *at = bytes.data;
    size_t zeros = 0;
    while (bytes.size && !at[bytes.size - 1]) bytes.size--;
    for (size_t i = 0; i < bytes.size && zeros < many; i++) zeros += !at[i];
    if (zeros < many) return strstr(at, "\n.version ") && strstr(at, "\n.target ");
    bool has_mark = !memcmp(at, "\377\376", 2) || !memcmp(at, "\376\377", 2);
    return !has_mark && !(at[0] && !at[1] && at[2] && !at[3] && at[4] && !at[5]);
}

/* An export whose mark is damaged is still one: a driver must not get to see it. */
static oclw__language oclw__language_of(oclw__bytes bytes) {
    uint32_t word = 0;
    if (bytes.size >= sizeof word) memcpy(&word, bytes.data, sizeof word);
    if (word == OCLW__SPIRV_MAGIC) return OCLW__SPIRV;
    size_t matches = 0;
    for (size_t i = 0; i < OCLW__MARK_SIZE && i < bytes.size; i++)
        matches += bytes.data[i] == OCLW__EXPORT_MARK[i];
    if (matches >= OCLW__MARK_SIZE - 1) return OCLW__EXPORTED;
    return oclw__looks_compiled(bytes) ? OCLW__PREBUILT : OCLW__OPENCL_C;
}

static void oclw__file_set(oclw__file *file, oclw__bytes text) {
    if (oclw__skip_prefix(&text.data, "\357\273\277")) text.size -= 3; /* a byte order mark */
    file->text = text;
    oclw__digest_add_string(&file->digest, file->shown);
    oclw__digest_add(&file->digest, text.data, text.size);
}

static oclw_status oclw__fail_read(oclw_runtime *rt, const char *path, int error) {
    if (error == ENOMEM) return oclw__fail_memory(rt, "a program's files");
    if (strchr(path, '{') && strchr(path, '('))
        return OCLW__FAIL(rt, OCLW_ERROR_FILE,
                          "cannot read %.60s: that looks like source and not like a path; use "
                          "oclw_program_from_source",
                          path);
    return OCLW__FAIL(rt, error == EFBIG ? OCLW_ERROR_LIMIT : OCLW_ERROR_FILE,
                      "cannot read %s: %s; check the path and its permissions", path,
                      oclw__file_problem(error));
}

/* Drivers would stop at a zero byte, each in its own way. */
static oclw_status oclw__file_require_text(oclw_runtime *rt, const oclw__file *file) {
    if (!memchr(file->text.data, 0, file->text.size)) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_FILE,
                      "cannot read %s as OpenCL C: it has zero bytes, as UTF-16 and binary files "
                      "do; save it as UTF-8",
                      file->shown);
}

/* Copies a source or a header from a desc, and reads it if it has no text. `binary` stands in for
 * the text, unless its data is NULL. */
static oclw_status oclw__snapshot_take(oclw_runtime *rt, oclw__snapshot *snapshot, oclw__file *file,
                                       const oclw_source *source, oclw__bytes binary) {
    oclw__arena *arena = &snapshot->arena;
    file->given = true;
    if (source->path) file->shown = file->path = oclw__arena_print(arena, "%s", source->path);
    oclw__bytes bytes = source->text ? oclw__string_bytes(source->text) : binary;
    oclw__path_info info = OCLW__ZERO;
    int error = 0;
    if (!bytes.data)
        error = oclw__file_read(arena, source->path, &bytes, &info);
    else if (bytes.size > OCLW__MAX_FILE)
        error = EFBIG;
    else
        bytes.data = oclw__arena_copy(arena, bytes.data, bytes.size);
    if (error || arena->failed) return oclw__fail_read(rt, file->shown, error ? error : ENOMEM);
    oclw__file_set(file, bytes);
    return OCLW_OK;
}

static int oclw__snapshot_read(oclw__snapshot *snapshot, const char *absolute, oclw__file *file) {
    oclw__path_info info = OCLW__ZERO;
    oclw__bytes text = OCLW__ZERO;
    int error = oclw__path_query(absolute, &info);
    /* After these, a compiler goes on to the next folder. */
    if (error == ENOENT || error == ENOTDIR || error == EACCES || error == ENAMETOOLONG ||
        error == ELOOP || info.folder)
        return 0;
    if (!error) error = oclw__file_read(&snapshot->arena, absolute, &text, &info);
    if (error) return error;
    oclw__file_set(file, text);

    /* Two paths to one file must stay one file, for #pragma once and so that cycles end. A file's
     * number alone is not enough: a new file can take it over. */
    oclw__digest identity = {info.volume, info.number};
    oclw__digest_add(&identity, text.data, text.size);
    char key[sizeof identity * 2 + 1];
    snprintf(key, sizeof key, OCLW__DIGEST_FORMAT, OCLW__DIGEST_PARTS(identity));
    file->original =
        (oclw__file *)oclw__table_add(&snapshot->arena, &snapshot->originals, key, file);
    if (!file->original) return ENOMEM;
    file->digest = file->original->digest;
    return 0;
}

/* What is at a path, or was when it was first looked for. Returns 0 or an errno value. */
static int oclw__snapshot_search(oclw__snapshot *snapshot, oclw__arena *scratch, const char *path,
                                 oclw__file **found) {
    *found = (oclw__file *)oclw__table_find(snapshot->searched, path);
    if (*found) return 0;
    const char *absolute = oclw__path_join(scratch, snapshot->cwd, path);
    oclw__file *file = OCLW__ARENA_NEW(&snapshot->arena, oclw__file, 1);
    if (!file || scratch->failed) return ENOMEM;
    file->shown = file->path = oclw__arena_copy(&snapshot->arena, path, strlen(path));
    int error = file->path ? oclw__snapshot_read(snapshot, absolute, file) : ENOMEM;
    if (error) return error;
    *found = (oclw__file *)oclw__table_add(&snapshot->arena, &snapshot->searched, path, file);
    return *found ? 0 : ENOMEM;
}
