/* -- Roots: the state behind a buffer, its slices, or an image ------------------------------------
 *
 * A root has a table of copies, one for each device, beside the host's. Each is valid or not; if
 * none is, the bytes are undefined. At most one block, root->wrap, lies over the host's bytes. */

typedef enum {
    OCLW__ALLOCATED,
    OCLW__WRAPPED, /* the host's bytes are the user's array */
    OCLW__SHARED,  /* SVM: the host's copy is valid exactly while it is mapped */
    OCLW__ADOPTED
} oclw__root_kind;

typedef struct {
    oclw__block *block;
    bool valid;
} oclw__copy;

typedef struct oclw__root oclw__root;

/* An oclw_image is one of these too, and is never a slice. */
struct oclw_buffer {
    oclw__link link; /* a slice in root->slices; else the root in rt->roots */
    oclw__root *root;
    size_t offset, size;
    bool is_slice;
    oclw_type element; /* what the wrapped pointer pointed to in C, if a number; else 0 */
    size_t view_hint;  /* under the root's lock */
    size_t opens;      /* frees to come; under the root's lock */
    size_t holds; /* what keeps the struct: being open, slices, arguments set; under rt->lock */
    bool owned;   /* by a kernel */
};

struct oclw__root {
    oclw_buffer whole;
    oclw_runtime *rt;
    oclw__root_kind kind;
    oclw_device *home;     /* of SVM or an adopted object */
    oclw_image_desc image; /* size.dims is 0 for a buffer */
    size_t pixel_size;
    oclw__span span;       /* in rt->wraps, for a wrapped array that is not empty */
    oclw__atomic constant; /* wrapped by oclw_buffer_wrap_const alone */

    oclw__mutex lock; /* guards the rest */
    char *label;
    oclw__list slices;
    size_t slice_count;
    oclw__use writer;
    bool retired;     /* every handle has been freed */
    bool spoiled;     /* by a failed command */
    bool fetched;     /* the host has read it before */
    bool result;      /* the last write counts in its queue's `results` */
    bool unwrappable; /* a driver has refused to wrap it */

    bool host_valid;
    unsigned char *host; /* unless wrapped, NULL until it is needed */
    void *host_allocation;
    oclw__users host_users; /* uploads, and commands on the wrap */
    oclw__copy *copies;

    oclw__block *wrap;
    size_t alignment; /* the most that a kernel has asked for */
    uint64_t traffic; /* what implicit transfers have cost so far, in bytes */
    bool finished;    /* its copies are invalid only because of oclw_finish */
    unsigned refills; /* uploads for that reason */

    size_t loans;
    oclw_queue *borrower;
    bool loan_writes;
};

/* For messages: OCLW__ROOT in the format, and OCLW__ROOT_ARGS among the arguments. */
#define OCLW__ROOT "%s (%zu bytes)"
#define OCLW__ROOT_ARGS(root) oclw__root_name(root), (root)->whole.size

static const char *oclw__root_name(const oclw__root *root) {
    return root->label ? root->label : root->image.size.dims ? "an image" : "a buffer";
}

static bool oclw__root_constant(oclw__root *root) { return oclw__atomic_get(&root->constant) != 0; }

static oclw__shape oclw__root_shape(const oclw__root *root) {
    oclw__shape shape;
    memset(&shape, 0, sizeof shape); /* Shapes are compared as bytes. */
    const oclw_range *size = &root->image.size;
    shape.size = size->dims ? root->pixel_size : root->whole.size;
    for (unsigned d = 0; d < size->dims; d++) shape.size *= shape.pixels[d] = size->size[d];
    shape.format = root->image.format;
    return shape;
}

/* It is in no list until it is published. */
static oclw__root *oclw__root_new(oclw_runtime *rt, oclw__root_kind kind, size_t size) {
    oclw__root *root = (oclw__root *)oclw__alloc(
        &rt->heap, 1, sizeof *root + rt->device_count * sizeof(oclw__copy));
    if (!root) {
        oclw__fail_memory(rt, "the record of a buffer");
        return NULL;
    }
    root->whole.root = root;
    root->whole.size = size;
    root->whole.opens = root->whole.holds = 1;
    root->rt = rt;
    root->kind = kind;
    root->copies = (oclw__copy *)(root + 1);
    oclw__mutex_init(&root->lock);
    return root;
}

static void oclw__root_delete(oclw__root *root) {
    const oclw_allocator *heap = &root->rt->heap;
    oclw__mutex_destroy(&root->lock);
    oclw__free(heap, root->label);
    oclw__free(heap, root);
}

static oclw_buffer *oclw__root_publish(oclw__root *root) {
    oclw__lock(&root->rt->lock);
    oclw__list_add(&root->rt->roots, &root->whole.link);
    oclw__unlock(&root->rt->lock);
    return &root->whole;
}

static bool oclw__same_bytes(const oclw_buffer *a, const oclw_buffer *b) {
    return a->root == b->root && a->offset == b->offset && a->size == b->size;
}

static bool oclw__share_bytes(const oclw_buffer *a, const oclw_buffer *b) {
    return a->root == b->root && a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

static bool oclw__buffer_is_open(const oclw_buffer *buffer) {
    oclw__lock(&buffer->root->lock);
    bool open = buffer->opens != 0;
    oclw__unlock(&buffer->root->lock);
    return open;
}

static void oclw__buffer_hold(oclw_buffer *buffer) {
    oclw__lock(&buffer->root->rt->lock);
    buffer->holds++;
    oclw__unlock(&buffer->root->rt->lock);
}

static void oclw__buffer_drop(oclw_buffer *buffer) {
    oclw__root *root = buffer->root;
    oclw_runtime *rt = root->rt;
    oclw__lock(&rt->lock);
    bool last_of_slice = buffer->is_slice && !--buffer->holds;
    bool last_of_root = (!buffer->is_slice || last_of_slice) && !--root->whole.holds;
    if (last_of_root) oclw__list_remove(&rt->roots, &root->whole.link);
    oclw__unlock(&rt->lock);
    if (last_of_slice) oclw__free(&rt->heap, buffer);
    if (last_of_root) oclw__root_delete(root);
}

/* Visits the live roots, or only those whose memory is the user's, each under its lock alone.
 * Returns the first failure. */
static oclw_status oclw__each_root(oclw_runtime *rt, bool users_memory,
                                   oclw_status (*visit)(oclw__root *)) {
    oclw_status status = OCLW_OK;
    for (oclw__root *root = NULL, *next;; root = next) {
        oclw__lock(&rt->lock);
        next = (oclw__root *)(root ? root->whole.link.next : rt->roots.first);
        while (next && users_memory && next->kind != OCLW__WRAPPED && next->kind != OCLW__ADOPTED)
            next = (oclw__root *)next->whole.link.next;
        if (next) next->whole.holds++;
        oclw__unlock(&rt->lock);
        if (root) oclw__buffer_drop(&root->whole);
        if (!next) return status;
        oclw__lock(&next->lock);
        if (!next->retired) status = oclw__first(status, visit(next));
        oclw__unlock(&next->lock);
    }
}

/* A valid copy, in this context if there is one; or NULL. */
static oclw__copy *oclw__valid_copy(const oclw__root *root, cl_context context) {
    oclw__copy *found = NULL;
    for (size_t i = root->rt->device_count; i--;) {
        if (!root->copies[i].valid) continue;
        found = &root->copies[i];
        if (found->block->device->context == context) break;
    }
    return found;
}

static bool oclw__root_defined(const oclw__root *root) {
    return root->host_valid || oclw__valid_copy(root, NULL);
}

static void oclw__invalidate(oclw__root *root) {
    static const oclw__use none = OCLW__ZERO;
    for (size_t i = 0; i < root->rt->device_count; i++) root->copies[i].valid = false;
    root->host_valid = root->finished = root->result = false;
    root->writer = none;
}

/* Makes the bytes undefined. The valid bits of SVM stay, as they say whether it is mapped. */
static void oclw__undefine(oclw__root *root) {
    static const oclw__use none = OCLW__ZERO;
    if (root->kind != OCLW__SHARED) oclw__invalidate(root);
    root->writer = none;
}

/* Learns what became of commands that failed after they were accepted. */
static void oclw__root_sweep(oclw__root *root) {
    if (!oclw__atomic_get(&root->rt->losses)) return;
    if (oclw__use_lost(root->writer)) {
        root->spoiled = true;
        oclw__undefine(root);
    }
    for (size_t i = 0; i < root->rt->device_count && root->kind != OCLW__SHARED; i++) {
        oclw__copy *copy = &root->copies[i];
        if (!copy->valid || !oclw__use_lost(copy->block->users.writer)) continue;
        copy->valid = false;
        root->spoiled = root->spoiled || !oclw__root_defined(root);
    }
}

static oclw_status oclw__root_readable(oclw__root *root) {
    oclw_runtime *rt = root->rt;
    oclw__root_sweep(root);
    if (!root->spoiled) return OCLW_OK;
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text,
                     "cannot read " OCLW__ROOT ": a command that should have written it failed; "
                     "overwrite it, or call oclw_clear_error",
                     OCLW__ROOT_ARGS(root));
    oclw__lock(&rt->lock);
    if (rt->message) oclw__text_print(&text, ". The first failure was: %s", rt->message);
    oclw__unlock(&rt->lock);
    return oclw__fail_text(rt, OCLW_ERROR_STALE, &text);
}

/* Marks a buffer that a failed command would have written. */
static void oclw__spoil(oclw_buffer *buffer) {
    oclw__root *root = buffer->root;
    oclw__lock(&root->lock);
    root->spoiled = root->spoiled || (!oclw__root_constant(root) && buffer->size);
    oclw__unlock(&root->lock);
}

/* Gives up a copy's block, whatever it holds. A wrap's commands are waited for first. */
static oclw_status oclw__copy_release(oclw__root *root, oclw__copy *copy) {
    oclw__block *block = copy->block;
    if (!block) return OCLW_OK;
    oclw_status status = block == root->wrap ? oclw__users_wait(&block->users, true) : OCLW_OK;
    if (block == root->wrap) {
        memset(&block->users, 0, sizeof block->users); /* Nothing may put off its release. */
        root->wrap = NULL;
    }
    copy->block = NULL;
    copy->valid = false;
    oclw__pool_give(block);
    return status;
}
