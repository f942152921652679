/* -- The builder: a runtime's thread for builds that nobody waits for -----------------------------
 *
 * It starts with the first request, and builds one at a time. A compile cannot be interrupted, so
 * freeing a program or closing waits for that one, and drops the rest. */

struct oclw__builder {
    oclw__mutex lock; /* guards the rest and every program's tailorings; not held during a build */
    oclw__condition changed;
    oclw__list queue; /* of outcomes, newest first */
    const oclw__outcome *current;
    oclw__thread thread;
    bool started, stopping;
};

static oclw_status oclw__builder_open(oclw_runtime *rt) {
    rt->builder = OCLW__NEW(&rt->heap, struct oclw__builder, 1);
    if (!rt->builder) return oclw__fail_memory(rt, "a runtime");
    oclw__mutex_init(&rt->builder->lock);
    oclw__condition_init(&rt->builder->changed);
    return OCLW_OK;
}

static void oclw__builder_main(void *user) {
    struct oclw__builder *builder = (struct oclw__builder *)user;
    oclw__lock(&builder->lock);
    while (!builder->stopping) {
        oclw__outcome *outcome = (oclw__outcome *)builder->queue.last;
        if (!outcome) {
            oclw__condition_wait(&builder->changed, &builder->lock);
            continue;
        }
        oclw__list_remove(&builder->queue, &outcome->link);
        builder->current = outcome;
        oclw__unlock(&builder->lock);
        (void)oclw__build_quietly(outcome, OCLW__UNAWAITED);
        oclw__atomic_add(&outcome->tried, 1);
        oclw__lock(&builder->lock);
        builder->current = NULL;
        oclw__condition_wake(&builder->changed);
    }
    oclw__unlock(&builder->lock);
}

/* Queues a build, once. Returns false if there can be no thread. */
static bool oclw__builder_take(struct oclw__builder *builder, oclw__outcome *outcome) {
    oclw__lock(&builder->lock);
    if (!builder->started && !builder->stopping)
        builder->started = oclw__thread_start(&builder->thread, oclw__builder_main, builder);
    bool working = builder->started;
    if (working && !outcome->queued) {
        outcome->queued = true;
        oclw__list_add(&builder->queue, &outcome->link);
        oclw__condition_wake(&builder->changed);
    }
    oclw__unlock(&builder->lock);
    return working;
}

static bool oclw__program_poll(oclw_program *program, oclw_device *device) {
    oclw__outcome *outcome = &program->outcomes[device->index];
    if (oclw__atomic_get(&outcome->built) || oclw__atomic_get(&outcome->tried)) return true;
    (void)oclw__builder_take(program->rt->builder, outcome);
    return false;
}

/* Makes the builder let go of a program and its variants, which share the snapshot. */
static void oclw__builder_forget(oclw_runtime *rt, const oclw__snapshot *snapshot) {
    struct oclw__builder *builder = rt->builder;
    oclw__lock(&builder->lock);
    OCLW__EACH (oclw__outcome, outcome, builder->queue)
        if (outcome->program->snapshot == snapshot)
            oclw__list_remove(&builder->queue, &outcome->link);
    while (builder->current && builder->current->program->snapshot == snapshot)
        oclw__condition_wait(&builder->changed, &builder->lock);
    oclw__unlock(&builder->lock);
}

static void oclw__builder_stop(oclw_runtime *rt) {
    struct oclw__builder *builder = rt->builder;
    if (!builder) return;
    oclw__lock(&builder->lock);
    bool started = builder->started;
    builder->started = false;
    builder->stopping = true;
    oclw__condition_wake(&builder->changed);
    oclw__unlock(&builder->lock);
    if (started) oclw__thread_join(&builder->thread);
}

static void oclw__builder_close(oclw_runtime *rt) {
    if (!rt->builder) return;
    oclw__condition_destroy(&rt->builder->changed);
    oclw__mutex_destroy(&rt->builder->lock);
    oclw__free(&rt->heap, rt->builder);
}
