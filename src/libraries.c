/* == What libraries need: the runtime's settings, and a look into arguments ==================== */

OCLW_API oclw_runtime_info oclw_runtime_query(oclw_runtime *rt) {
    oclw_runtime_info info = OCLW__ZERO;
    if (OCLW__ENTER(rt)) return info;
    info.allocator = rt->heap;
    info.check = rt->check;
    return info;
}

OCLW_API oclw_arg oclw_array(oclw_buffer *buffer, oclw_type type) {
    oclw_arg arg = oclw_in(buffer);
    arg.type = (unsigned char)OCLW__MIN((unsigned)type, UCHAR_MAX);
    arg.lanes = 1;
    return arg;
}

OCLW_API oclw_arg_info oclw_arg_query(const oclw_arg *arg) {
    /* By oclw__arg_kind. */
    static const oclw_param_kind suited[] = {
        OCLW_PARAM_UNKNOWN, OCLW_PARAM_VALUE,  OCLW_PARAM_VALUE,
        OCLW_PARAM_GLOBAL,  OCLW_PARAM_IMAGE,  OCLW_PARAM_SAMPLER,
        OCLW_PARAM_LOCAL,   OCLW_PARAM_GLOBAL, OCLW_PARAM_VALUE};
    oclw_arg_info info = OCLW__ZERO;
    if (!arg || arg->kind >= OCLW__COUNT(suited)) return info;
    info.kind = suited[arg->kind];
    info.type = (oclw_type)arg->type;
    info.lanes = arg->lanes;
    if (arg->kind == OCLW__ARG_BUFFER) info.buffer = (oclw_buffer *)arg->object;
    if (arg->kind == OCLW__ARG_NUMBER) info.value = &arg->value;
    return info;
}
