/* -- What the algorithms need, and no public call tells -------------------------------------------
 *
 * Each function below is a gap in the API. The other files here use the public calls, the helpers
 * of base/ for text, memory and errors, and oclw__type_size. kit.c has a list in the runtime. */

/* A launch takes a const array as read-only, and would not refuse it for an output. */
static bool oclw__is_wrapped_const(const oclw_buffer *buffer) {
    return oclw__root_constant(buffer->root);
}

static bool oclw__is_checking(const oclw_runtime *rt) { return rt->check; }

static bool oclw__loops_are_short(const oclw_device *device) { return device->quirks.short_loops; }

/* One of a desc's `numbers`, taken apart. */
typedef struct {
    bool is_set, is_array;
    oclw_type type;
    unsigned lanes;     /* 0 unless it is a number or a vector */
    double real;        /* the value of a double */
    oclw_buffer *array; /* may be NULL */
} oclw__given;

static oclw__given oclw__given_as(const oclw_arg *arg) {
    oclw__given given = OCLW__ZERO;
    given.is_set = arg->kind != OCLW__ARG_INVALID;
    given.is_array = arg->kind == OCLW__ARG_BUFFER && arg->lanes;
    given.type = (oclw_type)arg->type;
    given.array = (oclw_buffer *)arg->object;
    if (arg->kind == OCLW__ARG_NUMBER) given.lanes = arg->lanes;
    if (given.lanes) memcpy(&given.real, arg->value.bytes, sizeof given.real);
    return given;
}

OCLW_API oclw_arg oclw_array(oclw_buffer *buffer, oclw_type type) {
    oclw_arg arg = oclw_in(buffer);
    arg.type = (unsigned char)OCLW__MIN((unsigned)type, UCHAR_MAX);
    arg.lanes = 1;
    return arg;
}
