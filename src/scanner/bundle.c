/* -- Bundles: several of the range's items to a work-item -----------------------------------------
 *
 * A light kernel spends most of its time starting work-items and waiting for one load each. So the
 * kernel becomes a function, and a new entry calls it for a few items. Along x those lie 32 apart,
 * which keeps neighbours' accesses together, and along y they are next to each other. Which items
 * share a work-item does not depend on the shape of groups.
 *
 * The compiler can overlap the items' loads only if no branch lies between them, but most kernels
 * begin by testing their bounds. So the function takes a `pass`, which is a constant in each call:
 *
 *     0   run up to the last such test, and count the item if it gets through them all
 *     1   run the item, and take the tests as passed
 *     2   run it as written
 *
 * The entry takes pass 0 for every item, and then 1 if all were counted, or else 2. */

#define OCLW__BUNDLE_STRIDE 32
#define OCLW__MAX_BOUNDS_TESTS 8
#define OCLW__BRANCH_BY_PASS " if (oclw__pass == 2 ? oclw__test_%d : %d)"

/* Ids are below 2^31, and telling the compiler so lets it fold their steps into the addresses. */
static const char oclw__bundle_preamble[] =
    "__attribute__((always_inline)) oclw__whole_range oclw__item(oclw__whole_range r, int i) {\n"
    "    int x = (int)get_global_id(0), y = (int)get_global_id(1), z = (int)get_global_id(2);\n"
    "    x = (x & -OCLW__STRIDE) * OCLW__WIDE + (x & (OCLW__STRIDE - 1));\n"
    "    r.end[0] = ((x + (int)r.offset[0]) & INT_MAX) + i % OCLW__WIDE * OCLW__STRIDE;\n"
    "    r.end[1] = ((y * OCLW__TALL + (int)r.offset[1]) & INT_MAX) + i / OCLW__WIDE;\n"
    "    r.end[2] = (z + (int)r.offset[2]) & INT_MAX;\n"
    "    return r;\n"
    "}\n"
    "#define OCLW__WITHIN(i) ((int)item.end[i] < (int)r.end[i])\n"
    "__attribute__((always_inline)) int oclw__has_item(oclw__whole_range r, int i) {\n"
    "    oclw__whole_range item = oclw__item(r, i);\n"
    "    return OCLW__WITHIN(0) & OCLW__WITHIN(1) & OCLW__WITHIN(2);\n"
    "}\n"
    "#define OCLW__ITEMS (OCLW__WIDE * OCLW__TALL)\n"
    "#define OCLW__EACH for (int oclw__i = 0; oclw__i < OCLW__ITEMS; oclw__i++)\n"
    "#define OCLW__ITEM(pass) oclw__item(oclw__range, oclw__i), pass, &oclw__inside\n";

/* Whether the tokens only calculate, so that running them twice does no harm. A macro may bring the
 * brackets that call a function, or vanish from before a star that starts a store. */
static bool oclw__only_calculates(const oclw__scanner *s, const oclw__token *at,
                                  const oclw__token *end) {
    for (; at < end; at++) {
        bool is_macro = oclw__has_role(s, *at, OCLW__IS_MACRO);
        bool leads = at[1] == '(' && (at[-1] == ';' || at[-1] == '{' || at[-1] == '}');
        if (oclw__token_acts(s, at) || oclw__has_role(s, *at, OCLW__IS_FUNCTION) ||
            (is_macro && (leads || oclw__has_trait(s, *at, OCLW__ACTS))))
            return false;
    }
    return true;
}

/* The token after the next block or semicolon. */
static const oclw__token *oclw__after_statement(const oclw__token *at, const oclw__token *end) {
    while (at < end && *at != '{' && *at != '}' && *at != ';') at++;
    return at < end ? OCLW__MIN(oclw__after(at), end) : at;
}

/* Makes the tests that an item meets before it does more than calculate follow the pass. Returns
 * whether there are any. */
static bool oclw__edit_bounds_tests(oclw__scanner *s, const oclw__token *at,
                                    const oclw__token *end) {
    oclw__text *out = NULL; /* after the latest test, which still lacks its own `if` */
    bool usually = false;   /* that test is true, as the most code lies that way */
    int count = 0;
    while (at < end && count < OCLW__MAX_BOUNDS_TESTS) {
        if (*at != OCLW__T_IF || at[1] != '(') {
            const oclw__token *next = oclw__after_statement(at, end);
            if (at[1] == ':' || next[-1] != ';' || !oclw__only_calculates(s, at, next - 1)) break;
            at = next;
            continue;
        }
        const oclw__token *close = oclw__closing(at + 1), *branch = close + 1;
        bool picks = false; /* every other item, most likely */
        for (const oclw__token *t = at; t < close; t++) picks |= *t == '%' || *t == '&';
        if (*close != ')' || picks || !oclw__only_calculates(s, at + 2, close)) break;
        if (out) oclw__text_print(out, OCLW__BRANCH_BY_PASS, count - 1, usually);
        const oclw__token *after = oclw__after_statement(branch, end);
        usually = after - branch > end - after;
        oclw__text_print(oclw__patch_at(s, at, OCLW__INSTEAD), "int oclw__test_%d = !!", count);
        out = oclw__patch_at(s, close, OCLW__AFTER);
        oclw__text_print(out, "; if (oclw__pass == 0 && oclw__test_%d != %d) return;", count++,
                         usually);
        bool is_plain = *branch == '{' || (!usually && *branch == OCLW__T_RETURN);
        if (!is_plain) break;
        at = usually ? branch + 1 : after;
    }
    if (out)
        oclw__text_print(out,
                         " if (oclw__pass == 0) { ++*oclw__inside; return; }" OCLW__BRANCH_BY_PASS,
                         count - 1, usually);
    return count != 0;
}

/* Prints the head's parameters again. Returns false if there is a token that it cannot spell. */
static bool oclw__print_params(const oclw__scanner *s, oclw__text *out, const oclw__token *open,
                               const oclw__token *close) {
    for (const oclw__token *at = open + 1; at < close; at++) {
        if (oclw__is_identifier(*at))
            oclw__text_print(out, " %s", s->symbols[*at].name);
        else if (*at == '*' || *at == ',' || *at == '(' || *at == ')' || *at == '[' || *at == ']')
            oclw__text_print(out, "%c", (int)*at);
        else
            return false;
        if (s->desc->edit->edits.restricted && oclw__takes_restrict(s, open, at))
            oclw__text_print(out, " __restrict");
    }
    return true;
}

static void oclw__print_pass(oclw__text *out, const oclw__scan_edit *edit, int pass) {
    oclw__text_print(out, " _Pragma(\"unroll%s\") OCLW__EACH%s oclw__kernel(",
                     pass == 2 ? " 1" : "",
                     pass == 2 ? " if (oclw__has_item(oclw__range, oclw__i))" : "");
    for (size_t i = 0; i < edit->param_count; i++)
        oclw__text_print(out, "%s%s", i ? ", " : "", edit->params[i].name);
    oclw__print_added(out, edit, true, false);
    oclw__text_print(out, "OCLW__ITEM(%d));", pass);
}

/* Turns the kernel's definition into a function, and adds the entry. */
static bool oclw__edit_bundle(oclw__scanner *s, const oclw__definition *f) {
    const oclw__scan_edit *edit = s->desc->edit;
    if (!edit->param_count || f->body != f->close + 1) return false;
    for (const oclw__token *at = f->begin; at < f->name; at++) {
        if (oclw__is_mark(*at)) return false;
        oclw__patch_at(s, at, OCLW__INSTEAD);
    }
    oclw__text_print(oclw__patch_at(s, f->name, OCLW__INSTEAD),
                     "inline __attribute__((always_inline)) void oclw__kernel");
    bool tests = oclw__edit_bounds_tests(s, f->body + 1, f->end);

    oclw__text *out = oclw__patch_at(s, f->end, OCLW__AFTER);
    oclw__text_print(out, " __kernel void %s(", edit->kernel);
    if (!oclw__print_params(s, out, f->name + 1, f->close)) return false;
    oclw__print_added(out, edit, true, true);
    oclw__text_print(out, ") { int oclw__inside = 0;"
                          " if (oclw__has_item(oclw__range, OCLW__ITEMS - 1)) {");
    if (tests)
        oclw__print_pass(out, edit, 0);
    else
        oclw__text_print(out, " oclw__inside = OCLW__ITEMS;");
    oclw__text_print(out, " } if (oclw__inside == OCLW__ITEMS) {");
    oclw__print_pass(out, edit, 1);
    oclw__text_print(out, " } else {");
    oclw__print_pass(out, edit, 2);
    oclw__text_print(out, " } }");
    oclw__text_print(&s->result->preamble,
                     "#define OCLW__WIDE %d\n#define OCLW__TALL %d\n#define OCLW__STRIDE %d\n%s",
                     edit->edits.bundle[0], edit->edits.bundle[1], OCLW__BUNDLE_STRIDE,
                     oclw__bundle_preamble);
    return true;
}
