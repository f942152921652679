/* -- Allocation, lists, hashes and growing text ------------------------------------------------ */

#if defined(__MINGW32__) && !defined(__clang__)
#define OCLW__PRINTF(at, first) __attribute__((format(__MINGW_PRINTF_FORMAT, at, first)))
#elif defined(__GNUC__)
#define OCLW__PRINTF(at, first) __attribute__((format(printf, at, first)))
#else
#define OCLW__PRINTF(at, first)
#endif

/* Keeps the paths that lead to a failure out of the way of those that launch. */
#ifdef __GNUC__
#define OCLW__COLD __attribute__((cold))
#else
#define OCLW__COLD
#endif

/* Checks oclw's own invariants. It is off unless the user defines it, say as assert. */
#ifndef OCLW_ASSERT
#define OCLW_ASSERT(condition) ((void)(0 && (condition)))
#endif

#define OCLW__COUNT(array) (sizeof(array) / sizeof *(array))
#define OCLW__MIN(a, b) ((a) < (b) ? (a) : (b))
#define OCLW__MAX(a, b) ((a) > (b) ? (a) : (b))
#define OCLW__MIB ((size_t)1 << 20)

/* An initializer that zeroes any struct, without a warning in either language. */
/* clang-format off */
#ifdef __cplusplus
#define OCLW__ZERO {}
#else
#define OCLW__ZERO {0}
#endif
/* clang-format on */

#define OCLW__TRY(call)                      \
    do {                                     \
        oclw_status oclw__tried = (call);    \
        if (oclw__tried) return oclw__tried; \
    } while (0)

static oclw_status oclw__first(oclw_status a, oclw_status b) { return a ? a : b; }

/* a * b + c, unless that overflows. */
static bool oclw__mul_add(size_t a, size_t b, size_t c, size_t *result) {
    bool narrow = !((a | b | c) >> (sizeof a * CHAR_BIT / 2)); /* It spares a division. */
    if (!narrow && b && a > (SIZE_MAX - c) / b) return false;
    *result = a * b + c;
    return true;
}

/* An allocator with no callbacks is malloc. None of these reports a failure. */
static void *oclw__alloc_raw(const oclw_allocator *heap, size_t size) {
    return heap->alloc ? heap->alloc(size ? size : 1, heap->user) : malloc(size ? size : 1);
}

static void oclw__free(const oclw_allocator *heap, void *memory) {
    if (!heap->free)
        free(memory);
    else if (memory)
        heap->free(memory, heap->user);
}

static void *oclw__alloc(const oclw_allocator *heap, size_t count, size_t size) {
    void *memory = oclw__mul_add(count, size, 0, &size) ? oclw__alloc_raw(heap, size) : NULL;
    return memory ? memset(memory, 0, size) : NULL;
}

/* `count` zeroed objects. */
#define OCLW__NEW(heap, type, count) ((type *)oclw__alloc(heap, count, sizeof(type)))

/* Returns `items` with room for `needed` of them, or NULL with `items` untouched. */
static void *oclw__grow(const oclw_allocator *heap, void *items, size_t *capacity, size_t needed,
                        size_t item_size) {
    if (items && needed <= *capacity) return items;
    size_t larger = OCLW__MAX(needed, *capacity * 2 + 8), bytes;
    void *grown = oclw__mul_add(larger, item_size, 0, &bytes) ? oclw__alloc_raw(heap, bytes) : NULL;
    if (!grown) return NULL;
    if (items) memcpy(grown, items, *capacity * item_size);
    oclw__free(heap, items);
    *capacity = larger;
    return grown;
}

/* A copy of `size` bytes, with a terminator after them. */
static char *oclw__copy_bytes(const oclw_allocator *heap, const void *bytes, size_t size) {
    char *copy = size < SIZE_MAX ? (char *)oclw__alloc_raw(heap, size + 1) : NULL;
    if (!copy) return NULL;
    if (size) memcpy(copy, bytes, size);
    copy[size] = 0;
    return copy;
}

static char *oclw__copy_string(const oclw_allocator *heap, const char *string) {
    return oclw__copy_bytes(heap, string, strlen(string));
}

/* Doubly linked lists. The link is an object's first member, and a zeroed list is empty. */
typedef struct oclw__link {
    struct oclw__link *previous, *next;
} oclw__link;

typedef struct {
    oclw__link *first, *last;
} oclw__list;

#define OCLW__EACH(type, item, list) \
    for (type *item = (type *)(list).first; item; item = (type *)item->link.next)

static void oclw__list_add(oclw__list *list, oclw__link *link) {
    link->previous = NULL;
    link->next = list->first;
    if (list->first)
        list->first->previous = link;
    else
        list->last = link;
    list->first = link;
}

static void oclw__list_remove(oclw__list *list, oclw__link *link) {
    if (list->first == link) list->first = link->next;
    if (list->last == link) list->last = link->previous;
    if (link->previous) link->previous->next = link->next;
    if (link->next) link->next->previous = link->previous;
}

/* Spreads every bit of x over the result, and maps no two values to one. */
static uint64_t oclw__mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9u;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBu;
    return x ^ (x >> 31);
}

static uint64_t oclw__hash(const char *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++) hash = hash * 257 + (unsigned char)bytes[i];
    return oclw__mix(hash);
}

/* Moves *text past the prefix, if it starts with that. */
static bool oclw__skip_prefix(const char **text, const char *prefix) {
    size_t size = strlen(prefix);
    if (strncmp(*text, prefix, size) != 0) return false;
    *text += size;
    return true;
}

/* Text or bytes that grow. Once memory runs out it only sets `failed`, so one check is enough. */
typedef struct {
    const oclw_allocator *heap;
    char *data; /* terminated; NULL until the first addition */
    size_t size, capacity;
    bool failed;
} oclw__text;

static oclw__text oclw__text_new(const oclw_allocator *heap) {
    oclw__text text = {heap, NULL, 0, 0, false};
    return text;
}

static void oclw__text_free(oclw__text *text) {
    oclw__free(text->heap, text->data);
    *text = oclw__text_new(text->heap);
}

static const char *oclw__text_string(const oclw__text *text) {
    return text->data ? text->data : "";
}

/* Adds `size` bytes for the caller to fill, and returns them. */
static char *oclw__text_extend(oclw__text *text, size_t size) {
    if (text->failed || size >= SIZE_MAX - text->size) {
        text->failed = true;
        return NULL;
    }
    char *data =
        (char *)oclw__grow(text->heap, text->data, &text->capacity, text->size + size + 1, 1);
    text->failed = !data;
    if (!data) return NULL;
    text->data = data;
    text->size += size;
    data[text->size] = 0;
    return data + text->size - size;
}

static void oclw__text_add(oclw__text *text, const void *bytes, size_t size) {
    char *room = oclw__text_extend(text, size);
    if (room && size) memcpy(room, bytes, size);
}

OCLW__PRINTF(2, 0)
static void oclw__text_vprint(oclw__text *text, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int size = vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *room = oclw__text_extend(text, size < 0 ? SIZE_MAX : (size_t)size);
    if (room) vsnprintf(room, (size_t)size + 1, format, args);
}

OCLW__PRINTF(2, 3)
static void oclw__text_print(oclw__text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    oclw__text_vprint(text, format, args);
    va_end(args);
}
