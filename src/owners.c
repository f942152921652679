/* == Owners: C++ objects that hold a handle =======================================================
 *
 * Each is in a list of its runtime's, so that oclw_close can make it null. Holding a handle thus
 * allocates nothing, and using it costs nothing. */

static oclw_runtime *oclw__runtime_of(oclw__handle_kind kind, void *handle) {
    switch (kind) {
    case OCLW__PROGRAM_HANDLE: return ((oclw_program *)handle)->rt;
    case OCLW__QUEUE_HANDLE: return ((oclw_queue *)handle)->device->rt;
    case OCLW__EVENT_HANDLE: return ((oclw_event *)handle)->device->rt;
    case OCLW__MEMORY_HANDLE: return ((oclw_buffer *)handle)->root->rt;
    case OCLW__RUNTIME_HANDLE: break;
    }
    return (oclw_runtime *)handle;
}

OCLW_API void oclw__own(oclw__owner *owner, oclw__handle_kind kind, void *handle) {
    owner->handle = handle;
    if (oclw__orphaned()) return; /* A child closes nothing, and may have been left a held lock. */
    if (owner->rt) {
        oclw__lock(&owner->rt->lock);
        *owner->back = owner->next;
        if (owner->next) owner->next->back = owner->back;
        oclw__unlock(&owner->rt->lock);
    }
    owner->rt = handle ? oclw__runtime_of(kind, handle) : NULL;
    if (!owner->rt) return;
    oclw__lock(&owner->rt->lock);
    owner->back = &owner->rt->owners;
    owner->next = owner->rt->owners;
    if (owner->next) owner->next->back = &owner->next;
    owner->rt->owners = owner;
    oclw__unlock(&owner->rt->lock);
}

static void oclw__owners_close(oclw_runtime *rt) {
    while (rt->owners) oclw__own(rt->owners, OCLW__RUNTIME_HANDLE, NULL);
}
