/* -- Results: fetching one without waiting for later work -----------------------------------------
 *
 * The host can wait for one command alone only if a fence follows it before any later work. But a
 * fence costs a third of a launch, and a loop over the same buffers needs none. So a queue only
 * counts its results: the large writes since its last fence. oclw__submit_async adds the fence when
 * a command comes that does not use them all. Without this, the benchmark's small-video row takes
 * 1.3 times as long on an H100. */

/* Whether a write is large enough to count. Less will do if the host is likely to read it. */
static inline bool oclw__is_result(const oclw__operation *op, const oclw__claim *claim) {
    if (!op->heavy || !claim->writes) return false;
    bool for_host = claim->root->kind == OCLW__WRAPPED || claim->root->fetched;
    return oclw__extent_size(claim->at) >= (for_host ? 1 : 16) * OCLW__LARGE;
}

/* Comes before the command is submitted. */
static inline void oclw__results_count(oclw__operation *op) {
    oclw__command *command = &op->command;
    OCLW__EACH_CLAIM (claim, op) {
        oclw__use result = claim->root->result;
        if (result.queue == command->queue && !oclw__use_fenced(result))
            command->results_used++;
        else if (oclw__is_result(op, claim))
            command->results_added++;
    }
}

/* Comes after the command is submitted. */
static inline void oclw__results_note(const oclw__operation *op) {
    OCLW__EACH_CLAIM (claim, op)
        if (claim->writes)
            claim->root->result = oclw__is_result(op, claim) ? op->command.use : oclw__no_use;
}
