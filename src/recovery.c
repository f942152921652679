/* == Recovery: forgetting failures ============================================================= */

static oclw_status oclw__root_absolve(oclw__root *root) {
    oclw__root_sweep(root);
    root->spoiled = false;
    return OCLW_OK;
}

OCLW_API void oclw_clear_error(oclw_runtime *rt) {
    oclw__remember(OCLW_OK, NULL);
    if (!rt || OCLW__ENTER(rt)) return; /* After a failed open there is only the thread's. */
    long losses = oclw__atomic_get(&rt->losses);
    (void)oclw__each_root(rt, false, oclw__root_absolve);
    if (losses) (void)oclw__each_queue_of(rt, oclw__queue_forget_losses);
    oclw__atomic_add(&rt->losses, -losses);
    oclw__lock(&rt->lock);
    oclw__free(&oclw__malloc, rt->message);
    rt->message = NULL;
    rt->status = OCLW_OK;
    oclw__unlock(&rt->lock);
}
