/* -- Editing a kernel's definition ----------------------------------------------------------------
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
 *         __typeof__(oclw__was_y) y = oclw__was_y + (oclw__offset_0 >> 2);
 *         __typeof__(oclw__was_n) n = 42;
 *
 * A new kernel that called the old one would be simpler, but PoCL and Oclgrind then get its local
 * arrays wrong. Helpers that ask about the range get it as a first parameter.
 *
 * The scanner expands no macros, so it can miss a place. Each edit is therefore made so that a miss
 * does not compile, or shows in the count of parameters. */

#define OCLW__RANGE_PARAM "oclw__whole_range oclw__range"

/* A CPU runs each row of a group as a loop, which a test of each id would keep from being
 * vectorized. So there the guard first asks if the row is past the range or on its edge, which the
 * compiler can take out of that loop. Calling those unlikely keeps them from being merged with the
 * kernel's own test of its bounds. */
static const char oclw__guard_preamble[] =
    "typedef struct { ulong offset[3], size[3], end[3]; } oclw__whole_range;\n"
    "#define OCLW__ASK(f) __attribute__((always_inline)) size_t f(oclw__whole_range r, uint d)\n"
    "#define OCLW__ROW_PAST ((d > 1 ? OCLW__PAST(1) : 0) | (d > 2 ? OCLW__PAST(2) : 0))\n"
    "#if OCLW__CPU\n"
    "#define OCLW__LEFT(i) \\\n"
    "    (int)(r.end[i] - get_global_offset(i) - get_group_id(i) * get_local_size(i))\n"
    "#define OCLW__PAST(i) ((int)get_local_id(i) >= OCLW__LEFT(i) ? 1 : 0)\n"
    "OCLW__ASK(oclw__is_past) {\n"
    "    return __builtin_expect(OCLW__ROW_PAST, 0) ||\n"
    "           (__builtin_expect(OCLW__LEFT(0) < (int)get_local_size(0), 0) && OCLW__PAST(0));\n"
    "}\n"
    "#else\n"
    "#define OCLW__PAST(i) ((uint)get_global_id(i) >= (uint)r.end[i] ? 1 : 0)\n"
    "OCLW__ASK(oclw__is_past) { return OCLW__PAST(0) | OCLW__ROW_PAST; }\n"
    "#endif\n";

/* The macros need a variable oclw__range, so they do not compile in a helper that was missed. In a
 * bundle, each item has a copy of the range with its ids in `end`. */
static const char oclw__range_preamble[] =
    "#define OCLW__AT(v, rest) ((size_t)(d == 0 ? v[0] : d == 1 ? v[1] : d == 2 ? v[2] : rest))\n"
    "OCLW__ASK(oclw__shift) { return OCLW__SHIFTED || OCLW__BUNDLED ? OCLW__AT(r.end, 0) : 0; }\n"
    "OCLW__ASK(oclw__id) { return (OCLW__BUNDLED ? 0 : get_global_id(d)) + oclw__shift(r, d); }\n"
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
    "#if OCLW__SHIFTED || OCLW__BUNDLED\n"
    "#define get_global_id(d) oclw__id(oclw__range, d)\n"
    "#endif\n"
    "#define get_global_size(d) oclw__size(oclw__range, d)\n"
    "#define get_global_offset(d) oclw__offset(oclw__range, d)\n"
    "#define get_num_groups(d) oclw__num_groups(oclw__range, d)\n"
    "#define get_group_id(d) oclw__group_id(oclw__range, d)\n"
    "#define get_global_linear_id() oclw__linear_id(oclw__range, 0)\n";

/* Gives the range to each helper that needs it, in its declarations and in the calls of it. Fails
 * if a work-item function is named in a way that its macro might not catch: (get_group_id)(0). */
static bool oclw__pass_range(oclw__scanner *s, const oclw__tokens *list, oclw__token kernel) {
    size_t braces = 0;
    for (const oclw__token *at = list->items + 1; at + 1 < list->items + list->count; at++) {
        braces += *at == '{';
        braces -= *at == '}' && braces;
        if (!oclw__has_trait(s, *at, OCLW__NEEDS_RANGE) || *at == kernel) continue;
        if (oclw__has_role(s, *at, OCLW__IS_BUILT_IN)) {
            if (at[1] == ')' || oclw__has_role(s, *at, OCLW__IS_MACRO)) return false;
        } else if (oclw__has_role(s, *at, OCLW__IS_FUNCTION) && at[1] == '(') {
            bool is_void = at[2] == OCLW__T_VOID && at[3] == ')';
            oclw__text *out =
                oclw__patch_in(s, list, at + 1 + is_void, is_void ? OCLW__INSTEAD : OCLW__AFTER);
            oclw__text_print(out, "%s%s",
                             list == &s->code && !braces ? OCLW__RANGE_PARAM : "oclw__range",
                             is_void || at[2] == ')' ? "" : ", ");
        }
    }
    return true;
}

/* Prints the parameters that the edits add, each after a comma unless it comes first. Without
 * `typed`, prints only their names. */
static void oclw__print_added(oclw__text *out, const oclw__scan_edit *edit, bool has_params,
                              bool typed) {
    for (size_t i = 0; edit->edits.offsets && i < edit->param_count; i++)
        if (oclw__is_buffer_param(&edit->params[i]))
            oclw__text_print(out, ", %soclw__offset_%zu", typed ? "long " : "", i);
    if (oclw__takes_range(&edit->edits))
        oclw__text_print(out, "%s%s", has_params ? ", " : "", typed ? OCLW__RANGE_PARAM : "");
}

/* Whether restrict may follow the token at `at`, in a head that opens at `open`: it makes the
 * parameter a pointer, and only qualifiers stand between it and the name. */
static bool oclw__takes_restrict(const oclw__scanner *s, const oclw__token *open,
                                 const oclw__token *at) {
    if (*at != '*' && !oclw__has_role(s, *at, OCLW__IS_POINTER_TYPE)) return false;
    const oclw__token *name = at + 1;
    while (oclw__has_role(s, *name, OCLW__IS_KEYWORD) &&
           !oclw__has_role(s, *name, OCLW__IS_RESTRICT))
        name++;
    bool has_comma = *name == ','; /* as in AUTOMATIC(int *, p) */
    name += has_comma;
    if (!oclw__is_chosen(s, *name) || (name[1] != ',' && name[1] != ')' && !oclw__is_mark(name[1])))
        return false;
    for (size_t depth = 0; at > open && (depth || (*at != '(' && *at != ',')); at--) {
        if (*at == '[') return false;
        depth += *at == ')';
        depth -= *at == '(';
    }
    return *at == '(' && at != open ? at[-1] == OCLW__T_AUTOMATIC : !has_comma;
}

/* Renames a parameter wherever it stands between `open` and `close`. Returns whether it does: a
 * macro may bring it. */
static bool oclw__rename_param(oclw__scanner *s, const char *spelling, const oclw__token *open,
                               const oclw__token *close) {
    oclw__token name = oclw__symbol_find(s, spelling);
    bool found = false;
    for (const oclw__token *at = open; at < close; at++) {
        bool is_name = at[1] == ',' || at[1] == ')' || at[1] == '[' || at[1] == OCLW__T_ATTRIBUTE ||
                       oclw__is_mark(at[1]);
        if (*at != name || !is_name) continue;
        oclw__text_print(oclw__patch_at(s, at, OCLW__INSTEAD), "oclw__was_%s", spelling);
        found = true;
    }
    return found;
}

/* Starts a patch at the top of the body that opens at `brace`, but below a pragma that must come
 * first. Braces around the old body would not do: local arrays must be in the outermost block. */
static oclw__text *oclw__patch_prologue(oclw__scanner *s, const oclw__token *brace) {
    bool below =
        s->code.places[brace - s->code.items].has_pragma && brace[1] && !oclw__is_mark(brace[1]);
    return oclw__patch_at(s, brace + below, below ? OCLW__BEFORE : OCLW__AFTER);
}

/* Prints the pointer plus its offset in bytes. That is a whole number of any built-in type, which
 * is then what it steps by: clspv types a buffer by its arithmetic, and splits stores to match. */
static void oclw__print_offset(oclw__text *out, const oclw_param_info *param, const char *was,
                               size_t index) {
    unsigned shift = 0;
    while (param->type && param->size >> shift > 1) shift++;
    const char *as_bytes =
        param->kind == OCLW_PARAM_CONSTANT ? "(__constant char *)" : "(__global char *)";
    oclw__text_print(out, "(%s%s%s + (oclw__offset_%zu >> %u));", param->type ? "" : as_bytes, was,
                     param->name, index, shift);
}

/* Adds the offsets and sets the constants. A new variable takes the parameter's name, because the
 * parameter may be const. One that could not be renamed is assigned to, or for a constant left
 * alone. Gives up if a macro has made it const: PoCL would report that on stderr. */
static void oclw__edit_params(oclw__scanner *s, const oclw__scan_edit *edit,
                              const oclw__token *open, const oclw__token *close,
                              const oclw__token *body) {
    for (size_t i = 0, integers = 0; i < edit->param_count; i++) {
        const oclw_param_info *param = &edit->params[i];
        bool offset = edit->edits.offsets && oclw__is_buffer_param(param);
        bool constant = oclw__is_integer_param(param) && integers++ < edit->edits.constants;
        if (!offset && !constant) continue;
        const char *name = param->name;
        const char *was = oclw__rename_param(s, name, open, close) ? "oclw__was_" : "";
        if (constant && !*was) continue;
        bool may_be_const = !*was && oclw__has_role(s, oclw__symbol_find(s, name), OCLW__IS_FIXED);
        for (const oclw__token *at = open; may_be_const && at < close; at++)
            s->half_edited |= oclw__has_role(s, *at, OCLW__IS_FIXED) && oclw__is_veiled(s, *at);
        oclw__text *out = oclw__patch_prologue(s, body);
        if (*was) oclw__text_print(out, " __typeof__(%s%s)", was, name);
        oclw__text_print(out, " %s = (__typeof__(%s%s))", name, was, name);
        if (offset)
            oclw__print_offset(out, param, was, i);
        else
            oclw__text_print(out, "0x%llxUL;",
                             (unsigned long long)edit->edits.values[integers - 1]);
    }
}

/* Edits the prototype or definition, if it is one, whose name is at `at`. Heads are found by their
 * look, so that this works in a tangled program too. Returns whether it is a definition. */
static bool oclw__edit_head(oclw__scanner *s, const oclw__scan_edit *edit, const oclw__token *at) {
    const oclw__token *open = at + 1, *close = oclw__closing(open), *body = close + 1;
    if (*close != ')') return false;
    /* Attributes may follow, or macros for them. */
    while (oclw__is_identifier(*body) && *body != *at &&
           !oclw__has_role(s, *body, OCLW__IS_FUNCTION))
        if (*++body == '(') body = oclw__after(body);
    if (*body != '{' && (*body != ';' || at[-1] != OCLW__T_VOID)) return false;
    bool has_params = oclw__has_params(open, close), is_void = !has_params && close > open + 1;
    oclw__text *out = oclw__patch_at(s, close - is_void, is_void ? OCLW__INSTEAD : OCLW__BEFORE);
    oclw__print_added(out, edit, has_params, true);
    if (edit->edits.bundle[0]) oclw__text_print(out, ", int oclw__pass, int *oclw__inside");
    if (*body != '{') return false;

    /* A bundle's new entry has the restrict and the guard. */
    bool is_entry = !edit->edits.bundle[0];
    for (at = open; is_entry && edit->edits.restricted && at < close; at++)
        if (oclw__takes_restrict(s, open, at))
            oclw__text_print(oclw__patch_at(s, at, OCLW__AFTER), " __restrict ");
    if (is_entry && edit->edits.guard)
        oclw__text_print(oclw__patch_prologue(s, body),
                         " if (oclw__is_past(oclw__range, %uu)) return;", edit->edits.guard);
    oclw__edit_params(s, edit, open, close, body);
    return true;
}

static void oclw__write_guard_preamble(oclw__scanner *s) {
    oclw__text_print(&s->result->preamble, "#define OCLW__CPU %d\n%s", s->desc->cpu,
                     oclw__guard_preamble);
}
