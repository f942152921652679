/* -- What the profile says of a plan --------------------------------------------------------------
 *
 * A launch knows the trace by two hooks: oclw__plan_explain for a new plan, and
 * oclw__plan_describe for new groups. Both do nothing unless there is a trace. */

static const char *oclw__why_unedited(const oclw__launch *launch) {
    const oclw__instance *base = launch->instance;
    const oclw_program *program = base->program;
    unsigned reach = base->signature->reach;
    if (!program->rt->adapts) return "OCLW_ADAPT=0, no_adapt or OCLW_CHECK says so";
    if (launch->refused) return "the driver refuses the edits above in such large groups";
    if (launch->tuned) return "oclw_kernel_tune found no edit that is faster";
    if (!(base->signature->habits.flags & OCLW__HABIT_EDITABLE))
        return program->snapshot->language != OCLW__OPENCL_C ? "oclw has no source for it"
               : !program->outcomes[base->device->index].cacheable
                   ? "its program cannot be cached, and so not built a second time"
                   : "a macro makes its head, something calls it, its program has variables that "
                     "outlive a launch, or the compiler refused the edits";
    if (reach & OCLW__REACH_UNKNOWN)
        return "it has asm, a vendor's built-in function or unseen code";
    if (reach & OCLW__REACH_PEERS)
        return "it has barriers, local memory or group functions, or pastes names that may be "
               "those";
    if (reach & OCLW__REACH_ORDER) return "it has atomics, fences or volatile";
    if (!launch->facts.apart) return "its arguments may share memory that it writes";
    if (reach & OCLW__REACH_GROUP) return "it asks about its groups";
    return "no edit would speed this launch up on this device";
}

static void oclw__print_sides(oclw__text *text, const size_t sides[3], unsigned dims) {
    for (unsigned d = 0; d < dims; d++) oclw__text_print(text, "%s%zu", d ? " x " : "", sides[d]);
}

/* "blur over 1920 x 1080: restrict, a guard, 1 x 4 items to a work-item; groups of 64 x 4" */
static void oclw__plan_describe(const oclw__launch *launch, const char *how) {
    const oclw__plan *plan = &launch->plan;
    const oclw__edits *edits = plan->instance->edits;
    oclw_runtime *rt = launch->instance->device->rt;
    if (!rt->trace) return;
    oclw__text text = oclw__text_new(&rt->heap);
    oclw__text_print(&text, "%s over ", launch->kernel->name);
    oclw__print_sides(&text, launch->asked.global, launch->dims);
    const char *separator = ": ";
    const char *const applied[] = {
        plan->instance->program->variant, edits->restricted ? "restrict" : NULL,
        edits->guard ? "a guard" : NULL, edits->constants ? "integers as constants" : NULL};
    for (size_t i = 0; i < OCLW__COUNT(applied); i++)
        if (applied[i]) oclw__text_print(&text, "%s%s", separator, applied[i]), separator = ", ";
    if (edits->bundle[0])
        oclw__text_print(&text, ", %d x %d items to a work-item", edits->bundle[0],
                         edits->bundle[1]);
    if (*separator == ':')
        oclw__text_print(&text, ": as written, since %s", oclw__why_unedited(launch));
    oclw__text_print(&text, "; groups of ");
    oclw__print_sides(&text, plan->whole.local, launch->dims);
    oclw__text_print(&text, "%s", how);
    if (!text.failed) oclw__trace_lesson(rt, text.data);
    oclw__text_free(&text);
}

/* The same, but only for an instance's first plan. */
static inline void oclw__plan_explain(const oclw__launch *launch) {
    oclw__instance *instance = launch->plan.instance;
    if (instance->device->rt->trace && oclw__atomic_add(&instance->described, 1) == 1)
        oclw__plan_describe(launch,
                            launch->tuned && !launch->refused ? ", by oclw_kernel_tune" : "");
}
