/* -- Roots: what is behind a buffer, its slices, or an image --------------------------------------
 *
 * A root knows where its bytes are: on the host, and in a block on each device that has used them.
 * state.c tracks which of those copies are valid, and marks.c which bytes a failure has touched. At
 * most one CL_MEM_USE_HOST_PTR object, the wrap or the pin, lies over the host's bytes.
 *
 * A handle is open until the user has freed it. Once the whole and all slices are closed, the root
 * is retired: it gives up its memory. The structs last until nothing holds them; see handle.c. */

typedef enum {
    OCLW__ALLOCATED,
    OCLW__WRAPPED, /* the host's bytes are the user's array */
    OCLW__SHARED,  /* SVM: one copy, the device's, which the host can map */
    OCLW__ADOPTED
} oclw__root_kind;

typedef struct oclw__root oclw__root;

/* An oclw_image is one too: the whole of a root that is an image, or a slice of a buffer. */
struct oclw_buffer {
    oclw__link link; /* a slice in root->slices; else the root in rt->roots */
    oclw__root *root;
    size_t offset, size;
    long serial; /* see oclw__buffer_number */
    bool is_slice;
    const oclw_image_desc *image;   /* NULL for a buffer */
    oclw_type element;              /* the type of its numbers; see oclw_buffer_info */
    size_t lanes;                   /* how many of them make one element; 0 if unknown */
    size_t view_hint, overlay_hint; /* where view.c last found each; under the root's lock */
    size_t opens;                   /* frees to come, or 0 if closed; under the root's lock */
    size_t holds; /* references: being open, each slice, each named argument; under rt->lock */
    bool owned;   /* by a kernel */
};

/* Neighbouring bytes that are in one state. A flag for each holder follows it; see state.c. */
typedef struct {
    oclw__span span;
} oclw__stretch;

typedef struct {
    oclw__extent at;
    oclw__use use;
} oclw__write;

typedef struct {
    oclw__extent at;
    uint64_t ticket; /* of the thread whose call was refused; 0 if the bytes are lost */
} oclw__mark;

/* What a root's steady launches need to know of it, and what they leave behind; see steady.c. */
typedef struct {
    oclw_queue *queue;         /* of the last operation */
    oclw__atomic queue_number; /* that queue's, while the root is resident there; else 0 */

    oclw__block *block; /* the queue's device has all of the root in it */
    size_t alignment;   /* the most that a kernel may ask of the block */
    bool allows[2];     /* whether a launch may read ([0]), and write ([1]), all of the root */
    struct {
        uint64_t serial; /* 0 if there is none */
        oclw__extent at; /* covers all of them */
    } last[2];           /* of the launches that read, and that wrote; not yet among the users */
} oclw__residence;

struct oclw__root {
    oclw_buffer whole;
    oclw_runtime *rt;
    oclw__root_kind kind;
    oclw_device *home;     /* of SVM or an adopted object, whose block there is for good */
    oclw_image_desc image; /* zeros for a buffer */
    bool gl;               /* see gl.c */
    cl_mem parent;         /* if adopted: the object that it is, or is a part of */
    oclw__extent array;    /* the user's memory that it wraps or was adopted over, if any */
    oclw__span span;       /* of an array that is not empty (see arrays.c); or in rt->adopted */
    oclw__atomic constant; /* every wrap of the array so far was a const one */

    oclw__mutex mutex; /* guards the rest; take it with oclw__root_lock */
    oclw__residence residence;
    char *label;
    oclw__list slices; /* they come and go under the mutex alone, which ends no residence */
    size_t slice_count;
    bool retired; /* its memory has been given up */

    /* state.c */
    oclw__span *stretches; /* they cover the root */
    oclw__span *spares;    /* stretches in reserve, linked by `below` */
    size_t spare_count;
    long swept; /* rt->losses at the last sweep */

    /* writes.c */
    oclw__write *writes, first_write;
    size_t write_count, write_capacity;
    bool writes_missed; /* one could not be noted, so any loss marks the whole root */

    /* marks.c */
    oclw__mark *marks, first_mark;
    size_t mark_count, mark_capacity;

    unsigned char *host; /* unless wrapped, NULL until it is needed */
    void *host_allocation;
    oclw__users host_users; /* uploads, and commands on the wrap */
    bool gl_held;           /* the operation under way has it from OpenGL; see gl.c */
    bool mapped;            /* SVM that the host may use */
    oclw__span **blocks;    /* a set for each device: one block or none, or else windows */

    /* place.c and move.c */
    oclw__block *wrap;
    oclw__pin pin;
    bool unwrappable; /* it is a guest (see arrays.c), or a driver refused to wrap or pin it */
    bool unsaved;     /* the operation under way has given up the only copy of some bytes */
    size_t alignment; /* the most that a kernel has asked for */
    uint64_t traffic; /* the cost in bytes of its uploads and downloads, to repay a wrap or pin */
    bool finished;    /* the host has it only because of oclw_finish */
    unsigned refills; /* uploads for that reason */

    /* results.c */
    bool fetched;     /* the host has read it before */
    oclw__use result; /* its last write, if that counts in the queue's `results` */

    /* loan.c */
    size_t loans;        /* that have not been released */
    oclw__list borrowed; /* every loan since `loans` was last 0 */
    oclw_queue *borrower;
};

static inline bool oclw__root_resident(oclw__root *root) {
    return oclw__atomic_get(&root->residence.queue_number) != 0;
}

/* Takes a root back from the queue that it is resident on, and enters that queue's steady launches
 * among its users. The caller has just taken the root's mutex. */
static void oclw__root_recall(oclw__root *root) {
    oclw__residence *residence = &root->residence;
    oclw_queue *queue = residence->queue;
    oclw__lock(&queue->lock);
    oclw__atomic_set(&residence->queue_number, 0);
    oclw__unlock(&queue->lock);
    for (int writes = 0; writes < 2; writes++) {
        oclw__use use = {queue, residence->last[writes].serial};
        if (!use.serial) continue;
        oclw__users_extend(&residence->block->users, use, oclw__everything, writes != 0);
        if (residence->block == root->wrap)
            oclw__users_extend(&root->host_users, use, residence->last[writes].at, writes != 0);
    }
}

static inline void oclw__root_lock(oclw__root *root) {
    oclw__lock(&root->mutex);
    if (oclw__root_resident(root)) oclw__root_recall(root);
}

static inline void oclw__root_unlock(oclw__root *root) { oclw__unlock(&root->mutex); }

/* For OCLW_ASSERT: whether any thread holds the lock, which need not be this one. */
static inline bool oclw__root_locked(oclw__root *root) {
#ifndef OCLW_NO_THREADS
    if (oclw__try_lock(&root->mutex)) {
        oclw__unlock(&root->mutex);
        return false;
    }
#endif
    return !oclw__root_resident(root);
}

/* For messages: OCLW__ROOT in the format, and OCLW__ROOT_ARGS among the arguments. */
#define OCLW__ROOT "%s (%zu bytes)"
#define OCLW__ROOT_ARGS(root) oclw__root_name(root), (root)->whole.size

static inline bool oclw__is_image(const oclw__root *root) { return root->image.type != 0; }

/* Whether the root stands for memory of the user's, which must get the newest bytes back. */
static inline bool oclw__is_external(const oclw__root *root) {
    return root->kind == OCLW__WRAPPED || root->kind == OCLW__ADOPTED;
}

static const char *oclw__root_name(const oclw__root *root) {
    return root->label ? root->label : oclw__is_image(root) ? "an image" : "a buffer";
}

static bool oclw__root_constant(oclw__root *root) { return oclw__atomic_get(&root->constant) != 0; }

static inline oclw__spec oclw__root_spec(const oclw__root *root) {
    oclw__spec spec = OCLW__ZERO;
    spec.size = root->whole.size;
    return oclw__is_image(root) ? oclw__image_spec(&root->image) : spec;
}

static inline oclw__extent oclw__extent_of(const oclw_buffer *buffer) {
    return oclw__extent_at(buffer->offset, buffer->size);
}

static inline bool oclw__is_whole(const oclw__root *root, oclw__extent extent) {
    return oclw__extent_size(extent) == root->whole.size;
}

/* The device's block that has room for all of the extent, or NULL. Its bytes need not be valid. */
static inline oclw__block *oclw__block_over(const oclw__root *root, const oclw_device *device,
                                            oclw__extent extent) {
    const oclw__span *span = root->blocks[device->index];
    while (span && !oclw__covers(span->at, extent))
        span = extent.start < span->at.start ? span->below : span->above;
    return span ? (oclw__block *)span->owner : NULL;
}

/* The device's blocks in turn: start with NULL. */
static oclw__block *oclw__block_next(const oclw__root *root, const oclw_device *device,
                                     const oclw__block *block) {
    return (oclw__block *)oclw__span_after(root->blocks[device->index],
                                           block ? block->span.at.end : 0);
}

/* Whether waiting for any command on the root may be waiting for a gate. */
static bool oclw__root_gated(oclw__root *root) {
    oclw_runtime *rt = root->rt;
    if (!oclw__gated(rt)) return false;
    for (const oclw_device *device = rt->devices; device < rt->devices + rt->device_count; device++)
        for (oclw__block *block = NULL; (block = oclw__block_next(root, device, block)) != NULL;)
            if (oclw__users_gated(&block->users)) return true;
    return oclw__users_gated(&root->host_users);
}

static void oclw__block_attach(oclw__root *root, oclw__block *block, oclw__extent at, size_t lead) {
    oclw__span_add(&root->blocks[block->device->index], &block->span, at, block);
    block->lead = lead;
}

static bool oclw__buffer_is_open(const oclw_buffer *buffer) {
    oclw__root_lock(buffer->root);
    bool open = buffer->opens != 0;
    oclw__root_unlock(buffer->root);
    return open;
}

static bool oclw__same_bytes(const oclw_buffer *a, const oclw_buffer *b) {
    return a->root == b->root && a->offset == b->offset && a->size == b->size;
}

static bool oclw__share_bytes(const oclw_buffer *a, const oclw_buffer *b) {
    return a->root == b->root && oclw__overlap(oclw__extent_of(a), oclw__extent_of(b));
}
