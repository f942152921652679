/* -- OpenCL C's numbers and vectors ------------------------------------------------------------ */

static const struct {
    const char *name;
    size_t size;
} oclw__types[] = {{"other", 0},  {"char", 1}, {"uchar", 1}, {"short", 2},
                   {"ushort", 2}, {"int", 4},  {"uint", 4},  {"long", 8},
                   {"ulong", 8},  {"half", 2}, {"float", 4}, {"double", 8}};

static const struct {
    const char *suffix;
    unsigned count;
} oclw__lanes[] = {{"", 1}, {"2", 2}, {"3", 3}, {"4", 4}, {"8", 8}, {"16", 16}};

OCLW_API const char *oclw_type_name(oclw_type type) {
    return (size_t)type < OCLW__COUNT(oclw__types) ? oclw__types[type].name : "unknown";
}

static size_t oclw__type_size(oclw_type type) { return oclw__types[type].size; }

/* Gives a parameter a built-in type, if the numbers make one. */
static bool oclw__type_assign(oclw_param_info *param, uint64_t type, uint64_t lanes) {
    if (type == OCLW_TYPE_OTHER || type >= OCLW__COUNT(oclw__types)) return false;
    for (size_t i = 0; i < OCLW__COUNT(oclw__lanes); i++) {
        if (lanes != oclw__lanes[i].count) continue;
        param->type = (oclw_type)type;
        param->lanes = oclw__lanes[i].count;
        param->size = oclw__type_size(param->type) * (lanes == 3 ? 4 : param->lanes);
        param->alignment = param->size;
        return true;
    }
    return false;
}

/* The same for a name: "float4", "unsigned int". */
static bool oclw__type_assign_named(oclw_param_info *param, const char *name) {
    bool is_unsigned = oclw__skip_prefix(&name, "unsigned ");
    for (unsigned type = OCLW_TYPE_CHAR; type < OCLW__COUNT(oclw__types); type++) {
        const char *base = oclw__types[type].name, *suffix = name;
        if ((is_unsigned && *base++ != 'u') || !oclw__skip_prefix(&suffix, base)) continue;
        for (size_t i = 0; i < OCLW__COUNT(oclw__lanes); i++)
            if (!strcmp(suffix, oclw__lanes[i].suffix))
                return oclw__type_assign(param, type, oclw__lanes[i].count);
    }
    return false;
}
