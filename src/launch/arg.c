/* -- Arguments: making them, and fitting one to its parameter ---------------------------------- */

OCLW_API oclw_arg oclw_arg_buffer(oclw_buffer *buffer) { return oclw__make_buffer(buffer); }

OCLW_API oclw_arg oclw_in(oclw_buffer *buffer) {
    return oclw__make_arg(OCLW__ARG_BUFFER, buffer, OCLW_READ, 0);
}

OCLW_API oclw_arg oclw_out(oclw_buffer *buffer) {
    return oclw__make_arg(OCLW__ARG_BUFFER, buffer, OCLW_OVERWRITE, 0);
}

OCLW_API oclw_arg oclw_arg_image(oclw_image *image) {
    return oclw__make_arg(OCLW__ARG_IMAGE, image, OCLW_READ_WRITE, 0);
}

OCLW_API oclw_arg oclw_arg_sampler(oclw_sampler *sampler) {
    return oclw__make_arg(OCLW__ARG_SAMPLER, sampler, OCLW_READ, 0);
}

OCLW_API oclw_arg oclw_local(size_t size) {
    return oclw__make_arg(OCLW__ARG_LOCAL, NULL, OCLW_READ, size);
}

OCLW_API oclw_arg oclw_null(void) { return oclw__make_arg(OCLW__ARG_NULL, NULL, OCLW_READ, 0); }

OCLW_API oclw_arg oclw_bytes(const void *value, size_t size) {
    oclw_arg arg =
        oclw__make_arg(value && size ? OCLW__ARG_BYTES : OCLW__ARG_INVALID, NULL, OCLW_READ, size);
    arg.value.pointer = value;
    return arg;
}

OCLW_API oclw_arg oclw_raw(const void *value, size_t size) {
    oclw_arg arg = oclw_bytes(value, size);
    if (arg.kind == OCLW__ARG_BYTES) arg.kind = OCLW__ARG_RAW;
    return arg;
}

OCLW_API oclw_arg oclw_arg_number(oclw_type type, unsigned lanes, const void *value) {
    if (lanes == 3) lanes = 4;
    if (!value || type <= OCLW_TYPE_OTHER || type > OCLW_TYPE_DOUBLE || !lanes || 16 % lanes)
        return oclw__make_arg(OCLW__ARG_INVALID, NULL, OCLW_READ, 0);
    return oclw__make_number(type, lanes, value, oclw__type_size(type) * lanes);
}

OCLW_API oclw_arg oclw_split(oclw_arg buffer, size_t step, size_t halo) {
    if (buffer.kind != OCLW__ARG_BUFFER)
        return oclw__make_arg(OCLW__ARG_INVALID, NULL, OCLW_READ, 0);
    buffer.split = true;
    buffer.size = step;
    buffer.halo = halo;
    return buffer;
}

/* The buffer or image, or NULL. */
static oclw_buffer *oclw__arg_memory(const oclw_arg *arg) {
    return arg->kind == OCLW__ARG_BUFFER || arg->kind == OCLW__ARG_IMAGE
               ? (oclw_buffer *)arg->object
               : NULL;
}

/* Whether it points to `size` bytes of the caller's. */
static inline bool oclw__arg_has_bytes(const oclw_arg *arg) {
    return arg->kind == OCLW__ARG_BYTES || arg->kind == OCLW__ARG_RAW;
}

/* What a launch does to an argument's memory; `param` may be NULL. A const array is only read,
 * unless it is plainly to be written, which fails later. A write_only image keeps the pixels that
 * are not written. */
static inline oclw_access oclw__arg_access(const oclw_arg *arg, const oclw_param_info *param) {
    bool constant =
        arg->access != OCLW_OVERWRITE && oclw__root_constant(oclw__arg_memory(arg)->root);
    if (param && param->write_only) return OCLW_READ_WRITE;
    return constant || (param && param->access == OCLW_READ) ? OCLW_READ : (oclw_access)arg->access;
}

/* A slot compares a value by its bits and its tag, which is its size but for these two. An
 * untracked value is not in `as`, so it is set at every launch. For local memory, `as` holds the
 * size. */
#define OCLW__TAG_UNTRACKED (SIZE_MAX - 1)
#define OCLW__TAG_LOCAL SIZE_MAX

/* What goes to clSetKernelArg. */
typedef struct {
    const void *bytes; /* NULL for local memory */
    size_t size;
    size_t tag; /* see above */
    bool is_mem;
    union {
        oclw__scalar scalar;
        cl_mem mem;
        cl_sampler sampler;
    } as;
} oclw__value;

/* An argument's form is its kind, access, type and lanes. In a loop that stays the same while the
 * values change, so it is checked apart from them. */
#define OCLW__NO_FORM UINT64_MAX

static inline uint64_t oclw__arg_form(const oclw_arg *arg) {
    uint32_t fields; /* They are the struct's first four bytes. */
    memcpy(&fields, arg, sizeof fields);
    return fields;
}

/* Whether all of it is in `value.bits`. */
static inline bool oclw__arg_is_small_number(const oclw_arg *arg) {
    return arg->kind == OCLW__ARG_NUMBER && arg->size <= sizeof arg->value.bits;
}

/* The oclw__fit functions return NULL, or what is wrong and what to do. */
static const char *oclw__fit_number_form(const oclw_arg *arg, const oclw_param_info *param) {
    if (param->kind == OCLW_PARAM_UNKNOWN && arg->lanes > 1) return NULL;
    if (!param->type)
        return param->size ? "pass a struct with oclw_bytes"
                           : "its size is unknown, so pass it exactly with oclw_bytes";
    if (arg->type == param->type && arg->lanes == (param->lanes == 3 ? 4 : param->lanes))
        return NULL;
    if (arg->lanes > 1 || param->lanes > 1)
        return "vectors are not converted; pass the matching cl_ type";
    if (arg->type == OCLW_TYPE_USHORT && param->type == OCLW_TYPE_HALF)
        return "a cl_half cannot be told from an integer; pass a float, or its bits with "
               "oclw_bytes";
    return NULL;
}

static const char *oclw__fit_form(const oclw_arg *arg, const oclw_param_info *param) {
    if (arg->kind == OCLW__ARG_INVALID)
        return "make it with OCLW_ARG or an oclw_ function, from valid values";
    if (arg->kind == OCLW__ARG_RAW) return NULL;
    switch (param->kind) {
    case OCLW_PARAM_GLOBAL:
    case OCLW_PARAM_CONSTANT:
        if (arg->kind == OCLW__ARG_NULL) return NULL;
        if (arg->kind != OCLW__ARG_BUFFER) return "pass a buffer, or oclw_null()";
        return arg->access == OCLW_OVERWRITE && param->access == OCLW_READ
                   ? "the kernel cannot write it, so leave out oclw_out"
                   : NULL;
    case OCLW_PARAM_LOCAL: return arg->kind == OCLW__ARG_LOCAL ? NULL : "pass oclw_local(size)";
    case OCLW_PARAM_IMAGE: return arg->kind == OCLW__ARG_IMAGE ? NULL : "pass an oclw_image";
    case OCLW_PARAM_SAMPLER: return arg->kind == OCLW__ARG_SAMPLER ? NULL : "pass an oclw_sampler";
    case OCLW_PARAM_VALUE:
    case OCLW_PARAM_UNKNOWN: break;
    }
    if (arg->kind == OCLW__ARG_NUMBER) return oclw__fit_number_form(arg, param);
    if (param->kind == OCLW_PARAM_UNKNOWN || arg->kind == OCLW__ARG_BYTES) return NULL;
    return "pass a number, a vector or oclw_bytes";
}

static inline const char *oclw__fit_number(const oclw_arg *arg, const oclw_param_info *param,
                                           oclw__value *value) {
    if (oclw__arg_is_small_number(arg))
        value->as.scalar.u64 = arg->value.bits;
    else
        value->bytes = arg->value.bytes, value->tag = OCLW__TAG_UNTRACKED;
    if (arg->type == param->type || arg->lanes > 1) return NULL;
    value->as.scalar.u64 = 0;
    value->size = value->tag = oclw__type_size(param->type);
    if (oclw__number_convert(oclw__number_read((oclw_type)arg->type, arg->value.bytes), param->type,
                             &value->as.scalar))
        return NULL;
    return "the value would change; cast it if that is meant";
}

/* Whether an array of `element` can be meant for this pointer. Either type may be unknown. */
static bool oclw__elements_match(oclw_type element, const oclw_param_info *param) {
    if (!param->type || param->size == 1) return true; /* structs and bytes can hold anything */
    if (oclw__type_is_real(element)) return element == param->type;
    /* An integer may differ in sign, be a cl_half, or pack a whole vector, as a pixel does. */
    size_t size = oclw__type_size(element);
    if (oclw__type_is_real(param->type) && param->type != OCLW_TYPE_HALF) return false;
    return size == 1 || size == oclw__type_size(param->type) || size == param->size;
}

static inline const char *oclw__fit_buffer(const oclw_buffer *buffer, const oclw_param_info *param,
                                           const oclw_device *device) {
    if (buffer->element && buffer->element != param->type &&
        !oclw__elements_match(buffer->element, param))
        return "the types of their elements differ; if that is meant, wrap the array as a void "
               "pointer, or call oclw_buffer_typed";
    if (param->kind == OCLW_PARAM_CONSTANT && buffer->size > device->info->constant_memory)
        return "it exceeds the device's constant memory; make the parameter global const";
    return NULL;
}

static const char *oclw__fit_image(const oclw_buffer *image, const oclw_param_info *param) {
    const char *type = oclw__image_types[image->image->type].name;
    if (strncmp(param->type_name, "image", 5) != 0 || !strcmp(param->type_name, type)) return NULL;
    return "its type or its dimensions differ";
}

/* For an argument whose form fits. Leaves memory objects and samplers for the caller to fill in. */
static inline const char *oclw__fit_value(const oclw_arg *arg, const oclw_param_info *param,
                                          const oclw_device *device, oclw__value *value) {
    value->bytes = &value->as;
    value->size = value->tag = arg->size;
    value->is_mem = false;
    value->as.scalar.u64 = 0;
    if (arg->kind == OCLW__ARG_NUMBER) return oclw__fit_number(arg, param, value);
    if (arg->kind == OCLW__ARG_LOCAL) {
        value->bytes = NULL;
        value->tag = OCLW__TAG_LOCAL;
        value->as.scalar.u64 = arg->size;
        return arg->size ? NULL : "local memory needs at least one byte";
    }
    if (oclw__arg_has_bytes(arg)) {
        value->bytes = arg->value.pointer;
        value->tag = OCLW__TAG_UNTRACKED;
        return param->kind != OCLW_PARAM_VALUE || !param->size || arg->size == param->size
                   ? NULL
                   : "the sizes differ; compare the two layouts";
    }
    value->size = value->tag = sizeof(cl_mem);
    value->is_mem = arg->kind != OCLW__ARG_SAMPLER;
    if (arg->kind == OCLW__ARG_BUFFER)
        return oclw__fit_buffer(oclw__arg_memory(arg), param, device);
    return arg->kind == OCLW__ARG_IMAGE ? oclw__fit_image(oclw__arg_memory(arg), param) : NULL;
}

static void oclw__print_type(oclw__text *text, oclw_type type, unsigned lanes) {
    oclw__text_print(text, "%s", oclw_type_name(type));
    if (lanes > 1) oclw__text_print(text, "%u", lanes);
}

static void oclw__print_arg(oclw__text *text, const oclw_arg *arg) {
    static const char *const kinds[] = {
        "an invalid argument", "the ",         "bytes",          "a buffer",   "an image",
        "a sampler",           "local memory", "a null pointer", "a raw value"};
    if (arg->kind == OCLW__ARG_BYTES) oclw__text_print(text, "%zu ", arg->size);
    oclw__text_print(text, "%s", kinds[arg->kind]);
    const oclw_buffer *memory = oclw__arg_memory(arg);
    if (memory) oclw__text_print(text, " of %zu bytes", memory->size);
    if (memory && memory->element)
        oclw__text_print(text, ", %s as %s[],",
                         memory->root->kind == OCLW__WRAPPED ? "wrapped" : "typed",
                         oclw_type_name(memory->element));
    if (arg->kind != OCLW__ARG_NUMBER) return;
    oclw__print_type(text, (oclw_type)arg->type, arg->lanes);
    if (arg->lanes > 1) return;
    oclw__number number = oclw__number_read((oclw_type)arg->type, arg->value.bytes);
    if (number.is_real)
        oclw__text_print(text, " %.*g", arg->type == OCLW_TYPE_DOUBLE ? 17 : 9, number.real);
    else
        oclw__text_print(text, " %s%llu", number.negative ? "-" : "",
                         (unsigned long long)(number.negative ? 0 - number.bits : number.bits));
}

static void oclw__print_param(oclw__text *text, const oclw_param_info *param) {
    static const char *const spaces[] = {"", "", "global ", "constant ", "local ", "", ""};
    oclw__text_print(text, "%s%s", spaces[param->kind],
                     *param->type_name ? param->type_name : "type unknown");
    if (param->kind != OCLW_PARAM_VALUE) return;
    oclw_param_info spelled = OCLW__ZERO;
    if (param->type && !oclw__type_assign_named(&spelled, param->type_name)) {
        oclw__text_print(text, ", which is ");
        oclw__print_type(text, param->type, param->lanes);
    }
    if (param->size && !param->type) oclw__text_print(text, ", of %zu bytes", param->size);
}

/* Fails if the argument's object is NULL or of another runtime. `taker` names a kernel or a
 * call. */
static inline oclw_status oclw__arg_belongs(oclw_runtime *rt, const oclw_arg *arg,
                                            const char *taker, const char *name) {
    if (arg->kind > OCLW__ARG_RAW)
        return OCLW__FAIL(rt, OCLW_ERROR_ARGUMENT,
                          "cannot pass an argument to %s for \"%s\": it was never initialized",
                          taker, name);
    if (arg->kind < OCLW__ARG_BUFFER || arg->kind > OCLW__ARG_SAMPLER) return OCLW_OK;
    if (!arg->object) return oclw__fail_null_in(rt, taker, name);
    oclw_runtime *owner = arg->kind == OCLW__ARG_SAMPLER ? ((oclw_sampler *)arg->object)->rt
                                                         : oclw__arg_memory(arg)->root->rt;
    if (owner == rt) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                      "cannot pass an object of another runtime to %s for \"%s\"; make it from "
                      "the same oclw_open",
                      taker, name);
}

OCLW__COLD static oclw_status oclw__fail_arg(oclw_runtime *rt, const oclw_kernel_info *kernel,
                                             size_t index, const oclw_arg *arg, const char *fault) {
    const oclw_param_info *param = &kernel->params[index];
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot pass ");
    oclw__print_arg(&text, arg);
    oclw__text_print(&text, " for parameter %zu, \"%s\" (", index, param->name);
    oclw__print_param(&text, param);
    oclw__text_print(&text, "), of kernel \"%s\": %s", kernel->name, fault);
    return oclw__fail_text(rt, OCLW_ERROR_ARGUMENT, &text);
}

static oclw_status oclw__arg_check_form(oclw_runtime *rt, const oclw_kernel_info *kernel,
                                        size_t index, const oclw_arg *arg) {
    OCLW__TRY(oclw__arg_belongs(rt, arg, kernel->name, kernel->params[index].name));
    const char *fault = oclw__fit_form(arg, &kernel->params[index]);
    return fault ? oclw__fail_arg(rt, kernel, index, arg, fault) : OCLW_OK;
}

/* Checks and converts an argument whose form has been checked. */
static inline oclw_status oclw__arg_convert(oclw_device *device, const oclw_kernel_info *kernel,
                                            size_t index, const oclw_arg *arg, oclw__value *value) {
    OCLW__TRY(oclw__arg_belongs(device->rt, arg, kernel->name, kernel->params[index].name));
    const char *fault = oclw__fit_value(arg, &kernel->params[index], device, value);
    return fault ? oclw__fail_arg(device->rt, kernel, index, arg, fault) : OCLW_OK;
}

/* Both checks, for an argument that is not about to be launched. */
static oclw_status oclw__arg_check(oclw_device *device, const oclw_kernel_info *kernel,
                                   size_t index, const oclw_arg *arg) {
    oclw__value value;
    OCLW__TRY(oclw__arg_check_form(device->rt, kernel, index, arg));
    return oclw__arg_convert(device, kernel, index, arg, &value);
}
