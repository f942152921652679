/* -- Paths, and files read or written whole. An int result is 0 or an errno value. ------------- */

#define OCLW__MAX_FILE OCLW__MAX_SCANNED

static bool oclw__is_separator(char c) { return c && strchr(OCLW__SEPARATORS, c); }

static void *oclw__arena_lend(size_t size, void *arena) {
    return oclw__arena_take((oclw__arena *)arena, size);
}

static void oclw__arena_keep(void *memory, void *arena) { (void)memory, (void)arena; }

/* An allocator whose memory need not be freed: it ends with the arena, which also notes a lack. */
static oclw_allocator oclw__arena_heap(oclw__arena *arena) {
    oclw_allocator heap = {oclw__arena_lend, oclw__arena_keep, arena};
    return heap;
}

/* An empty text that grows in such a heap. */
static oclw__text oclw__arena_text(oclw__arena *arena) {
    oclw_allocator *heap = OCLW__ARENA_NEW(arena, oclw_allocator, 1);
    if (heap) *heap = oclw__arena_heap(arena);
    oclw__text text = oclw__text_new(heap);
    text.failed = !heap;
    return text;
}

/* "" if it is not set. */
static const char *oclw__arena_env(oclw__arena *arena, const char *name) {
    oclw_allocator heap = oclw__arena_heap(arena);
    const char *value = oclw__env(&heap, name, &arena->failed);
    return value ? value : "";
}

static const char *oclw__arena_cwd(oclw__arena *arena) {
    oclw_allocator heap = oclw__arena_heap(arena);
    const char *folder = oclw__folder_current(&heap);
    return folder ? folder : "";
}

/* What `path` means to someone who stands in `folder`. */
static const char *oclw__path_join(oclw__arena *arena, const char *folder, const char *path) {
    if (!*folder || oclw__path_absolute(path)) return path;
    const char *separator = oclw__is_separator(folder[strlen(folder) - 1]) ? "" : "/";
    return oclw__arena_print(arena, "%s%s%s", folder, separator, path);
}

/* Up to and including the last separator. */
static const char *oclw__path_folder(oclw__arena *arena, const char *path) {
    size_t size = strlen(path);
    while (size && !oclw__is_separator(path[size - 1])) size--;
    return oclw__arena_print(arena, "%.*s", (int)size, path);
}

/* Drops "./" and "name/../". Only for paths that name no real file, and so cross no link. */
static const char *oclw__path_tidy(oclw__arena *arena, const char *path) {
    char *tidy = oclw__arena_take(arena, strlen(path));
    if (!tidy) return "";
    size_t size = 0, fixed = 0; /* No ".." takes away the fixed start, such as "/" or "../". */
    for (size_t part; path[part = strcspn(path, OCLW__SEPARATORS)]; path += part + 1) {
        bool root = !part && !size, here = !part || (part == 1 && *path == '.');
        bool up = part == 2 && !memcmp(path, "..", 2);
        if (up && size > fixed) {
            do size--;
            while (size > fixed && tidy[size - 1] != '/');
        } else if (root || !here) {
            memcpy(tidy + size, path, part);
            size += part;
            tidy[size++] = '/';
            if (root || up) fixed = size;
        }
    }
    memcpy(tidy + size, path, strlen(path) + 1);
    return tidy;
}

static const char *oclw__file_problem(int error) {
    if (error == EISDIR) return "it is a folder";
    if (error == ESPIPE) return "it is not a regular file";
    return error == EFBIG ? "it is larger than the limit of 256 MiB" : oclw__strerror(error);
}

static int oclw__file_check(const oclw__path_info *info) {
    return info->folder ? EISDIR : info->regular ? 0 : ESPIPE;
}

static int oclw__handle_read_all(oclw__arena *arena, oclw__handle handle, oclw__bytes *bytes,
                                 oclw__path_info *info) {
    int error = oclw__handle_query(handle, info);
    if (!error) error = oclw__file_check(info);
    if (error) return error;
    if (info->size > OCLW__MAX_FILE) return EFBIG;
    size_t size = (size_t)info->size, done = 0;
    char *data = oclw__arena_take(arena, size);
    if (!data) return ENOMEM;
    for (size_t moved; done < size; done += moved) {
        error = oclw__handle_read(handle, data + done, size - done, &moved);
        if (error && error != EINTR) return error;
        if (!error && !moved) break;
    }
    data[done] = 0;
    *bytes = oclw__bytes_of(data, done);
    return 0;
}

/* The bytes are terminated. */
static int oclw__file_read(oclw__arena *arena, const char *path, oclw__bytes *bytes,
                           oclw__path_info *info) {
    oclw__handle handle = 0;
    int error = oclw__handle_open(path, &handle);
    if (error) return error;
    error = oclw__handle_read_all(arena, handle, bytes, info);
    oclw__handle_close(handle);
    return error;
}

/* Makes a new file, or nothing at all. */
static int oclw__file_create(const char *path, const oclw__text *text, bool secret) {
    oclw__handle handle = 0;
    int error = text->failed ? ENOMEM : oclw__handle_create(path, secret, &handle);
    if (error) return error;
    for (size_t done = 0, moved; done < text->size && !error; done += moved) {
        error = oclw__handle_write(handle, text->data + done, text->size - done, &moved);
        if (error == EINTR) error = 0;
    }
    int closed = oclw__handle_close(handle);
    if (error || closed) oclw__path_remove(path);
    return error ? error : closed;
}

/* Readers see the old file or the new one. Nothing is synced: after a power cut, the checksum finds
 * what is missing. Nothing is written if `scratch` has run out, as the text may then be wrong. */
static int oclw__file_replace(oclw__arena *scratch, const char *path, const oclw__text *text,
                              bool secret) {
    const char *draft = oclw__arena_print(scratch, "%s.%016llx", path, oclw__nonce());
    int error = scratch->failed ? ENOMEM : oclw__file_create(draft, text, secret);
    if (error) return error;
    error = oclw__path_replace(draft, path);
    if (error) oclw__path_remove(draft);
    return error;
}
