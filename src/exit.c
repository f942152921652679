/* == Exit: nothing of ours runs while the drivers are torn down ===================================
 *
 * A program may exit with launches and background builds in flight, and may close a runtime from an
 * exit handler. Both are safe once the drivers' threads are idle, so oclw waits for them first. It
 * writes nothing back to wrapped arrays, which may be gone by now, and leaves the runtimes usable.
 *
 * Unloading a plugin cannot wait like that: it holds the dynamic loader's lock, which drivers'
 * threads need. So an open runtime keeps the plugin loaded instead. */

/* A kernel that never ends, or a lock that the exiting thread holds, must not keep the process. */
#define OCLW__EXIT_PATIENCE UINT64_C(10000000000) /* nanoseconds */
#define OCLW__EXIT_PATIENCE_GATED UINT64_C(1000000000)

static struct {
    oclw__mutex lock;
    oclw_runtime *first; /* linked by next_open */
} oclw__open;

static void oclw__open_init(void) { oclw__mutex_init(&oclw__open.lock); }

static void oclw__open_lock(void) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__open_init);
    oclw__lock(&oclw__open.lock);
}

static void oclw__exit_enlist(oclw_runtime *rt) {
    rt->module = oclw__module_hold();
    oclw__open_lock();
    rt->next_open = oclw__open.first;
    oclw__open.first = rt;
    oclw__unlock(&oclw__open.lock);
    oclw__exit_watch();
}

/* Accepts a runtime that is not enlisted. During exit the module stays: it may have no other
 * holder, and its code is running. */
static void oclw__exit_delist(oclw_runtime *rt) {
    oclw__open_lock();
    oclw_runtime **link = &oclw__open.first;
    while (*link && *link != rt) link = &(*link)->next_open;
    bool enlisted = *link != NULL;
    if (enlisted) *link = rt->next_open;
    oclw__unlock(&oclw__open.lock);
    if (enlisted && rt->module) oclw__module_release(rt->module);
}

static bool oclw__lock_until(oclw__mutex *lock, uint64_t deadline) {
    for (; !oclw__try_lock(lock); oclw__yield())
        if (oclw__now() > deadline) return false;
    return true;
}

static void oclw__exit_drain(oclw_queue *queue, uint64_t deadline) {
    if (!oclw__lock_until(&queue->lock, deadline)) return;
    cl_event last = NULL;
    bool busy = queue->handle && queue->completed < queue->submitted;
    if (busy && !oclw__cl.EnqueueMarkerWithWaitList(queue->handle, 0, NULL, &last))
        (void)oclw__flush(queue->device, queue->handle);
    oclw__unlock(&queue->lock);
    if (!last) return;
    while (oclw__event_status(last) > CL_COMPLETE && oclw__now() < deadline) oclw__yield();
    oclw__cl.ReleaseEvent(last);
}

static void oclw__exit_join_builds(oclw_runtime *rt, uint64_t deadline) {
    if (!oclw__lock_until(&rt->lock, deadline)) return;
    for (oclw_program *program = (oclw_program *)rt->programs.first; program;) {
        if (!program->has_thread) {
            program = (oclw_program *)program->link.next;
            continue;
        }
        program->has_thread = false;
        oclw__thread thread = program->thread;
        oclw__unlock(&rt->lock); /* The build may need it. */
        oclw__thread_join(&thread);
        oclw__lock(&rt->lock);
        program = (oclw_program *)rt->programs.first;
    }
    oclw__unlock(&rt->lock);
}

/* Stands in for clEnqueueReadBuffer, so that a later oclw_close can still fetch the results. */
static cl_int CL_API_CALL oclw__read_by_map(cl_command_queue queue, cl_mem mem, cl_bool blocking,
                                            size_t offset, size_t size, void *to,
                                            cl_uint wait_count, const cl_event *waits,
                                            cl_event *event) {
    cl_int error = CL_SUCCESS;
    void *from = oclw__cl.EnqueueMapBuffer(queue, mem, CL_TRUE, CL_MAP_READ, offset, size,
                                           wait_count, waits, NULL, &error);
    if (error) return error;
    if (from != to) memmove(to, from, size);
    error = oclw__cl.EnqueueUnmapMemObject(queue, mem, from, 0, NULL, event);
    return error || !blocking ? error : oclw__cl.Finish(queue);
}

static void oclw__exit_quiesce(oclw_runtime *rt) {
    oclw__exit_join_builds(rt, oclw__now() + OCLW__EXIT_PATIENCE);
    uint64_t deadline = oclw__now() + (oclw__atomic_get(&rt->gates) ? OCLW__EXIT_PATIENCE_GATED
                                                                    : OCLW__EXIT_PATIENCE);
    for (oclw_device *device = rt->devices; device < rt->devices + rt->device_count; device++) {
        if (device->quirks.reads_die_at_exit) oclw__cl.EnqueueReadBuffer = oclw__read_by_map;
        if (!oclw__lock_until(&device->lock, deadline)) continue;
        oclw__list queues = device->queues;
        oclw__unlock(&device->lock);
        OCLW__EACH (oclw_queue, queue, queues) oclw__exit_drain(queue, deadline);
    }
    /* Nor is a callback to run beside the program's own destructors. */
    while (oclw__atomic_get(&rt->callbacks) && oclw__now() < deadline) oclw__yield();
}

/* Each runtime is waited for once: the earliest call is the one that counts. In a forked child the
 * threads that it would wait for do not exist. */
static void oclw__before_exit(void) {
    if (oclw__orphaned()) return;
    oclw__open_lock();
    for (oclw_runtime *rt; (rt = oclw__open.first) != NULL; oclw__open.first = rt->next_open)
        oclw__exit_quiesce(rt);
    oclw__unlock(&oclw__open.lock);
}
