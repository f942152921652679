/* -- Results: fetching one without waiting for later work -----------------------------------------
 *
 * The host can wait for one command alone only if a fence follows it before any later work. But a
 * fence costs a third of a launch, and a loop over the same buffers needs none. So a queue only
 * counts its results: the large writes since its last fence. It gets the fence when
 * a command comes that does not use them all. Without this, the benchmark's small-video row takes
 * 1.3 times as long on an H100. */

/* Whether a write is large enough to count. Less will do if the host is likely to read it. */
static inline bool oclw__is_result(const oclw__claim *claim) {
    bool for_host = claim->root->kind == OCLW__WRAPPED || claim->root->fetched;
    return claim->writes && oclw__extent_size(claim->at) >= (for_host ? 1 : 16) * OCLW__LARGE;
}

/* Comes before a command is submitted. Only a `heavy` one adds results. The queue is locked. */
static inline oclw__results oclw__results_count(const oclw_queue *queue, const oclw__need *needs,
                                                size_t count, bool heavy) {
    oclw__results results = {0, 0};
    for (const oclw__need *need = needs; need < needs + count; need++) {
        oclw__root *root = need->claim.root;
        bool used = root->result.queue == queue && !oclw__fenced(root->result);
        if (!used && !(heavy && oclw__is_result(&need->claim))) continue;
        const oclw__need *first = needs; /* A root counts once. */
        while (first->claim.root != root) first++;
        if (first != need) continue;
        results.used += used;
        results.added += !used;
    }
    return results;
}

/* The same for an operation. Most have nothing to count, and take no lock. */
static void oclw__results_plan(oclw__operation *op) {
    oclw_queue *queue = op->command.queue;
    bool any = op->heavy;
    OCLW__EACH_CLAIM (claim, op) any = any || claim->root->result.queue == queue;
    if (!any) return;
    oclw__lock(&queue->lock);
    op->command.results = oclw__results_count(queue, op->needs, op->need_count, op->heavy);
    oclw__unlock(&queue->lock);
}

/* Comes after the command is submitted. */
static inline void oclw__results_note(const oclw__need *needs, size_t count, bool heavy,
                                      oclw__use use) {
    for (const oclw__need *need = needs; need < needs + count; need++)
        if (need->claim.writes)
            need->claim.root->result = heavy && oclw__is_result(&need->claim) ? use : oclw__no_use;
}
