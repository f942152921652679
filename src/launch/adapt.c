/* -- Running a launch as its kernel has learnt to ---------------------------------------------- */

static oclw_range oclw__winner_local(const oclw__winner *winner) {
    oclw_range local = {(unsigned)winner->dims, {0, 0, 0}};
    for (unsigned d = 0; d < 3; d++) local.size[d] = (size_t)winner->local[d];
    return local;
}

/* Returns the winning instance, or NULL if there was no tuning. */
static oclw__instance *oclw__winner_get(oclw__instance *instance, oclw__winner *winner) {
    if (!oclw__atomic_get(&instance->learnt.tunings)) return NULL;
    oclw__lock(&instance->slots.lock);
    oclw__instance *best = instance->learnt.best;
    *winner = instance->learnt.winner;
    oclw__unlock(&instance->slots.lock);
    return best;
}

static void oclw__winner_set(oclw__instance *instance, oclw__instance *best,
                             const oclw__winner *winner) {
    oclw__lock(&instance->slots.lock);
    oclw__atomic_add(&instance->learnt.tunings, 1);
    instance->learnt.winner = *winner;
    instance->learnt.best = best;
    oclw__unlock(&instance->slots.lock);
}

/* Takes up what an earlier run has tuned. Without it the kernel is only slower. */
static void oclw__adapt_open(oclw_program *program, oclw__instance *instance) {
    oclw__text note = oclw__text_new(&program->rt->heap);
    oclw__winner winner;
    if (oclw__note_load(program, instance->device, instance->info.name, &note) &&
        note.size >= sizeof winner) {
        memcpy(&winner, note.data, sizeof winner);
        oclw__quiet_begin();
        oclw__instance *best = oclw__instance_variant(program, instance, note.data + sizeof winner);
        oclw__quiet_end();
        if (best) oclw__winner_set(instance, best, &winner);
    }
    oclw__text_free(&note);
}

static void oclw__winner_store(oclw_program *program, oclw__instance *instance,
                               oclw__instance *best, const oclw__winner *winner) {
    oclw__winner_set(instance, best, winner);
    oclw__text note = oclw__text_new(&program->rt->heap);
    oclw__text_add(&note, winner, sizeof *winner);
    oclw__text_print(&note, "%s", best->variant ? best->variant : "");
    if (!note.failed)
        oclw__note_store(program, instance->device, instance->info.name, note.data, note.size);
    oclw__text_free(&note);
}

static bool oclw__within(const size_t shape[3], const size_t global[3]) {
    return shape[0] <= global[0] && shape[1] <= global[1] && shape[2] <= global[2];
}

/* Covers what decides whether a variant or a shape runs, and how its groups share out the work. */
static uint64_t oclw__launch_hash(const oclw__launch *launch) {
    const oclw__piece *whole = &launch->asked;
    const oclw__arguments *all = launch->all;
    uint64_t hash = oclw__mix(launch->dims * 2u + launch->desc.pad);
    for (unsigned d = 0; d < launch->dims; d++) {
        hash = oclw__mix(hash + whole->global[d]);
        hash = oclw__mix(hash + whole->local[d]);
        hash = oclw__mix(hash + whole->offset[d]);
    }
    for (size_t i = 0; i < all->kernel->param_count; i++)
        if (all->items[i]->kind == OCLW__ARG_LOCAL) hash = oclw__mix(hash + all->items[i]->size);
    return hash;
}

/* Changes the plan to what a tuning found, if that serves this launch.
 *
 * A winner is known to work only for the launch that it was tried on: elsewhere a variant may drop
 * a remainder or run out of local memory, and a kernel may outgrow its arrays in other groups. All
 * that carries over is a shape, to a kernel that cannot tell its groups apart. */
static void oclw__plan_as_tuned(const oclw__launch *launch, oclw__plan *plan) {
    const oclw__winner *winner = &launch->memo.winner;
    oclw__instance *base = launch->instance, *best = launch->memo.best;
    oclw_range tuned = oclw__winner_local(winner);
    bool carries_over = best == base && winner->shaped && base->info.may_cut &&
                        !launch->asked.local[0] && tuned.dims == launch->dims &&
                        oclw__within(tuned.size, launch->asked.global);
    bool tried = winner->launch == oclw__launch_hash(launch);
    if ((!tried && !carries_over) || !oclw__shape_works(launch, best, tuned.size)) return;
    plan->frugal = !tried && best->limits.compiles_per_shape;
    plan->instance = best;
    memcpy(plan->whole.local, tuned.size, sizeof tuned.size);
}

/* Submits a launch that has been prepared and rebound, by the best plan that is known for it. */
static oclw_status oclw__adapt_submit(oclw__launch *launch, const oclw_command_desc *desc) {
    long tunings = oclw__atomic_get(&launch->instance->learnt.tunings);
    if (!tunings || !launch->items) return oclw__launch_submit(launch, &launch->plan, desc);
    if (launch->memo.tunings != tunings)
        launch->memo.best = oclw__winner_get(launch->instance, &launch->memo.winner);
    launch->memo.tunings = tunings;
    oclw__plan plan = launch->plan;
    oclw__plan_as_tuned(launch, &plan);
    return oclw__launch_submit(launch, &plan, desc);
}
