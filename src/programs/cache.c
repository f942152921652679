/* -- The cache: a private folder of checksummed files, found by key, under a size limit -------- */

#ifdef OCLW_NO_CACHE

static oclw_status oclw__cache_open(oclw_runtime *rt, const oclw_desc *desc) {
    (void)rt, (void)desc;
    return OCLW_OK;
}

static void oclw__cache_close(oclw_runtime *rt) { (void)rt; }

static bool oclw__cache_load(oclw_runtime *rt, oclw__arena *arena, oclw__digest key,
                             oclw__reader *body) {
    (void)rt, (void)arena, (void)key, (void)body;
    return false;
}

static void oclw__cache_store(oclw_runtime *rt, oclw__digest key, const oclw__text *body) {
    (void)rt, (void)key, (void)body;
}

static bool oclw__cache_ready(oclw_runtime *rt) { return rt->cache != NULL; }

#else

/* Raise the version when an entry changes, or what is known about kernels: old ones are rebuilt. */
static const oclw__file_kind oclw__entry_file = {"\211oclwENT", 6, 6};

#define OCLW__CACHE_BYTES (256 * (uint64_t)OCLW__MIB)
#define OCLW__CACHE_FILES 2048 /* so that a look at all of them takes milliseconds */
#define OCLW__DRAFT_LIFE ((int64_t)3600 * 1000000000)

struct oclw__cache {
    oclw__arena arena;  /* holds this struct too */
    const char *folder; /* ends in a separator */
    uint64_t limit;
};

static const char *oclw__cache_choose(oclw__arena *arena, const oclw_desc *desc) {
    static const char *const bases[] = {OCLW__USER_CACHES};
    if (desc->cache_dir && *desc->cache_dir) return desc->cache_dir;
    const char *folder = oclw__arena_env(arena, "OCLW_CACHE_DIR");
    for (size_t i = 0; i < OCLW__COUNT(bases) && !*folder; i += 2) {
        const char *base = oclw__arena_env(arena, bases[i]);
        if (oclw__path_absolute(base)) folder = oclw__path_join(arena, base, bases[i + 1]);
    }
    return folder;
}

/* The folder need not exist yet. */
static bool oclw__cache_allowed(oclw_runtime *rt, const char *folder) {
    oclw__path_info info = OCLW__ZERO;
    if (oclw__path_query(folder, &info) || (info.folder && info.trusted)) return true;
    oclw__warn(rt,
               "cannot cache programs in %s: %s; set OCLW_CACHE_DIR to a folder of your own with "
               "mode 700",
               folder,
               info.folder ? "they are executable code, and others can write there"
                           : "it is not a folder");
    return false;
}

static oclw_status oclw__cache_open(oclw_runtime *rt, const oclw_desc *desc) {
    if (desc->no_cache || !oclw__env_flag("OCLW_CACHE", true)) return OCLW_OK;
    oclw__arena arena = oclw__arena_new(&rt->heap);
    struct oclw__cache *cache = OCLW__ARENA_NEW(&arena, struct oclw__cache, 1);
    const char *folder = oclw__cache_choose(&arena, desc);
    if (*folder) folder = oclw__path_join(&arena, oclw__arena_cwd(&arena), folder);
    const char *prefix = oclw__path_join(&arena, folder, "");
    bool failed = !cache || arena.failed;
    if (failed || !*folder || !oclw__cache_allowed(rt, folder)) {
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
                             oclw__reader *body) {
    if (!rt->cache) return false;
    const char *path = oclw__cache_path(rt, arena, key);
    oclw__path_info info = OCLW__ZERO;
    oclw__bytes file = OCLW__ZERO;
    if (oclw__file_read(arena, path, &file, &info) || !info.trusted) return false;
    if (oclw__get_start(body, file, oclw__entry_file)) return false;
    if (!oclw__digest_equal(oclw__get_digest(body), key)) return false;
    oclw__path_touch(path); /* Eviction goes by this time. */
    return true;
}

/* Whether entries can be stored. Makes the folder, and those above it, if need be. */
static bool oclw__cache_ready(oclw_runtime *rt) {
    if (!rt->cache) return false;
    oclw__path_info info = OCLW__ZERO;
    if (oclw__path_query(rt->cache->folder, &info)) {
        oclw__arena scratch = oclw__arena_new(&rt->heap);
        for (const char *at = rt->cache->folder; *at;)
            oclw__folder_create(oclw__path_step(&scratch, rt->cache->folder, &at));
        oclw__arena_free(&scratch);
        oclw__path_query(rt->cache->folder, &info);
    }
    return info.folder && info.trusted;
}

typedef struct {
    const char *path;
    uint64_t size;
    int64_t used;
    bool draft; /* being written, or left by a writer that was killed */
} oclw__stored;

typedef struct {
    oclw__arena *scratch;
    const char *folder;
    oclw__stored *files;
    size_t count, capacity;
} oclw__inventory;

/* Counts only the names that oclw__cache_path and oclw__file_replace make. */
static void oclw__inventory_add(void *user, const char *name) {
    static const char hex[] = "0123456789abcdef";
    oclw__inventory *all = (oclw__inventory *)user;
    const char *rest = name + strspn(name, hex);
    if (rest - name != 32 || !oclw__skip_prefix(&rest, ".oclw")) return;
    if (*rest && (*rest != '.' || strspn(rest + 1, hex) != 16 || rest[17])) return;

    oclw__path_info info = OCLW__ZERO;
    const char *path = oclw__path_join(all->scratch, all->folder, name);
    if (oclw__path_query(path, &info) || !info.regular) return;
    void *files = oclw__grow(all->scratch->heap, all->files, &all->capacity, all->count + 1,
                             sizeof *all->files);
    if (!files) return;
    oclw__stored file = {path, info.size, info.modified, *rest != 0};
    all->files = (oclw__stored *)files;
    all->files[all->count++] = file;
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
    oclw__inventory all = {scratch, rt->cache->folder, NULL, 0, 0};
    oclw__folder_list(all.folder, oclw__inventory_add, &all);
    if (all.count) qsort(all.files, all.count, sizeof *all.files, oclw__newest_first);
    for (size_t i = 0; i < all.count; i++) {
        const oclw__stored *file = &all.files[i];
        if (!strcmp(file->path, replaced)) continue;
        bool abandoned = file->draft && file->used < all.files[0].used - OCLW__DRAFT_LIFE;
        if (!abandoned) size += file->size;
        if (abandoned || size > rt->cache->limit || i + 1 >= OCLW__CACHE_FILES)
            oclw__path_remove(file->path);
    }
    oclw__free(&rt->heap, all.files);
}

/* Follows oclw__cache_ready. A failure only costs a later build. It removes the old entry, which
 * might ask for the same slow export on every run. */
static void oclw__cache_store(oclw_runtime *rt, oclw__digest key, const oclw__text *body) {
    oclw__text file = oclw__text_new(&rt->heap);
    oclw__put_start(&file, oclw__entry_file);
    oclw__put_digest(&file, key);
    oclw__text_add(&file, body->data, body->size);
    oclw__put_end(&file);
    oclw__arena scratch = oclw__arena_new(&rt->heap);
    const char *path = oclw__cache_path(rt, &scratch, key);
    bool fits = !body->failed && file.size <= OCLW__MIN(rt->cache->limit, OCLW__MAX_FILE);
    if (fits) oclw__cache_make_room(rt, &scratch, path, file.size);
    if (!fits || oclw__file_replace(&scratch, path, &file, true)) oclw__path_remove(path);
    oclw__arena_free(&scratch);
    oclw__text_free(&file);
}

#endif
