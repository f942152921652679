/* -- State: who has the newest value of each byte -------------------------------------------------
 *
 * A holder is the host or a device. A root is divided into stretches, each with a flag for every
 * holder: whether its copy of those bytes is valid. With no flag set, the bytes are undefined. Only
 * this file changes a flag, in one of these ways:
 *
 *     transition   when                                    flags of the extent afterwards
 *     gain         a holder has been brought the bytes     as before, plus that holder's
 *     write        a command or the host writes them       only that holder's; for a discard, none
 *     drop         a holder's copy goes, or is in doubt    as before, but not that holder's
 *     trust        a holder may have changed them unseen   only that holder's, if it was valid
 *     sweep        a wait has found that work was lost     none where it wrote, and a mark
 *
 * If the host alone is valid, it may be writing the bytes at any moment. So a device gains only
 * bytes that a command has named. SVM has one copy, which counts as its device's.
 *
 * The root is locked throughout. A transition cannot fail, so one on a part of the root needs
 * oclw__state_prepare or oclw__state_reserve first, to allocate the stretches that it may cut. */

#define OCLW__HOST ((size_t)0)
#define OCLW__NOBODY SIZE_MAX
#define OCLW__SPARE_STRETCHES 8

/* Holder 0 is the host, and the devices follow. */
static inline size_t oclw__holder(const oclw_device *device) { return device->index + 1; }

static inline bool *oclw__flags(oclw__stretch *stretch) { return (bool *)(stretch + 1); }

/* The flags take whole words. */
static inline size_t oclw__stretch_size(const oclw_runtime *rt) {
    return sizeof(oclw__stretch) + (rt->device_count / 8 + 1) * 8;
}

/* NULL past the root's end. */
static inline oclw__stretch *oclw__stretch_at(const oclw__root *root, uintptr_t offset) {
    return (oclw__stretch *)oclw__span_find(root->stretches, oclw__extent_at(offset, 1));
}

static inline oclw__stretch *
oclw__stretch_after(const oclw__root *root, const oclw__stretch *stretch, oclw__extent extent) {
    return stretch->span.at.end < extent.end ? oclw__stretch_at(root, stretch->span.at.end) : NULL;
}

/* The stretches that overlap an extent, which is not empty. */
#define OCLW__EACH_STRETCH(stretch, root, extent)                                  \
    for (oclw__stretch *stretch = oclw__stretch_at(root, (extent).start); stretch; \
         stretch = oclw__stretch_after(root, stretch, extent))

static size_t oclw__stretch_holders(const oclw__root *root, oclw__stretch *stretch) {
    size_t count = 0;
    for (size_t holder = 0; holder <= root->rt->device_count; holder++)
        count += oclw__flags(stretch)[holder];
    return count;
}

/* The invariants, for OCLW_ASSERT: stretches leave no gap, and a valid copy has somewhere to be. */
static inline bool oclw__state_sound(oclw__root *root, oclw__extent extent) {
    uintptr_t reached = extent.start;
    OCLW__EACH_STRETCH (stretch, root, extent) {
        if (stretch->span.at.start > reached) return false;
        reached = stretch->span.at.end;
        if (oclw__flags(stretch)[OCLW__HOST] && (!root->host || root->kind == OCLW__SHARED))
            return false;
        for (size_t i = 0; i < root->rt->device_count; i++)
            if (oclw__flags(stretch)[i + 1] && !oclw__span_find(root->blocks[i], stretch->span.at))
                return false;
    }
    return reached >= extent.end && oclw__root_locked(root) && !(root->wrap && root->pin.mem);
}

/* -- Cutting and joining stretches -- */

/* The first stretch is part of the root's own allocation. */
static void oclw__state_init(oclw__root *root) {
    oclw__stretch *stretch = (oclw__stretch *)(root + 1);
    oclw__flags(stretch)[OCLW__HOST] = root->kind == OCLW__WRAPPED;
    stretch->span.at = oclw__extent_of(&root->whole);
    stretch->span.owner = stretch;
    root->stretches = &stretch->span;
    root->swept = oclw__atomic_get(&root->rt->losses);
}

/* Frees a tree of stretches, or a chain of spares. */
static void oclw__stretches_free(oclw__root *root, oclw__span *stretch) {
    if (stretch->below) oclw__stretches_free(root, stretch->below);
    if (stretch->above) oclw__stretches_free(root, stretch->above);
    if ((void *)stretch != (void *)(root + 1)) oclw__free(&root->rt->heap, stretch);
}

static void oclw__spare_add(oclw__root *root, oclw__span *stretch) {
    stretch->below = root->spares;
    stretch->above = NULL;
    root->spares = stretch;
    root->spare_count++;
}

/* Allocates spare stretches for this many transitions: two each, as one may cut at both ends. */
static oclw_status oclw__state_reserve(oclw__root *root, size_t transitions) {
    while (root->spare_count < 2 * transitions) {
        void *stretch = oclw__alloc_raw(&root->rt->heap, oclw__stretch_size(root->rt));
        if (!stretch) return oclw__fail_memory(root->rt, "the state of a part of a buffer");
        oclw__spare_add(root, (oclw__span *)stretch);
    }
    return OCLW_OK;
}

/* The same for one transition, which on the whole root cuts nothing. */
static oclw_status oclw__state_prepare(oclw__root *root, oclw__extent extent) {
    return oclw__is_whole(root, extent) ? OCLW_OK : oclw__state_reserve(root, 1);
}

static void oclw__state_cut(oclw__root *root, uintptr_t offset) {
    oclw__stretch *stretch = oclw__stretch_at(root, offset);
    if (!stretch || stretch->span.at.start == offset) return;
    OCLW_ASSERT(root->spares);
    oclw__span *rest = root->spares;
    root->spares = rest->below;
    root->spare_count--;
    memcpy(rest, stretch, oclw__stretch_size(root->rt));
    oclw__extent extent = {offset, stretch->span.at.end};
    stretch->span.at.end = offset;
    oclw__span_add(&root->stretches, rest, extent, rest);
}

/* Joins neighbours with equal flags, in and next to an extent, so that stretches do not pile up
 * over time. */
static void oclw__state_join(oclw__root *root, oclw__extent extent) {
    if (oclw__is_whole(root, root->stretches->at)) return;
    oclw__stretch *stretch = oclw__stretch_at(root, extent.start - (extent.start > 0)), *next;
    while (stretch->span.at.end <= extent.end &&
           (next = oclw__stretch_at(root, stretch->span.at.end)) != NULL) {
        if (memcmp(oclw__flags(stretch), oclw__flags(next), root->rt->device_count + 1) != 0) {
            stretch = next;
            continue;
        }
        oclw__span_remove(&root->stretches, &next->span);
        stretch->span.at.end = next->span.at.end;
        if (root->spare_count < OCLW__SPARE_STRETCHES)
            oclw__spare_add(root, &next->span);
        else /* It is not the first stretch, which is never the later of two. */
            oclw__free(&root->rt->heap, next);
    }
}

/* -- Questions -- */

/* Whether the holder has all of the extent. */
static inline bool oclw__state_has(const oclw__root *root, oclw__extent extent, size_t holder) {
    oclw__stretch *top = (oclw__stretch *)root->stretches;
    if (oclw__covers(top->span.at, extent)) return oclw__flags(top)[holder];
    OCLW__EACH_STRETCH (stretch, root, extent)
        if (!oclw__flags(stretch)[holder]) return false;
    return true;
}

/* Whether the holder has all of the extent, and no other has any of it. */
static bool oclw__state_has_alone(const oclw__root *root, oclw__extent extent, size_t holder) {
    OCLW__EACH_STRETCH (stretch, root, extent)
        if (!oclw__flags(stretch)[holder] || oclw__stretch_holders(root, stretch) > 1) return false;
    return true;
}

/* Whether the holder has any of the extent. */
static bool oclw__state_has_some(const oclw__root *root, oclw__extent extent, size_t holder) {
    OCLW__EACH_STRETCH (stretch, root, extent)
        if (oclw__flags(stretch)[holder]) return true;
    return false;
}

/* Whether some of the extent would have to be brought to the holder. Undefined bytes need not be,
 * so this is not the opposite of oclw__state_has. */
static bool oclw__state_lacks(const oclw__root *root, oclw__extent extent, size_t holder) {
    OCLW__EACH_STRETCH (stretch, root, extent)
        if (!oclw__flags(stretch)[holder] && oclw__stretch_holders(root, stretch)) return true;
    return false;
}

/* Where to get a stretch: from the host, a device in this context, any, or else OCLW__NOBODY. */
static size_t oclw__stretch_source(const oclw__root *root, oclw__stretch *stretch,
                                   cl_context context) {
    size_t source = OCLW__NOBODY;
    for (size_t holder = 0; holder <= root->rt->device_count; holder++) {
        if (!oclw__flags(stretch)[holder]) continue;
        if (holder == OCLW__HOST || root->rt->devices[holder - 1].context == context) return holder;
        if (source == OCLW__NOBODY) source = holder;
    }
    return source;
}

/* Bytes that a holder has not got, and one source for all of them: OCLW__NOBODY if they are
 * undefined. */
typedef struct {
    oclw__extent at;
    size_t source;
} oclw__gap;

/* Finds the first gap in the extent, or returns false. `context` is the holder's. */
static bool oclw__state_gap(const oclw__root *root, oclw__extent extent, size_t holder,
                            cl_context context, oclw__gap *gap) {
    bool found = false;
    if (extent.start == extent.end) return false;
    OCLW__EACH_STRETCH (stretch, root, extent) {
        bool missing = !oclw__flags(stretch)[holder];
        size_t source = oclw__stretch_source(root, stretch, context);
        if (found && (!missing || source != gap->source)) break;
        if (!missing) continue;
        oclw__extent part = oclw__intersection(stretch->span.at, extent);
        gap->at = found ? oclw__hull(gap->at, part) : part;
        gap->source = source;
        found = true;
    }
    return found;
}

/* -- Transitions -- */

static void oclw__state_set(oclw__root *root, oclw__extent extent, size_t holder, bool valid) {
    oclw__state_cut(root, extent.start);
    oclw__state_cut(root, extent.end);
    OCLW__EACH_STRETCH (stretch, root, extent) oclw__flags(stretch)[holder] = valid;
    oclw__state_join(root, extent);
    OCLW_ASSERT(oclw__state_sound(root, extent));
}

static void oclw__state_gain(oclw__root *root, oclw__extent extent, size_t holder) {
    oclw__state_set(root, extent, holder, true);
}

static void oclw__state_drop(oclw__root *root, oclw__extent extent, size_t holder) {
    oclw__state_set(root, extent, holder, false);
}

/* Makes the holder the only valid one, or with OCLW__NOBODY leaves none. */
static inline void oclw__stretch_give(const oclw__root *root, oclw__stretch *stretch,
                                      size_t holder) {
    if (root->kind == OCLW__SHARED) holder = oclw__holder(root->home);
    for (size_t i = 0, last = root->rt->device_count; i <= last; i += 8)
        memset(oclw__flags(stretch) + i, 0, 8);
    if (holder != OCLW__NOBODY) oclw__flags(stretch)[holder] = true;
}

/* `writer` has no queue if the write is the host's, or is known to be done. */
static inline void oclw__state_write(oclw__root *root, oclw__extent extent, size_t holder,
                                     oclw__use writer) {
    if (oclw__is_whole(root, extent) && oclw__is_whole(root, root->stretches->at)) {
        oclw__stretch_give(root, (oclw__stretch *)root->stretches, holder);
    } else if (holder == OCLW__NOBODY || !oclw__state_has_alone(root, extent, holder)) {
        oclw__state_cut(root, extent.start);
        oclw__state_cut(root, extent.end);
        OCLW__EACH_STRETCH (stretch, root, extent) oclw__stretch_give(root, stretch, holder);
        oclw__state_join(root, extent);
    }
    oclw__writes_note(root, extent, writer);
    root->finished = false;
    OCLW_ASSERT(oclw__state_sound(root, extent));
}

/* Makes a holder the only valid one wherever it is valid, since it may have changed those bytes
 * without telling oclw. It cuts no stretch. */
static void oclw__state_trust(oclw__root *root, size_t holder) {
    oclw__extent whole = oclw__extent_of(&root->whole);
    OCLW__EACH_STRETCH (stretch, root, whole)
        if (oclw__flags(stretch)[holder]) oclw__stretch_give(root, stretch, holder);
    oclw__state_join(root, whole);
}

/* It cuts no stretch, as that could fail, so some of the bytes may still be flagged valid. The mark
 * is what keeps them from being read. */
static void oclw__state_mark_lost(oclw__root *root, oclw__extent lost) {
    oclw__mark_lost(root, lost);
    OCLW__EACH_STRETCH (stretch, root, lost)
        if (oclw__covers(lost, stretch->span.at)) oclw__stretch_give(root, stretch, OCLW__NOBODY);
}

/* Finds the bytes that lost work has touched. */
OCLW__COLD static void oclw__state_lose(oclw__root *root) {
    /* If a block's last write was lost, an upload to it may have been too. So its device's copy is
     * dropped wherever there is another. */
    oclw__extent whole = oclw__extent_of(&root->whole);
    OCLW__EACH_STRETCH (stretch, root, whole) {
        if (oclw__stretch_holders(root, stretch) < 2) continue;
        for (size_t i = 0; i < root->rt->device_count; i++) {
            oclw__block *block =
                (oclw__block *)oclw__span_after(root->blocks[i], stretch->span.at.start);
            for (; block && block->span.at.start < stretch->span.at.end;
                 block = oclw__block_next(root, block->device, block))
                if (oclw__use_lost(block->users.last_write)) oclw__flags(stretch)[i + 1] = false;
        }
        if (!oclw__stretch_holders(root, stretch)) oclw__state_mark_lost(root, stretch->span.at);
    }

    /* Bytes that one device alone has are traced by the list of pending writes. */
    if (root->writes_missed) oclw__state_mark_lost(root, whole);
    root->writes_missed = false;
    oclw__write *writes = root->writes;
    for (size_t i = root->write_count; i--;) {
        if (!oclw__use_lost(writes[i].use)) continue;
        oclw__state_mark_lost(root, writes[i].at);
        writes[i] = writes[--root->write_count];
    }
}

/* Brings the flags and marks up to date, if any wait has found lost work since the last sweep. */
static inline void oclw__state_sweep(oclw__root *root) {
    long losses = oclw__atomic_get(&root->rt->losses);
    if (root->swept == losses || root->retired) return;
    root->swept = losses;
    oclw__state_lose(root);
}

/* Fails if the bytes must not pass for a result. */
static inline oclw_status oclw__readable(oclw__root *root, oclw__extent extent) {
    oclw__state_sweep(root);
    return root->mark_count ? oclw__marks_check(root, extent) : OCLW_OK;
}
