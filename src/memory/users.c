/* -- Users: the commands that a new one on the same memory must come after ------------------------
 *
 * A user is a command that may still be reading or writing some memory. OpenCL allows no two queues
 * to work on one memory object at once, so a block's users each count for all of it. The users of a
 * root's host bytes count only for their own extents.
 *
 * Call oclw__users_order before submitting a command, and oclw__users_add afterwards. Only the
 * first can fail, so it reserves the room that the second needs. */

static const oclw__extent oclw__everything = {0, UINTPTR_MAX};

/* As oclw__grow, for a list that starts out at `inner`, in its owner's struct, to spare the usual
 * case an allocation. */
static void *oclw__outgrow(oclw_runtime *rt, void *items, const void *inner, size_t *capacity,
                           size_t needed, size_t item_size) {
    if (needed <= *capacity) return items;
    size_t bytes = *capacity * item_size;
    void *grown = oclw__grow(&rt->heap, items == inner ? NULL : items, capacity, needed, item_size);
    return grown && items == inner ? memcpy(grown, inner, bytes) : grown;
}

typedef struct {
    oclw__use use;
    oclw__extent at;
    bool writes;
} oclw__user;

typedef struct {
    oclw__use last_write;
    oclw_queue *sole; /* the in-order queue of all users, if the list has room for one more */
    oclw__user *list, few[3];
    size_t count, capacity;
} oclw__users;

#define OCLW__EACH_USER(user, users) \
    for (oclw__user *user = (users)->list, *last = user + (users)->count; user < last; user++)

/* Makes an empty list, of one that is in use or all zeros. */
static void oclw__users_clear(oclw__users *users, oclw_runtime *rt) {
    if (users->capacity > OCLW__COUNT(users->few)) oclw__free(&rt->heap, users->list);
    users->last_write.queue = users->sole = NULL;
    users->list = users->few;
    users->count = 0;
    users->capacity = OCLW__COUNT(users->few);
}

static inline bool oclw__user_conflicts(const oclw__user *user, oclw__extent extent, bool writes) {
    return (writes || user->writes) && oclw__overlap(user->at, extent);
}

/* Whether the queue's own order puts a new command after all the users. `in_order` is tested again,
 * since a freed queue's struct may have been reused for one that runs out of order. */
static inline bool oclw__users_precede(const oclw__users *users, const oclw_queue *queue) {
    return users->sole == queue && queue->in_order;
}

/* Makes room for one more user: by forgetting those that are done, or else by growing. An old
 * reader cannot just be dropped: the new one would have to wait for it, and so for any user event
 * before it. */
static oclw_status oclw__users_make_room(oclw__users *users, oclw_runtime *rt) {
    size_t kept = 0;
    OCLW__EACH_USER (user, users)
        if (!oclw__use_done(user->use)) users->list[kept++] = *user;
    users->count = kept;
    void *list =
        oclw__outgrow(rt, users->list, users->few, &users->capacity, 2 * kept, sizeof(oclw__user));
    if (!list) return oclw__fail_memory(rt, "the list of a buffer's users");
    users->list = (oclw__user *)list;
    return OCLW_OK;
}

/* Orders a command after the users that it must follow, and sees that it can be added. */
static inline oclw_status oclw__users_order(oclw__users *users, oclw__command *command,
                                            oclw__extent extent, bool writes) {
    if (oclw__users_precede(users, command->queue)) return OCLW_OK;
    OCLW__EACH_USER (user, users)
        if (oclw__user_conflicts(user, extent, writes))
            OCLW__TRY(oclw__command_after(command, user->use));
    if (users->count < users->capacity) return OCLW_OK;
    return oclw__users_make_room(users, command->queue->device->rt);
}

/* Appends a command, and drops the users that are done or that waiting for it will cover. To keep
 * the list short, earlier users on its in-order queue are merged into its entry: all if the list is
 * full, else those that also read or also write. The latter are kept apart, up to 64, on a gated
 * queue: merged, their bytes would wait for a user event that only the new command is
 * behind. */
static void oclw__users_append(oclw__users *users, oclw__use use, oclw__extent extent,
                               bool writes) {
    bool sole = use.queue->in_order;
    oclw__user added = {use, extent, writes}, *list = users->list;
    size_t kept = 0;
    bool full = users->count == users->capacity;
    bool keep_apart = users->count <= 64 && oclw__queue_gated(use.queue);
    OCLW__EACH_USER (user, users) {
        bool in_turn =
            user->use.queue == use.queue && (use.queue->in_order || user->use.serial == use.serial);
        bool replaced = oclw__covers(extent, user->at) && (writes || (in_turn && !user->writes));
        if (replaced) continue;
        if (in_turn && (full || (user->writes == writes && !keep_apart))) {
            added.at = oclw__hull(added.at, user->at);
            added.writes = added.writes || user->writes;
        } else if (user->use.queue == use.queue || !oclw__use_done(user->use)) {
            sole = sole && in_turn;
            list[kept++] = *user;
        }
    }
    OCLW_ASSERT(kept < users->capacity);
    list[kept] = added;
    users->count = kept + 1;
    users->sole = sole && users->count < users->capacity ? use.queue : NULL;
}

/* Adds a command that has been ordered after the others. The fast path is for a loop on one queue,
 * where it replaces the last reader or writer of the same bytes. */
static inline void oclw__users_add(oclw__users *users, oclw__use use, oclw__extent extent,
                                   bool writes) {
    if (!use.queue) return;
    if (writes) users->last_write = use;
    oclw__user *list = users->list, *like = list;
    if (like->writes != writes) like++; /* Such a loop has one writer and one reader. */
    if (oclw__users_precede(users, use.queue) && like < list + users->count &&
        like->writes == writes && oclw__covers(like->at, extent) &&
        (oclw__covers(extent, like->at) || !oclw__queue_gated(use.queue)))
        like->use = use;
    else
        oclw__users_append(users, use, extent, writes);
}

/* Adds a command of the queue that all users precede, by merging it with one that also reads or
 * also writes. It needs no oclw__users_order: a list with a sole queue has room for one more, and
 * only an empty one can lack both kinds. */
static void oclw__users_extend(oclw__users *users, oclw__use use, oclw__extent extent,
                               bool writes) {
    oclw__user added = {use, extent, writes}, *list = users->list;
    size_t i = 0;
    while (i < users->count && list[i].writes != writes) i++;
    if (i < users->count)
        added.at = oclw__hull(list[i].at, extent);
    else
        users->count++;
    OCLW_ASSERT(i < users->capacity);
    list[i] = added;
    if (writes) users->last_write = use;
    if (users->count == users->capacity) users->sole = NULL;
}

/* Waits for the users that conflict with such an access. It goes on after a failure, as the caller
 * may be about to free their memory. */
static oclw_status oclw__users_wait(oclw__users *users, oclw__extent extent, bool writes) {
    oclw_status status = OCLW_OK;
    OCLW__EACH_USER (user, users)
        if (oclw__user_conflicts(user, extent, writes))
            status = oclw__first(status, oclw__use_wait(user->use));
    return status;
}

static oclw_status oclw__users_wait_all(oclw__users *users) {
    return oclw__users_wait(users, oclw__everything, true);
}

static bool oclw__users_done(oclw__users *users) {
    OCLW__EACH_USER (user, users)
        if (!oclw__use_done(user->use)) return false;
    return true;
}

/* Whether waiting for them may be waiting for a gate. */
static bool oclw__users_gated(oclw__users *users) {
    OCLW__EACH_USER (user, users)
        if (oclw__use_gated(user->use)) return true;
    return false;
}
