/* -- The cache: a private folder of checksummed files, found by key, under a size limit -------- */

#define OCLW__CACHE_BYTES (256 * (uint64_t)OCLW__MIB)
#define OCLW__CACHE_FILES 2048 /* so that a look at all of them takes milliseconds */
#define OCLW__DRAFT_LIFE 3600  /* seconds */

struct oclw__cache {
    oclw__arena arena;  /* holds this struct too */
    const char *folder; /* ends in a separator */
    uint64_t limit;
};

/* Under OCLW_NO_CACHE this is constant, and the compiler leaves out all that hangs on it. */
#ifdef OCLW_NO_CACHE
#define OCLW__CACHES false
#else
#define OCLW__CACHES true
#endif

static oclw_status oclw__cache_open(oclw_runtime *rt, const oclw_desc *desc) {
    static const char *const bases[] = {OCLW__USER_CACHES};
    if (!OCLW__CACHES || desc->no_cache || !oclw__env_flag("OCLW_CACHE", true)) return OCLW_OK;
    oclw__arena arena = oclw__arena_new(&rt->heap);
    const char *folder = desc->cache_dir;
    if (!folder || !*folder) folder = oclw__arena_env(&arena, "OCLW_CACHE_DIR");
    for (size_t i = 0; i < OCLW__COUNT(bases) && !*folder; i += 2) {
        const char *base = oclw__arena_env(&arena, bases[i]);
        if (oclw__path_absolute(base)) folder = oclw__path_join(&arena, base, bases[i + 1]);
    }
    if (*folder) folder = oclw__path_join(&arena, oclw__arena_cwd(&arena), folder);
    const char *prefix = oclw__path_join(&arena, folder, "");
    struct oclw__cache *cache = OCLW__ARENA_NEW(&arena, struct oclw__cache, 1);
    bool failed = !cache || arena.failed;

    oclw__path_info info = OCLW__ZERO; /* The folder need not exist yet. */
    bool barred = !oclw__path_query(folder, &info) && !(info.folder && info.trusted);
    if (barred && !failed)
        oclw__warn(rt,
                   "cannot cache programs in %s: %s; set OCLW_CACHE_DIR to a folder of your own "
                   "with mode 700",
                   folder,
                   info.folder ? "they are executable code, and others can write there"
                               : "it is not a folder");
    if (failed || barred || !*folder) {
        oclw__arena_free(&arena);
        return failed ? oclw__fail_memory(rt, "the program cache") : OCLW_OK;
    }
    cache->arena = arena;
    cache->folder = prefix;
    cache->limit = desc->cache_limit ? desc->cache_limit : OCLW__CACHE_BYTES;
    rt->cache = cache;
    return OCLW_OK;
}

static void oclw__cache_close(oclw_runtime *rt) {
    if (!rt->cache) return;
    oclw__arena arena = rt->cache->arena;
    oclw__arena_free(&arena);
    rt->cache = NULL;
}

static const char *oclw__cache_path(oclw_runtime *rt, oclw__arena *arena, oclw__digest key) {
    return oclw__arena_print(arena, "%s" OCLW__DIGEST_FORMAT ".oclw", rt->cache->folder,
                             OCLW__DIGEST_PARTS(key));
}

/* Each file is checked for itself, as the folder may have been swapped since it was. */
static bool oclw__cache_load(oclw_runtime *rt, oclw__arena *arena, oclw__digest key,
                             oclw__bytes *body) {
    if (!OCLW__CACHES || !rt->cache) return false;
    const char *path = oclw__cache_path(rt, arena, key);
    oclw__path_info info = OCLW__ZERO;
    if (oclw__file_read(arena, path, body, &info) || !info.trusted) return false;
    if (!oclw__checksum_remove(body, key)) return false;
    oclw__path_touch(path); /* Eviction goes by this time. */
    return true;
}

/* Whether entries can be stored. Makes the folder, and those above it, if need be. */
static bool oclw__cache_ready(oclw_runtime *rt, oclw__arena *scratch) {
    if (!OCLW__CACHES || !rt->cache) return false;
    oclw__path_info info = OCLW__ZERO;
    const char *folder = rt->cache->folder;
    if (oclw__path_query(folder, &info)) {
        for (const char *end = folder; (end = strpbrk(end, OCLW__SEPARATORS)) != NULL; end++)
            oclw__folder_create(oclw__arena_print(scratch, "%.*s", (int)(end - folder), folder));
        oclw__path_query(folder, &info);
    }
    return info.folder && info.trusted;
}

typedef struct {
    const char *path;
    uint64_t size;
    int64_t used;
    bool draft; /* being written, or left by a writer that was killed */
} oclw__stored;

/* Whether it is a name that oclw__cache_path makes, or a draft's that oclw__file_replace makes. */
static bool oclw__cache_owns(const char *name, bool *draft) {
    static const char hex[] = "0123456789abcdef";
    const char *rest = name + strspn(name, hex);
    if (rest - name != 32 || !oclw__skip_prefix(&rest, ".oclw")) return false;
    *draft = *rest != 0;
    return !*draft || (*rest == '.' && strspn(rest + 1, hex) == 16 && !rest[17]);
}

static int oclw__newest_first(const void *a, const void *b) {
    int64_t first = ((const oclw__stored *)a)->used, second = ((const oclw__stored *)b)->used;
    return (first < second) - (first > second);
}

/* Evicts the least recently used files, until one more of `size` bytes fits. */
static void oclw__cache_make_room(oclw_runtime *rt, oclw__arena *scratch, const char *replaced,
                                  uint64_t size) {
    oclw__path_info old = OCLW__ZERO;
    if (!oclw__path_query(replaced, &old) && old.size >= size) return;
    oclw__text names = oclw__arena_text(scratch);
    size_t listed = oclw__folder_list(rt->cache->folder, &names), count = 0;
    oclw__stored *files = OCLW__ARENA_NEW(scratch, oclw__stored, listed);
    if (!files) return;
    for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1) {
        oclw__path_info info = OCLW__ZERO;
        oclw__stored *file = &files[count];
        if (!oclw__cache_owns(names.data + at, &file->draft)) continue;
        file->path = oclw__path_join(scratch, rt->cache->folder, names.data + at);
        if (oclw__path_query(file->path, &info) || !info.regular) continue;
        file->size = info.size;
        file->used = info.modified;
        count++;
    }
    qsort(files, count, sizeof *files, oclw__newest_first);
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(files[i].path, replaced)) continue;
        bool abandoned = files[i].draft && files[i].used < files[0].used - OCLW__DRAFT_LIFE;
        if (!abandoned) size += files[i].size;
        if (abandoned || size > rt->cache->limit || i + 1 >= OCLW__CACHE_FILES)
            oclw__path_remove(files[i].path);
    }
}

/* Follows oclw__cache_ready. A failure only costs a later build. It removes the old entry, which
 * might ask for the same slow export on every run. */
static void oclw__cache_store(oclw_runtime *rt, oclw__arena *scratch, oclw__digest key,
                              oclw__text *file) {
    const char *path = oclw__cache_path(rt, scratch, key);
    oclw__checksum_add(file, key);
    bool fits = file->size <= OCLW__MIN(rt->cache->limit, OCLW__MAX_FILE);
    if (fits) oclw__cache_make_room(rt, scratch, path, file->size);
    if (!fits || oclw__file_replace(scratch, path, file, true)) oclw__path_remove(path);
}
