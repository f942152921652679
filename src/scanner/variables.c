/* -- Variables that keep their values from launch to launch ---------------------------------------
 *
 * OpenCL C has them since 2.0, at program scope or declared static. A second build would have its
 * own, so a declaration counts as one unless it plainly is a type, a prototype or a constant. Only
 * what a macro may hide gets the benefit of the doubt, and only under an earlier version. */

#define OCLW__LONGEST_STATIC 32 /* tokens up to a static variable's value */

/* Whether all that a declaration declares is constant. For `const int *p` that is not so. */
static bool oclw__declares_constants(const oclw__scanner *s, const oclw__token *at,
                                     ptrdiff_t most) {
    bool base = false, constant = false, points = false, in_value = false;
    for (const oclw__token *begin = at, *next; *at && *at != ';' && at - begin < most; at = next) {
        next = *at == '(' && !in_value ? at + 1 : oclw__after(at); /* as in int (*p)[2] */
        if (*at == ',' && !constant) return false;
        if (*at == ',') constant = base;
        if (*at == ',' || *at == '=') in_value = *at == '=';
        if (in_value) continue;
        points |= *at == '*';
        if (*at == '*') constant = false;
        if (oclw__has_trait(s, *at, OCLW__IMMUTABLE)) constant = true;
        if (!points) base = constant;
    }
    return constant;
}

/* Whether the token, in a function, is or stands for the `static` of a variable. */
static bool oclw__starts_static_variable(const oclw__scanner *s, const oclw__token *at) {
    if (*at != OCLW__T_STATIC && !oclw__has_role(s, *at, OCLW__IS_STATIC)) return false;
    return !oclw__declares_constants(s, at - oclw__is_identifier(at[-1]), OCLW__LONGEST_STATIC);
}

/* Notes what a macro may add to a declaration, such as a pointer that is const itself, or whether
 * it may be a whole one. */
static void oclw__note_declaring_macro(oclw__scanner *s, oclw__token name, const oclw__token *body,
                                       const oclw__token *end) {
    if (oclw__declares_constants(s, body, end - body)) s->symbols[name].traits |= OCLW__IMMUTABLE;
    for (; body < end; body = oclw__after_block(body)) {
        if (*body == '*' && oclw__has_trait(s, body[1], OCLW__IMMUTABLE)) {
            const oclw__token *pointer = body + 2;
            while (oclw__has_role(s, *pointer, OCLW__IS_KEYWORD)) pointer++;
            if (oclw__is_chosen(s, *pointer)) oclw__add_role(s, *pointer, OCLW__IS_FIXED);
            oclw__add_role(s, name, OCLW__IS_FIXED);
        }
        if (*body == OCLW__T_STATIC || oclw__has_role(s, *body, OCLW__IS_STATIC))
            oclw__add_role(s, name, OCLW__IS_STATIC);
        s->declaring_macro |= *body == ';';
    }
}

/* Whether a declaration at program scope may declare a variable. `last` is its last token that is
 * no attribute. */
static bool oclw__declares_variable(const oclw__scanner *s, const oclw__token *begin,
                                    const oclw__token *last) {
    bool has_macro = false, has_value = false, has_size = false;
    while (last >= begin && oclw__is_mark(*last)) last--;
    for (const oclw__token *at = begin; at <= last; at = oclw__after_block(at)) {
        if (*at == OCLW__T_TYPEDEF) return false;
        has_macro |= oclw__has_role(s, *at, OCLW__IS_MACRO);
        has_value |= *at == '=';
        has_size |= *at == '[';
    }
    if (last < begin || oclw__declares_constants(s, begin, last - begin + 1)) return false;
    if (has_value) return true;
    if (*last == ')' || oclw__has_role(s, *last, OCLW__IS_MACRO))
        return has_macro && (s->desc->has_variables || (has_size && *last != ')'));
    return *last != '}' && last[-1] != OCLW__T_STRUCT && last[-1] != OCLW__T_UNION &&
           last[-1] != OCLW__T_ENUM;
}
