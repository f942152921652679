/* -- The two kinds of edited program: one kernel tailored, or all in their usual form ---------- */

/* The name in the definition that is number `index` in s->functions; *end is its last token. */
static const oclw__token *oclw__function_head(const oclw__scanner *s, size_t index,
                                              const oclw__token **end) {
    const oclw__token *function = &s->functions.items[3 * index], *at = s->code.items + function[1];
    *end = s->code.items + function[2];
    while (at < *end && (*at != function[0] || at[1] != '(')) at++;
    return at;
}

/* Bundles the kernel, if it has one definition and is named nowhere else. */
static bool oclw__bundle_kernel(oclw__scanner *s, oclw__token kernel, size_t heads) {
    for (size_t i = 0; heads == 1 && !s->tangled && i < s->functions.count / 3; i++) {
        if (s->functions.items[3 * i] != kernel) continue;
        const oclw__token *end, *name = oclw__function_head(s, i, &end);
        return oclw__edit_bundle(s, s->code.items + s->functions.items[3 * i + 1], name, end);
    }
    return false;
}

/* A second build would have program-scope variables of its own, so those rule out every edit. */
static void oclw__tailor_kernel(oclw__scanner *s) {
    const oclw__scan_edit *edit = s->desc->edit;
    oclw__scan *scan = s->result;
    uint32_t obstacles = OCLW__STATE;
    if (edit->edits.true_range) obstacles |= OCLW__UNKNOWN;
    if (edit->edits.guard) obstacles |= OCLW__PEERS & ~OCLW__GROUPS;
    oclw__token kernel = oclw__symbol_find(s, edit->kernel);
    if (!oclw__is_chosen(s, kernel) || (oclw__kernel_traits(s, edit->kernel) & obstacles)) return;

    oclw__remove_unneeded(s, kernel);
    size_t heads = 0;
    for (const oclw__token *at = s->code.items + 1; *at; at++)
        if (*at == kernel && at[1] == '(') heads++, scan->edited |= oclw__edit_head(s, edit, at);
    if (oclw__takes_range(&edit->edits)) oclw__write_guard_preamble(s);
    if (edit->edits.bundle[0]) scan->edited &= oclw__bundle_kernel(s, kernel, heads);
    if (!edit->edits.true_range) return;
    oclw__text_print(&scan->preamble, "#define OCLW__SHIFTED %d\n#define OCLW__BUNDLED %d\n%s",
                     edit->edits.shifted, edit->edits.bundle[0] != 0, oclw__range_preamble);
    scan->edited &= !s->tests_built_in; /* That would see or undo the preamble's macros. */
    scan->edited &= oclw__pass_range(s, &s->code, kernel);
    scan->edited &= oclw__pass_range(s, &s->macros, kernel);
}

/* A compile takes 50 ms or more, so a program's one build holds each kernel in the form that most
 * launches want: with restrict, and with a guard that lets any range be padded. No driver has yet
 * said what the kernels are, so both are found from the text alone. */

static oclw__kernel_notes *oclw__notes_of(const oclw__scanner *s, oclw__token name) {
    bool known = oclw__has_role(s, name, OCLW__IS_FUNCTION) && oclw__is_chosen(s, name);
    return known && s->symbols[name].value ? &s->kernels[s->symbols[name].value - 1] : NULL;
}

static oclw__edits oclw__usual_edits(const oclw__kernel_notes *notes) {
    oclw__edits edits = OCLW__ZERO;
    edits.restricted = notes && notes->restricted;
    if (notes && notes->guarded) edits.guard = notes->dims ? notes->dims : 3;
    return edits;
}

/* Reads a definition that is a kernel's, and chooses its usual form. */
static void oclw__note_kernel(oclw__scanner *s, const oclw__token *head, const oclw__token *end) {
    oclw__kernel_notes *notes = oclw__notes_of(s, *head);
    if (!notes) {
        if (!OCLW__SCAN_ROOM(s, oclw__kernel_notes, s->kernels, s->kernel_count,
                             s->kernel_capacity))
            return;
        notes = (oclw__kernel_notes *)memset(&s->kernels[s->kernel_count], 0, sizeof *notes);
        s->symbols[*head].value = (oclw__token)++s->kernel_count;
    }
    oclw__note_habits(s, notes, head, end);
    if (oclw__has_role(s, *head, OCLW__IS_CALLED) || (s->all_traits & OCLW__STATE)) return;
    notes->habits.flags |= OCLW__HABIT_EDITABLE;

    unsigned reach = (s->symbols[*head].traits | s->shared_traits) >> OCLW__REACH_SHIFT;
    size_t pointers = 0;
    for (const oclw__token *at = head + 1, *close = oclw__closing(at); at < close; at++)
        pointers += oclw__takes_restrict(s, head + 1, at);
    /* On a CPU it helps only a loop that sums into memory, and slows some stencils by a quarter. */
    bool helps = pointers > 1 && (!s->desc->cpu || (notes->habits.flags & OCLW__HABIT_LOOPS));
    notes->restricted = helps && !(reach & OCLW__BARS_RESTRICT);
    notes->guarded = s->desc->guards && !(reach & (OCLW__BARS_GUARD | OCLW__REACH_RANGE));
}

static void oclw__give_usual_forms(oclw__scanner *s) {
    oclw__scan *scan = s->result;
    if (scan->opaque || scan->uncacheable) return; /* No other form could be built later. */
    for (size_t i = 0; i < s->functions.count / 3; i++) {
        const oclw__token *end, *head = oclw__function_head(s, i, &end);
        unsigned said = 0;
        for (const oclw__token *at = s->code.items + s->functions.items[3 * i + 1]; at < head; at++)
            if (oclw__has_role(s, *at, OCLW__IS_KEYWORD | OCLW__IS_MACRO))
                said |= s->symbols[*at].habits;
        if ((said & OCLW__SAYS_KERNEL) && oclw__is_chosen(s, *head))
            oclw__note_kernel(s, head, end);
    }
    bool guards = false;
    for (const oclw__token *at = s->code.items + 1; *at; at++) {
        const oclw__kernel_notes *notes = at[1] == '(' ? oclw__notes_of(s, *at) : NULL;
        if (!notes || (!notes->restricted && !notes->guarded)) continue;
        oclw__scan_edit edit = {NULL, NULL, 0, oclw__usual_edits(notes)};
        scan->edited |= oclw__edit_head(s, &edit, at);
        guards = guards || notes->guarded;
    }
    if (guards) oclw__write_guard_preamble(s);
}

static oclw__habits oclw__scan_habits(const oclw__scan *scan, const char *kernel,
                                      size_t param_count) {
    const oclw__kernel_notes *notes =
        oclw__notes_of(scan->state, oclw__symbol_find(scan->state, kernel));
    oclw__habits habits = OCLW__ZERO;
    if (notes) habits = notes->habits;
    if (notes && notes->param_count != param_count) habits.inputs = habits.outputs = 0;
    return habits;
}

static oclw__edits oclw__scan_usual(const oclw__scan *scan, const char *kernel) {
    return oclw__usual_edits(oclw__notes_of(scan->state, oclw__symbol_find(scan->state, kernel)));
}
