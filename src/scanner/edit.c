/* -- Editing a kernel's definition for a tailored build -------------------------------------------
 *
 * With an offset for y, a constant for n and a guard,
 *
 *     kernel void k(global int *y, int n) {
 *
 * becomes, still on one line and with some casts,
 *
 *     kernel void k(global int *oclw__was_y, int oclw__was_n, long oclw__offset_0,
 *                   oclw__whole_range oclw__range) {
 *         if (oclw__is_past(oclw__range, 1)) return;
 *         __typeof__(oclw__was_y) y = (global char *)oclw__was_y + oclw__offset_0;
 *         __typeof__(oclw__was_n) n = 42;
 *
 * A new kernel that called the old one would be simpler, but PoCL and Oclgrind then get its local
 * arrays wrong. Helpers that ask about the range get it as a first parameter.
 *
 * The scanner expands no macros, so it can miss a place. Each edit is therefore made so that a miss
 * does not compile, or shows in the count of parameters. */

#define OCLW__RANGE_PARAM "oclw__whole_range oclw__range"

/* The macros need a variable oclw__range, so they do not compile in a helper that was missed. */
static const char oclw__range_preamble[] =
    "typedef struct { ulong offset[3], size[3], end[3]; } oclw__whole_range;\n"
    "#define OCLW__AT(v, rest) ((size_t)(d == 0 ? v[0] : d == 1 ? v[1] : d == 2 ? v[2] : rest))\n"
    "#define OCLW__ASK(f) __attribute__((always_inline)) size_t f(oclw__whole_range r, uint d)\n"
    "OCLW__ASK(oclw__shift) { return OCLW__SHIFTED ? OCLW__AT(r.end, 0) : 0; }\n"
    "OCLW__ASK(oclw__id) { return get_global_id(d) + oclw__shift(r, d); }\n"
    "OCLW__ASK(oclw__size) { return OCLW__AT(r.size, 1); }\n"
    "OCLW__ASK(oclw__offset) { return OCLW__AT(r.offset, 0); }\n"
    "OCLW__ASK(oclw__num_groups) { return (oclw__size(r, d) - 1) / get_local_size(d) + 1; }\n"
    "OCLW__ASK(oclw__group_id) {\n"
    "    size_t start = get_global_offset(d) + oclw__shift(r, d) - oclw__offset(r, d);\n"
    "    return get_group_id(d) + start / get_local_size(d);\n"
    "}\n"
    "OCLW__ASK(oclw__linear_id) {\n"
    "    size_t row = (oclw__id(r, 2) - r.offset[2]) * r.size[1] + oclw__id(r, 1) - r.offset[1];\n"
    "    return row * r.size[0] + oclw__id(r, 0) - r.offset[0];\n"
    "}\n"
    "OCLW__ASK(oclw__is_past) {\n"
    "    return get_global_id(0) >= r.end[0] | (d > 1 && get_global_id(1) >= r.end[1]) |\n"
    "           (d > 2 && get_global_id(2) >= r.end[2]);\n"
    "}\n"
    "#if OCLW__SHIFTED\n"
    "#define get_global_id(d) oclw__id(oclw__range, d)\n"
    "#endif\n"
    "#define get_global_size(d) oclw__size(oclw__range, d)\n"
    "#define get_global_offset(d) oclw__offset(oclw__range, d)\n"
    "#define get_num_groups(d) oclw__num_groups(oclw__range, d)\n"
    "#define get_group_id(d) oclw__group_id(oclw__range, d)\n"
    "#define get_global_linear_id() oclw__linear_id(oclw__range, 0)\n";

typedef enum { OCLW__BEFORE, OCLW__INSTEAD, OCLW__AFTER } oclw__patch_side;

/* Starts a patch at a token. Its text is all that oclw__patch_print adds before the next one. */
static void oclw__patch_begin(oclw__scanner *s, const oclw__tokens *list, const oclw__token *at,
                              oclw__patch_side side) {
    oclw__scan *scan = s->result;
    const oclw__spot *place = &list->places[at - list->items];
    oclw__patch patch = {place->file, side == OCLW__AFTER ? place->end : place->start,
                         side == OCLW__BEFORE ? place->start : place->end, scan->patch_text.size,
                         0};
    if (OCLW__SCAN_ROOM(s, oclw__patch, scan->patches, scan->patch_count, s->patch_capacity))
        scan->patches[scan->patch_count++] = patch;
}

OCLW__PRINTF(2, 3)
static void oclw__patch_print(oclw__scanner *s, const char *format, ...) {
    oclw__scan *scan = s->result;
    if (s->status) return;
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&scan->patch_text, format, args);
    va_end(args);
    oclw__patch *patch = &scan->patches[scan->patch_count - 1];
    patch->text_size = scan->patch_text.size - patch->text;
    if (scan->patch_text.failed) s->status = OCLW_ERROR_HOST_MEMORY;
}

static int oclw__patch_order(const void *first, const void *second) {
    const oclw__patch *a = (const oclw__patch *)first, *b = (const oclw__patch *)second;
    if (a->file != b->file) return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
    if (a->start != b->start) return a->start < b->start ? -1 : 1;
    if (a->end != b->end) return a->end < b->end ? -1 : 1;
    return (a->text > b->text) - (a->text < b->text);
}

/* -- Leaving out what the kernel does not need ------------------------------------------------- */

static void oclw__mark_needed(oclw__scanner *s, oclw__token t) {
    if (oclw__has_role(s, t, OCLW__IS_NEEDED)) return;
    oclw__add_role(s, t, OCLW__IS_NEEDED);
    oclw__tokens_add(s, &s->stack, t);
}

/* Marks all that the kernel leads to, and all that is left in because its name is in doubt. */
static void oclw__find_needed(oclw__scanner *s, oclw__token kernel) {
    s->stack.count = 0;
    oclw__mark_needed(s, kernel);
    for (oclw__token t = OCLW__T_IF; t < s->symbol_count; t++) {
        if (oclw__has_role(s, t, OCLW__IS_STRAY | OCLW__IS_DECLARATION)) oclw__mark_needed(s, t);
        for (uint32_t i = s->symbols[t].users; i; i = s->ties[i].next)
            oclw__ties_add(s, &s->symbols[s->ties[i].symbol].uses, t, 0);
    }
    while (s->stack.count)
        for (uint32_t i = s->symbols[s->stack.items[--s->stack.count]].uses; i; i = s->ties[i].next)
            oclw__mark_needed(s, s->ties[i].symbol);
}

/* A pasted name may be any helper's, and a _Pragma before a function holds for what follows it. */
static bool oclw__may_remove(const oclw__scanner *s, const oclw__token *head, bool pastes) {
    bool is_kernel = false;
    for (; *head && *head != '{'; head++) {
        is_kernel |= *head == OCLW__T_KERNEL || *head == OCLW__T_KERNEL_;
        if (*head == OCLW__T_PRAGMA_OPERATOR || (s->pragma_operator && *head != OCLW__T_AUTOMATIC &&
                                                 oclw__has_role(s, *head, OCLW__IS_MACRO)))
            return false;
    }
    return is_kernel || !pastes;
}

/* Removes functions token by token, so that the directives inside them stay, but for pragmas such
 * as unroll. Their tokens become OCLW__T_OTHER, which keeps later edits away. */
static void oclw__remove_unneeded(oclw__scanner *s, oclw__token kernel) {
    if (s->tangled || oclw__symbol_find(s, "__COUNTER__")) return;
    oclw__find_needed(s, kernel);
    bool pastes = (oclw__scan_gather(s, OCLW__IS_NEEDED, 0) & OCLW__PASTES) != 0;
    for (size_t i = 0, pragma = 0; i < s->functions.count && !s->status; i += 3) {
        const oclw__token *function = &s->functions.items[i];
        oclw__token *at = s->code.items + function[1], *body = at;
        while (*body && *body != '{') body++;
        if (oclw__has_role(s, function[0], OCLW__IS_NEEDED) || !oclw__may_remove(s, at, pastes))
            continue;
        for (; pragma < s->pragmas.count && s->pragmas.items[pragma] <= function[2]; pragma++)
            if (s->code.items + s->pragmas.items[pragma] > body)
                oclw__patch_begin(s, &s->pragmas, &s->pragmas.items[pragma], OCLW__INSTEAD);
        for (; at <= s->code.items + function[2]; at++) {
            if (oclw__is_mark(*at)) continue;
            oclw__patch_begin(s, &s->code, at, OCLW__INSTEAD);
            *at = OCLW__T_OTHER;
        }
    }
}

/* -- The kernel, and helpers that need the range ----------------------------------------------- */

/* Gives the range to each helper that needs it, in its declarations and in the calls of it. Fails
 * if a work-item function is named in a way that its macro might not catch: (get_group_id)(0). */
static bool oclw__pass_range(oclw__scanner *s, const oclw__tokens *list, oclw__token kernel) {
    size_t braces = 0;
    for (const oclw__token *at = list->items + 1; at + 1 < list->items + list->count; at++) {
        braces += *at == '{';
        braces -= *at == '}' && braces;
        if (!oclw__is_identifier(*at) || *at == kernel) continue;
        const oclw__symbol *symbol = &s->symbols[*at];
        if (!(symbol->traits & OCLW__NEEDS_RANGE)) continue;
        if (symbol->roles & OCLW__IS_BUILT_IN) {
            if (at[1] == ')' || (symbol->roles & OCLW__IS_MACRO)) return false;
        } else if ((symbol->roles & OCLW__IS_FUNCTION) && at[1] == '(') {
            bool is_void = at[2] == OCLW__T_VOID && at[3] == ')';
            oclw__patch_begin(s, list, at + 1 + is_void, is_void ? OCLW__INSTEAD : OCLW__AFTER);
            oclw__patch_print(s, "%s%s",
                              list == &s->code && !braces ? OCLW__RANGE_PARAM : "oclw__range",
                              is_void || at[2] == ')' ? "" : ", ");
        }
    }
    return true;
}

static void oclw__append_params(oclw__scanner *s, const oclw__token *close) {
    const oclw__scan_edit *edit = s->desc->edit;
    bool is_void = !edit->param_count && close[-1] == OCLW__T_VOID;
    oclw__patch_begin(s, &s->code, close - is_void, is_void ? OCLW__INSTEAD : OCLW__BEFORE);
    for (size_t i = 0; i < edit->param_count; i++)
        if (edit->edits.params[i].offset) oclw__patch_print(s, ", long oclw__offset_%zu", i);
    if (edit->edits.true_range)
        oclw__patch_print(s, "%s" OCLW__RANGE_PARAM, edit->param_count ? ", " : "");
}

/* Edits a parameter's name wherever it stands between `open` and `close`. Returns whether it does:
 * a macro may bring it. */
static bool oclw__edit_name(oclw__scanner *s, size_t index, const oclw__token *open,
                            const oclw__token *close) {
    const char *spelling = s->desc->edit->params[index].name;
    const oclw__param_edit *edit = &s->desc->edit->edits.params[index];
    oclw__token name = oclw__symbol_find(s, spelling);
    bool found = false;
    for (const oclw__token *at = open; at < close; at++) {
        bool is_last =
            at[1] == ',' || at[1] == ')' || at[1] == OCLW__T_ATTRIBUTE || oclw__is_mark(at[1]);
        if (*at != name || (!is_last && at[1] != '[')) continue;
        oclw__patch_begin(s, &s->code, at, OCLW__INSTEAD);
        oclw__patch_print(s, "%s%s%s", edit->restricted && is_last ? " __restrict " : "",
                          edit->offset || edit->fixed ? "oclw__was_" : "", spelling);
        found = true;
    }
    return found;
}

/* Starts a patch at the top of the body that opens at `brace`, but below a pragma that must come
 * first. Braces around the old body would not do: local arrays must be in the outermost block. */
static void oclw__patch_prologue(oclw__scanner *s, const oclw__token *brace) {
    bool below = false;
    for (size_t i = 0; i < s->pragmas.count; i++)
        if (s->code.items + s->pragmas.items[i] == brace + 1) below = s->opens_block.items[i] != 0;
    below = below && brace[1] && !oclw__is_mark(brace[1]);
    oclw__patch_begin(s, &s->code, brace + below, below ? OCLW__BEFORE : OCLW__AFTER);
}

/* A new variable takes the parameter's name, because the parameter may be const. One that could not
 * be renamed is assigned to, or for a constant left alone. */
static void oclw__edit_param(oclw__scanner *s, size_t index, const oclw__token *open,
                             const oclw__token *close, const oclw__token *body) {
    const oclw_param_info *param = &s->desc->edit->params[index];
    const oclw__param_edit *edit = &s->desc->edit->edits.params[index];
    if (!edit->offset && !edit->restricted && !edit->fixed) return;
    const char *name = param->name;
    const char *was = oclw__edit_name(s, index, open, close) ? "oclw__was_" : "";
    if (!edit->offset && !(edit->fixed && *was)) return;
    oclw__patch_prologue(s, body);
    if (*was) oclw__patch_print(s, " __typeof__(%s%s)", was, name);
    oclw__patch_print(s, " %s = (__typeof__(%s%s))", name, was, name);
    if (edit->offset)
        oclw__patch_print(s, "((%s char *)%s%s + oclw__offset_%zu);",
                          param->kind == OCLW_PARAM_CONSTANT ? "__constant" : "__global", was, name,
                          index);
    else
        oclw__patch_print(s, "0x%llxUL;", (unsigned long long)edit->value);
}

/* Edits the prototype or definition, if it is one, whose name is at `at`. Heads are found by their
 * look, so that this works in a tangled program too. Returns whether it is a definition. */
static bool oclw__edit_head(oclw__scanner *s, const oclw__token *at) {
    const oclw__scan_edit *edit = s->desc->edit;
    const oclw__token *close = oclw__closing(at + 1), *body = close + 1;
    if (*close != ')') return false;
    while (oclw__is_identifier(*body)) { /* an attribute, or a macro for one */
        if (*++body != '(') continue;
        body = oclw__closing(body);
        body += *body == ')';
    }
    if (*body != '{' && (*body != ';' || at[-1] != OCLW__T_VOID)) return false;
    oclw__append_params(s, close);
    if (*body != '{') return false;
    if (edit->edits.guard_dims) {
        oclw__patch_prologue(s, body);
        oclw__patch_print(s, " if (oclw__is_past(oclw__range, %u)) return;",
                          edit->edits.guard_dims);
    }
    for (size_t i = 0; i < edit->param_count; i++) oclw__edit_param(s, i, at + 1, close, body);
    return true;
}

/* A second build would have program-scope variables of its own, so those rule out every edit. */
static void oclw__edit_program(oclw__scanner *s) {
    const oclw__scan_edit *edit = s->desc->edit;
    oclw__scan *scan = s->result;
    uint32_t obstacles = OCLW__STATE;
    if (edit->edits.true_range) obstacles |= OCLW__UNKNOWN;
    if (edit->edits.guard_dims) obstacles |= OCLW__PEERS & ~OCLW__GROUPS;
    oclw__token kernel = oclw__symbol_find(s, edit->kernel);
    if (!oclw__is_chosen(s, kernel) || (oclw__kernel_traits(s, edit->kernel) & obstacles)) return;

    oclw__remove_unneeded(s, kernel);
    for (const oclw__token *at = s->code.items + 1; *at; at++)
        if (*at == kernel && at[1] == '(') scan->edited |= oclw__edit_head(s, at);
    if (edit->edits.true_range) {
        oclw__text_print(&scan->preamble, "#define OCLW__SHIFTED %d\n%s", edit->edits.shifted,
                         oclw__range_preamble);
        scan->edited &= !s->tests_built_in; /* That would see or undo the preamble's macros. */
        scan->edited &= oclw__pass_range(s, &s->code, kernel);
        scan->edited &= oclw__pass_range(s, &s->macros, kernel);
    }
    if (scan->patch_count)
        qsort(scan->patches, scan->patch_count, sizeof *scan->patches, oclw__patch_order);
}
