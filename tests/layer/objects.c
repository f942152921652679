/* The table from handles to records, and the application's balance of retains and releases. */
#include "internal.h"

static const struct {
    const char *name;
    cl_int invalid;
} kinds[] = {
    [CONTEXT] = {"cl_context", CL_INVALID_CONTEXT},
    [QUEUE] = {"cl_command_queue", CL_INVALID_COMMAND_QUEUE},
    [MEM] = {"cl_mem", CL_INVALID_MEM_OBJECT},
    [PROGRAM] = {"cl_program", CL_INVALID_PROGRAM},
    [KERNEL] = {"cl_kernel", CL_INVALID_KERNEL},
    [EVENT] = {"cl_event", CL_INVALID_EVENT},
    [SAMPLER] = {"cl_sampler", CL_INVALID_SAMPLER},
    [SVM] = {"SVM allocation", CL_INVALID_VALUE},
};

typedef struct bucket {
    object *first;
} bucket;

static bucket *buckets;
static size_t bucket_count, population;

static object **chain(const void *handle) {
    uint64_t hash = (uintptr_t)handle * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    return &buckets[hash & (bucket_count - 1)].first;
}

static void insert(object *self) {
    self->next = *chain(self->handle);
    *chain(self->handle) = self;
}

static void enlarge_table(void) {
    bucket *old = buckets;
    size_t old_count = bucket_count;
    bucket_count = old_count ? 2 * old_count : 256;
    buckets = allocate(bucket_count * sizeof *buckets);
    for (size_t i = 0; i < old_count; i++) {
        while (old[i].first) {
            object *moved = old[i].first;
            old[i].first = moved->next;
            insert(moved);
        }
    }
    free(old);
}

static void unlist(object *self) {
    object **link = chain(self->handle);
    while (*link && *link != self) link = &(*link)->next;
    if (!*link) return;
    *link = self->next;
    population--;
}

static void retain(object *self) {
    if (self->references++) return;
    counters[STRICT_LIVE_CONTEXTS + self->kind]++;
    counters[STRICT_LIVE_OBJECTS]++;
}

void *object_add(object_kind of, void *handle, size_t record_size, void *parent) {
    /* A driver may reuse the address of an object whose children we still track. */
    object *stale = object_find(of, handle);
    if (stale) unlist(stale);
    if (population++ >= bucket_count) enlarge_table();

    object *self = allocate(record_size);
    *self = (object){.handle = handle, .kind = of, .links = 1, .parent = object_link(parent)};
    if (self->parent) {
        self->parent->children++;
        self->context = self->parent->context;
    }
    insert(self);
    retain(self);
    return self;
}

void *object_find(object_kind of, const void *handle) {
    object *self = buckets ? *chain(handle) : NULL;
    while (self && (self->handle != handle || self->kind != of)) self = self->next;
    return self;
}

void report_stale(object_kind of, const void *handle, function called) {
    if (handle) report(STRICT_BAD_HANDLE, called, "%p is not a live %s", handle, kinds[of].name);
}

void *object_require(object_kind of, const void *handle, function called) {
    object *self = object_find(of, handle);
    if (self && self->references) return self;
    report_stale(of, handle, called);
    return NULL;
}

void *object_link(void *record) {
    if (record) ((object *)record)->links++;
    return record;
}

void object_unlink(void *record) {
    object *self = record;
    while (self && --self->links == 0) {
        object *parent = self->parent;
        if (self->on_free) self->on_free(self);
        free(self);
        self = parent;
    }
}

void object_release(object *self, function called) {
    if (--self->references) return;
    counters[STRICT_LIVE_CONTEXTS + self->kind]--;
    counters[STRICT_LIVE_OBJECTS]--;

    object *first = object_link(self); /* keeps all its ancestors' records through the loop */
    for (; self && !self->references && !self->children; self = self->parent) {
        self->ended = true;
        unlist(self);
        if (self->on_end) self->on_end(self, called);
        if (self->parent) self->parent->children--;
        self->links--;
    }
    object_unlink(first);
}

/* An object that only its children keep alive may be fetched by a query and retained again. */
static cl_int count_retain(object_kind of, const void *handle, function called) {
    (void)enter(called);
    lock();
    object *self = object_find(of, handle);
    if (self)
        retain(self);
    else
        report_stale(of, handle, called);
    unlock();
    return self ? CL_SUCCESS : kinds[of].invalid;
}

/* Comes before the driver's release, after which another thread may be given the same address. */
static cl_int count_release(object_kind of, const void *handle, function called) {
    (void)enter(called);
    lock();
    object *self = object_require(of, handle, called);
    cl_int error = self ? CL_SUCCESS : kinds[of].invalid;
    if (self && of == QUEUE) queue_mark_flushed((queue *)self, ((queue *)self)->enqueued);
    if (self) object_release(self, called);
    unlock();
    return error;
}

#define COUNTED(name, count, type, of)               \
    cl_int layer_##name(type handle) {               \
        cl_int error = count(of, handle, FN_##name); \
        return error ? error : driver.name(handle);  \
    }
#define RETAIN_AND_RELEASE(name, type, of)          \
    COUNTED(clRetain##name, count_retain, type, of) \
    COUNTED(clRelease##name, count_release, type, of)

RETAIN_AND_RELEASE(Context, cl_context, CONTEXT)
RETAIN_AND_RELEASE(CommandQueue, cl_command_queue, QUEUE)
RETAIN_AND_RELEASE(MemObject, cl_mem, MEM)
RETAIN_AND_RELEASE(Program, cl_program, PROGRAM)
RETAIN_AND_RELEASE(Kernel, cl_kernel, KERNEL)
RETAIN_AND_RELEASE(Event, cl_event, EVENT)
RETAIN_AND_RELEASE(Sampler, cl_sampler, SAMPLER)
