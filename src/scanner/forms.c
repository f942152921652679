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

/* Whether a pasted name may call a helper that needs the range: one that nothing names, and whose
 * name starts with a word that a macro has or takes. */
static bool oclw__pastes_range_helper(const oclw__scanner *s) {
    for (size_t i = 0; i < s->functions.count; i += 3) {
        const oclw__symbol *helper = &s->symbols[s->functions.items[i]];
        if (!(helper->traits & OCLW__NEEDS_RANGE) || (helper->roles & OCLW__IS_CALLED) ||
            (helper->habits & OCLW__SAYS_KERNEL))
            continue;
        for (size_t size = 1; size < helper->size; size++)
            if (oclw__has_role(s, oclw__symbol_find_part(s, s->spellings.data + helper->name, size),
                               OCLW__IS_CALLED))
                return true;
    }
    return false;
}

static bool oclw__head_has(const oclw__scanner *s, oclw__token kernel, oclw__token name) {
    for (size_t i = 0; i < s->functions.count / 3; i++) {
        if (s->functions.items[3 * i] != kernel) continue;
        const oclw__token *end, *at = oclw__function_head(s, i, &end);
        for (end = oclw__closing(at + 1); at < end; at++)
            if (*at == name) return true;
    }
    return false;
}

/* Stops the edit if a macro declares one of its buffers `*const`: that can neither be renamed nor
 * moved by its offset. */
static void oclw__look_for_fixed_pointer(oclw__scanner *s, oclw__token name, bool is_live,
                                         const oclw__token *body, const oclw__token *end) {
    const oclw__scan_edit *edit = s->desc->edit;
    oclw__token kernel = oclw__symbol_find(s, edit->kernel);
    for (const oclw__token *at = body; is_live && at + 2 < end; at++) {
        if (*at != '*' || !oclw__is_identifier(at[1]) ||
            !(s->symbols[at[1]].traits & OCLW__IMMUTABLE))
            continue;
        const oclw__token *param = at + 2;
        while (oclw__has_role(s, *param, OCLW__IS_KEYWORD)) param++;
        for (size_t i = 0; i < edit->param_count; i++)
            if (oclw__symbol_find(s, edit->params[i].name) == *param &&
                oclw__head_has(s, kernel, name))
                s->result->edited = false;
    }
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
    /* The compiler would refuse these two as well, but PoCL says so on stderr. */
    if (edit->edits.offsets) oclw__each_macro(s, oclw__look_for_fixed_pointer);
    if (!edit->edits.true_range) return;
    if (oclw__kernel_traits(s, edit->kernel) & OCLW__PASTES)
        scan->edited &= !oclw__pastes_range_helper(s);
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
