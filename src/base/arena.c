/* -- Arenas: many small allocations that end together ------------------------------------------ */

#define OCLW__ARENA_GRAIN 16
#define OCLW__ARENA_BLOCK 4096

typedef struct {
    const char *data;
    size_t size;
} oclw__bytes;

static oclw__bytes oclw__bytes_of(const void *data, size_t size) {
    oclw__bytes bytes = {(const char *)data, size};
    return bytes;
}

static oclw__bytes oclw__string_bytes(const char *string) {
    return oclw__bytes_of(string, strlen(string));
}

typedef struct {
    const oclw_allocator *heap;
    void *blocks; /* each starts with a pointer to the next */
    char *room;
    size_t left;
    bool failed; /* an allocation has failed */
} oclw__arena;

static oclw__arena oclw__arena_new(const oclw_allocator *heap) {
    oclw__arena arena = {heap, NULL, NULL, 0, false};
    return arena;
}

static void oclw__arena_free(oclw__arena *arena) {
    for (void *block = arena->blocks, *next; block; block = next) {
        next = *(void **)block;
        oclw__free(arena->heap, block);
    }
    *arena = oclw__arena_new(arena->heap);
}

/* Room for `size` bytes, with a terminator after them. */
static char *oclw__arena_take(oclw__arena *arena, size_t size) {
    size_t taken = (OCLW__MIN(size, SIZE_MAX / 2) / OCLW__ARENA_GRAIN + 1) * OCLW__ARENA_GRAIN;
    if (taken > arena->left) {
        size_t room = OCLW__MAX(taken, OCLW__ARENA_BLOCK);
        void *block =
            size < SIZE_MAX / 4 ? oclw__alloc_raw(arena->heap, OCLW__ARENA_GRAIN + room) : NULL;
        if (!block) {
            arena->failed = true;
            return NULL;
        }
        *(void **)block = arena->blocks;
        arena->blocks = block;
        arena->room = (char *)block + OCLW__ARENA_GRAIN;
        arena->left = room;
    }
    char *memory = arena->room;
    arena->room += taken;
    arena->left -= taken;
    memory[size] = 0;
    return memory;
}

static void *oclw__arena_zeroed(oclw__arena *arena, size_t count, size_t size) {
    char *memory = oclw__arena_take(arena, oclw__mul_add(count, size, 0, &size) ? size : SIZE_MAX);
    return memory ? memset(memory, 0, size) : NULL;
}

#define OCLW__ARENA_NEW(arena, type, count) ((type *)oclw__arena_zeroed(arena, count, sizeof(type)))

static char *oclw__arena_copy(oclw__arena *arena, const void *bytes, size_t size) {
    char *copy = oclw__arena_take(arena, size);
    return copy && size ? (char *)memcpy(copy, bytes, size) : copy;
}

/* Gives "" if memory runs out, so one check of `failed` is enough. */
OCLW__PRINTF(2, 3)
static const char *oclw__arena_print(oclw__arena *arena, const char *format, ...) {
    oclw__text text = oclw__text_new(arena->heap);
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&text, format, args);
    va_end(args);
    const char *copy = text.failed ? NULL : oclw__arena_copy(arena, text.data, text.size);
    oclw__text_free(&text);
    if (!copy) arena->failed = true;
    return copy ? copy : "";
}

/* A table from strings to pointers, as a trie over their hashes. An empty one is NULL. */
typedef struct oclw__table {
    struct oclw__table *below[4];
    const char *key;
    void *value;
} oclw__table;

/* Where the entry for `size` characters of a key is, or would be. */
static oclw__table **oclw__table_place(oclw__table **table, const char *key, size_t size) {
    for (uint64_t hash = oclw__hash(key, size); *table; hash >>= 2) {
        const char *held = (*table)->key;
        if ((!size || *held == *key) && !strncmp(held, key, size) && !held[size]) break;
        table = &(*table)->below[hash & 3];
    }
    return table;
}

/* Fills an empty place. NULL if memory runs out. */
static oclw__table *oclw__table_fill(oclw__arena *arena, oclw__table **place, const char *key,
                                     size_t size, void *value) {
    const char *copy = oclw__arena_copy(arena, key, size);
    *place = copy ? OCLW__ARENA_NEW(arena, oclw__table, 1) : NULL;
    if (!*place) return NULL;
    (*place)->key = copy;
    (*place)->value = value;
    return *place;
}

static void *oclw__table_find(oclw__table *table, const char *key) {
    table = *oclw__table_place(&table, key, strlen(key));
    return table ? table->value : NULL;
}

/* Returns the key's value, which is this one unless it had another; NULL if memory runs out. */
static void *oclw__table_add(oclw__arena *arena, oclw__table **table, const char *key,
                             void *value) {
    table = oclw__table_place(table, key, strlen(key));
    if (!*table) oclw__table_fill(arena, table, key, strlen(key), value);
    return *table ? (*table)->value : NULL;
}
