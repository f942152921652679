/* -- oclw_launch ------------------------------------------------------------------------------- */

static oclw_status oclw__launch_anew(oclw__launch *launch, oclw_kernel *kernel,
                                     const oclw_launch_desc *desc, oclw_args args,
                                     const oclw__arguments *all, oclw_queue *queue) {
    oclw_command_desc command = {queue, desc->wait, desc->wait_count, desc->event};
    oclw__instance *base = launch->instance;
    long tunings = oclw__atomic_get(&base->tunings);
    OCLW__TRY(oclw__launch_ranges(kernel, desc, launch));
    OCLW__TRY(oclw__arguments_complete(all, base, args));
    if (launch->items && !oclw__launch_use_winner(launch, all))
        OCLW__TRY(oclw__launch_plan(launch));
    OCLW__TRY(oclw__launch_run(launch, all, &command));
    oclw__repeat_note(base, tunings, launch, desc);
    return OCLW_OK;
}

static oclw_status oclw__launch_kernel(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                       oclw_args args) {
    oclw__launch launch;
    oclw__arguments all;
    oclw_queue *queue = desc->queue;
    OCLW__TRY(oclw__launch_place(&launch, kernel, &queue));
    oclw__arguments_gather(&all, kernel, launch.instance, args);
    oclw_status status = OCLW_OK;
    if (!all.complete || !oclw__launch_again(&launch, desc, &all, queue, &status))
        status = oclw__launch_anew(&launch, kernel, desc, args, &all, queue);
    oclw__arguments_drop(&all, kernel->program->rt);
    return status;
}

OCLW_API oclw_status oclw_launch(oclw_kernel *kernel, const oclw_launch_desc *desc,
                                 oclw_args args) {
    static const oclw_launch_desc none = OCLW__ZERO;
    if (!desc) desc = &none;
    if (desc->event) *desc->event = NULL;
    oclw_status status = OCLW__ENTER(kernel);
    if (!status) status = oclw__launch_kernel(kernel, desc, args);
    if (status && !oclw__forked()) oclw__arguments_spoil(kernel, args);
    return status;
}
