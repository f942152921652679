/* -- Build logs: the user's own files and lines, and none of the drivers' small talk ----------- */

/* Whether a line of the log is one that Intel's and NVIDIA's drivers write for every program. */
static bool oclw__log_chatter(const char *line) {
    static const char *const starts[] = {"Compilation started",
                                         "Compilation done",
                                         "Linking started",
                                         "Linking done",
                                         "Device build started",
                                         "Device build done",
                                         "Options used by backend compiler",
                                         "Kernel \"",
                                         "Kernel <",
                                         "Done.",
                                         "remark: <unknown>",
                                         "(): Warning: Function "};
    for (size_t i = 0; i < OCLW__COUNT(starts); i++)
        if (oclw__skip_prefix(&line, starts[i])) return true;
    return false;
}

/* Translates the place that the log names at `at`, if any. Returns what is left. */
static const char *oclw__log_translate(const oclw__alias *alias, const char *at, oclw__text *out) {
    for (; alias; alias = alias->next) {
        const char *rest = at;
        if (*at != *alias->actual || !oclw__skip_prefix(&rest, alias->actual)) continue;
        size_t digits = *rest == ':' ? strspn(rest + 1, "0123456789") : 0;
        unsigned long line = digits ? strtoul(rest + 1, NULL, 10) : alias->line;
        if (line < alias->line) continue;
        oclw__text_print(out, "%s", alias->shown);
        if (digits) oclw__text_print(out, ":%lu", line - alias->line + 1);
        return digits ? rest + 1 + digits : rest;
    }
    oclw__text_add(out, at, 1);
    return at + 1;
}

/* NULL if memory runs out. A failed build keeps every line. */
static const char *oclw__log_tidy(oclw__arena *arena, const char *log, const oclw__alias *aliases,
                                  bool succeeded) {
    oclw__text out = oclw__arena_text(arena);
    while (*log) {
        size_t size = strcspn(log, "\n");
        const char *end = log + size + (log[size] != 0);
        if (succeeded && (oclw__log_chatter(log) || (!out.size && !size))) log = end;
        while (log < end) log = oclw__log_translate(aliases, log, &out);
    }
    return out.failed ? NULL : oclw__text_string(&out);
}
