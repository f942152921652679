/* -- The two kinds of edited program: one kernel as ordered, or all in their usual form -------- */

/* The last definition of a function, or NULL. */
static oclw__definition *oclw__definition_of(const oclw__scanner *s, oclw__token name) {
    return oclw__has_role(s, name, OCLW__IS_FUNCTION) ? &s->functions[s->symbols[name].as.function]
                                                      : NULL;
}

/* Whether a pasted name may call a helper that needs the range: one that nothing names, and whose
 * name starts with a word that a macro has or takes. */
static bool oclw__pastes_range_helper(const oclw__scanner *s) {
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        if (!oclw__has_role(s, t, OCLW__IS_FUNCTION) || !oclw__has_trait(s, t, OCLW__NEEDS_RANGE) ||
            oclw__has_role(s, t, OCLW__IS_CALLED) || oclw__has_trait(s, t, OCLW__SAYS_KERNEL))
            continue;
        const char *name = s->symbols[t].name;
        for (size_t size = 1; name[size]; size++)
            if (oclw__has_role(s, oclw__symbol_find_part(s, name, size), OCLW__IS_CALLED))
                return true;
    }
    return false;
}

/* A second build would have program-scope variables of its own, so those rule out every edit. */
static void oclw__edit_kernel(oclw__scanner *s) {
    const oclw__scan_edit *edit = s->desc->edit;
    oclw__scan *scan = s->result;
    oclw__trait_set traits = oclw__kernel_traits(s, edit->kernel), obstacles = OCLW__STATE;
    if (edit->edits.true_range) obstacles |= OCLW__UNKNOWN;
    if (edit->edits.guard) obstacles |= OCLW__PEERS & ~OCLW__GROUPS;
    oclw__token kernel = oclw__symbol_find(s, edit->kernel);
    if (!oclw__is_chosen(s, kernel) || (traits & obstacles)) return;

    oclw__remove_unneeded(s, kernel);
    size_t heads = 0;
    for (const oclw__token *at = s->code.items + 1; *at; at++)
        if (*at == kernel && at[1] == '(') heads++, scan->edited |= oclw__edit_head(s, edit, at);
    scan->edited &= !s->half_edited;
    if (oclw__takes_range(&edit->edits)) oclw__write_guard_preamble(s);
    /* A bundle needs the kernel to have one definition, and to be named nowhere else. */
    const oclw__definition *function =
        heads == 1 && !s->tangled ? oclw__definition_of(s, kernel) : NULL;
    if (edit->edits.bundle[0]) scan->edited &= function && oclw__edit_bundle(s, function);
    if (!edit->edits.true_range) return;
    if (traits & OCLW__PASTES) scan->edited &= !oclw__pastes_range_helper(s);
    oclw__text_print(&scan->preamble, "#define OCLW__SHIFTED %d\n#define OCLW__BUNDLED %d\n%s",
                     edit->edits.shifted, edit->edits.bundle[0] != 0, oclw__range_preamble);
    scan->edited &= !s->tests_built_in; /* That would see or undo the preamble's macros. */
    scan->edited &= oclw__pass_range(s, &s->code, kernel);
    scan->edited &= oclw__pass_range(s, &s->bodies, kernel);
}

/* A compile takes 50 ms or more, so a program's one build holds each kernel in the form that most
 * launches want: with restrict, and with a guard that lets any range be padded. No driver has yet
 * said what the kernels are, so both are found from the text alone. */

static oclw__edits oclw__usual_edits(const oclw__definition *notes) {
    oclw__edits edits = OCLW__ZERO;
    edits.restricted = notes && notes->restricted;
    if (notes && notes->guarded) edits.guard = notes->dims ? notes->dims : 3;
    return edits;
}

/* Reads a definition that is a kernel's, and chooses its usual form. */
static void oclw__note_kernel(oclw__scanner *s, const oclw__definition *f) {
    const oclw__token *head = f->name;
    oclw__definition *notes = oclw__definition_of(s, *head);
    oclw__note_habits(s, notes, f);
    if (oclw__has_role(s, *head, OCLW__IS_CALLED) || (s->all_traits & OCLW__STATE)) return;
    notes->habits.flags |= OCLW__HABIT_EDITABLE;

    oclw__trait_set reach = (s->symbols[*head].traits | s->shared_traits) >> OCLW__REACH_SHIFT;
    size_t pointers = 0;
    for (const oclw__token *at = head + 1; at < f->close; at++)
        pointers += oclw__takes_restrict(s, head + 1, at);
    /* On a CPU it helps only a loop that sums into memory, and slows some stencils by a quarter. */
    bool helps = pointers > 1 && (!s->desc->cpu || (notes->habits.flags & OCLW__HABIT_LOOPS));
    notes->restricted = helps && !(reach & OCLW__BARS_RESTRICT);
    notes->guarded = s->desc->guards && !(reach & (OCLW__BARS_GUARD | OCLW__REACH_RANGE));
}

static void oclw__give_usual_forms(oclw__scanner *s) {
    oclw__scan *scan = s->result;
    for (size_t i = 0; i < s->function_count; i++) {
        const oclw__definition *f = &s->functions[i];
        bool is_kernel = false;
        for (const oclw__token *at = f->begin; at < f->name; at++)
            is_kernel |= !oclw__is_chosen(s, *at) && oclw__has_trait(s, *at, OCLW__SAYS_KERNEL);
        if (is_kernel) oclw__note_kernel(s, f);
    }
    bool guards = false;
    for (const oclw__token *at = s->code.items + 1; *at; at++) {
        const oclw__definition *notes = at[1] == '(' ? oclw__definition_of(s, *at) : NULL;
        if (!notes || (!notes->restricted && !notes->guarded)) continue;
        oclw__scan_edit edit = {NULL, NULL, 0, oclw__usual_edits(notes)};
        scan->edited |= oclw__edit_head(s, &edit, at);
        guards = guards || notes->guarded;
    }
    if (guards) oclw__write_guard_preamble(s);
}

static oclw__habits oclw__scan_habits(const oclw__scan *scan, const char *kernel,
                                      size_t param_count) {
    const oclw__definition *notes =
        oclw__definition_of(scan->state, oclw__symbol_find(scan->state, kernel));
    oclw__habits habits = OCLW__ZERO;
    if (notes) habits = notes->habits;
    if (notes && notes->param_count != param_count) habits.inputs = habits.outputs = 0;
    return habits;
}

static oclw__edits oclw__scan_usual(const oclw__scan *scan, const char *kernel) {
    return oclw__usual_edits(
        oclw__definition_of(scan->state, oclw__symbol_find(scan->state, kernel)));
}
