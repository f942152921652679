/* -- Arguments: making them, and fitting one to its parameter -----------------------------------
 */

typedef enum {
    OCLW__ARG_INVALID,
    OCLW__ARG_NUMBER,
    OCLW__ARG_BYTES,
    OCLW__ARG_BUFFER,
    OCLW__ARG_IMAGE,
    OCLW__ARG_SAMPLER,
    OCLW__ARG_LOCAL,
    OCLW__ARG_NULL,
    OCLW__ARG_PART_OFFSET,
    OCLW__ARG_PART_COUNT
} oclw__arg_kind;

static oclw_arg oclw__make_arg(oclw__arg_kind kind, void *object, oclw_access access, size_t size) {
    oclw_arg arg = OCLW__ZERO;
    arg.kind = (unsigned char)kind;
    arg.access = (unsigned char)access;
    arg.object = object;
    arg.size = size;
    return arg;
}

OCLW_API oclw_arg oclw_arg_buffer(oclw_buffer *buffer) {
    return oclw__make_arg(OCLW__ARG_BUFFER, buffer, OCLW_READ_WRITE, 0);
}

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

OCLW_API oclw_arg oclw_part_offset(void) {
    return oclw__make_arg(OCLW__ARG_PART_OFFSET, NULL, OCLW_READ, 0);
}

OCLW_API oclw_arg oclw_part_count(void) {
    return oclw__make_arg(OCLW__ARG_PART_COUNT, NULL, OCLW_READ, 0);
}

OCLW_API oclw_arg oclw_bytes(const void *value, size_t size) {
    oclw_arg arg =
        oclw__make_arg(value && size ? OCLW__ARG_BYTES : OCLW__ARG_INVALID, NULL, OCLW_READ, size);
    arg.value.pointer = value;
    return arg;
}

OCLW_API oclw_arg oclw_arg_number(oclw_type type, unsigned lanes, const void *value) {
    if (lanes == 3) lanes = 4;
    bool valid =
        value && type > OCLW_TYPE_OTHER && type <= OCLW_TYPE_DOUBLE && lanes && 16 % lanes == 0;
    oclw_arg arg = oclw__make_arg(valid ? OCLW__ARG_NUMBER : OCLW__ARG_INVALID, NULL, OCLW_READ,
                                  valid ? oclw__type_size(type) * lanes : 0);
    arg.type = (unsigned char)type;
    arg.lanes = (unsigned char)lanes;
    if (valid) memcpy(arg.value.bytes, value, arg.size);
    return arg;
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

/* What a launch does to an argument's memory. A const wrap is only ever read. */
static oclw_access oclw__arg_access(const oclw_arg *arg, const oclw_param_info *param) {
    bool constant =
        arg->access != OCLW_OVERWRITE && oclw__root_constant(oclw__arg_memory(arg)->root);
    if (param && param->write_only) return OCLW_READ_WRITE;
    return constant || (param && param->access == OCLW_READ) ? OCLW_READ : (oclw_access)arg->access;
}

/* Any number that an argument can hold, without loss. */
typedef struct {
    bool is_real, negative;
    double real;
    uint64_t bits; /* two's complement */
} oclw__number;

typedef union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} oclw__scalar;

static bool oclw__type_is_real(oclw_type type) { return type >= OCLW_TYPE_HALF; }
static bool oclw__type_is_signed(oclw_type type) { return (type - OCLW_TYPE_CHAR) % 2 == 0; }

static double oclw__from_half(uint16_t half) {
    oclw__scalar scale;
    unsigned exponent = half >> 10 & 31u, fraction = half & 1023u;
    scale.u64 = (uint64_t)(exponent == 31 ? 2047 : OCLW__MAX(exponent, 1) + 1023 - 25) << 52;
    double magnitude = scale.f64 * (exponent == 31 ? !fraction : fraction + (exponent ? 1024 : 0));
    return half >> 15 ? -magnitude : magnitude;
}

/* Rounds to nearest, ties to even. */
static uint16_t oclw__to_half(double real) {
    oclw__scalar in;
    in.f64 = real;
    unsigned sign = (unsigned)(in.u64 >> 63) << 15;
    int exponent = (int)(in.u64 >> 52 & 2047) - 1023;
    uint64_t fraction = in.u64 & ((UINT64_C(1) << 52) - 1);
    if (exponent > 15) return (uint16_t)(sign | (exponent == 1024 && fraction ? 0x7E00 : 0x7C00));
    if (exponent < -25) return (uint16_t)sign;
    int shift = 42 + OCLW__MAX(-14 - exponent, 0);
    fraction |= UINT64_C(1) << 52;
    fraction = (fraction + (UINT64_C(1) << (shift - 1)) - 1 + (fraction >> shift & 1)) >> shift;
    return (uint16_t)(sign | (((unsigned)OCLW__MAX(exponent + 14, 0) << 10) + fraction));
}

static oclw__number oclw__number_read(oclw_type type, const void *bytes) {
    oclw__number number = OCLW__ZERO;
    oclw__scalar in;
    size_t size = oclw__type_size(type);
    in.u64 = 0;
    memcpy(&in, bytes, size);
    number.is_real = oclw__type_is_real(type);
    if (number.is_real) {
        number.real = size == 2 ? oclw__from_half(in.u16) : size == 4 ? (double)in.f32 : in.f64;
        return number;
    }
    number.bits = size == 1 ? in.u8 : size == 2 ? in.u16 : size == 4 ? in.u32 : in.u64;
    number.negative = oclw__type_is_signed(type) && number.bits >> (size * 8 - 1);
    if (number.negative) number.bits |= ~UINT64_C(0) << (size * 8 - 1);
    number.real = number.negative ? -(double)(0 - number.bits) : (double)number.bits;
    return number;
}

static bool oclw__number_to_real(oclw__number number, size_t size, oclw__scalar *out) {
    double magnitude = number.real < 0 ? -number.real : number.real;
    /* Halfway from the largest value to the next power of two, rounding ends and overflow starts.
     */
    double overflow = size == 2 ? 65520.0 : 3.4028235677973366e38;
    if (size < 8 && magnitude >= overflow && magnitude <= DBL_MAX) return false;
    if (size == 8) out->f64 = number.real;
    if (size == 2) out->u16 = oclw__to_half(number.real);
    if (size == 4) /* Through a double, a large integer would be rounded twice. */
        out->f32 = number.is_real    ? (float)number.real
                   : number.negative ? -(float)(0 - number.bits)
                                     : (float)number.bits;
    return true;
}

static bool oclw__number_convert(oclw__number number, oclw_type type, oclw__scalar *out) {
    size_t size = oclw__type_size(type);
    if (oclw__type_is_real(type)) return oclw__number_to_real(number, size, out);
    if (number.is_real) {
        double magnitude = number.real < 0 ? -number.real : number.real;
        if (!(magnitude < 18446744073709551616.0)) return false;
        number.bits = (uint64_t)magnitude;
        number.negative = number.real < 0;
        if ((double)number.bits < magnitude || (number.negative && number.bits > UINT64_C(1) << 63))
            return false;
        if (number.negative) number.bits = 0 - number.bits;
    }
    uint64_t largest = ~UINT64_C(0) >> (64 - size * 8 + oclw__type_is_signed(type));
    if (number.negative ? !oclw__type_is_signed(type) || ~number.bits > largest
                        : number.bits > largest)
        return false;
    if (size == 1) out->u8 = (uint8_t)number.bits;
    if (size == 2) out->u16 = (uint16_t)number.bits;
    if (size == 4) out->u32 = (uint32_t)number.bits;
    if (size == 8) out->u64 = number.bits;
    return true;
}

/* What goes to clSetKernelArg. */
typedef struct {
    const void *bytes; /* NULL for local memory */
    size_t size;
    bool is_mem;
    union {
        oclw__scalar scalar;
        cl_mem mem;
        cl_sampler sampler;
    } as;
} oclw__value;

/* These return NULL, or what is wrong and what to do. */
static const char *oclw__fit_number(const oclw_arg *arg, const oclw_param_info *param,
                                    oclw__value *value) {
    oclw_type type = (oclw_type)arg->type;
    value->bytes = arg->value.bytes;
    value->size = arg->size;
    if (param->kind == OCLW_PARAM_UNKNOWN && arg->lanes > 1) return NULL;
    if (!param->type)
        return param->size ? "pass a struct with oclw_bytes"
                           : "its size is unknown, so pass it exactly with oclw_bytes";
    if (type == param->type && arg->lanes == (param->lanes == 3 ? 4 : param->lanes)) return NULL;
    if (arg->lanes > 1 || param->lanes > 1)
        return "vectors are not converted; pass the matching cl_ type";
    if (type == OCLW_TYPE_USHORT && param->type == OCLW_TYPE_HALF)
        return "a cl_half cannot be told from an integer; pass a float, or its bits with "
               "oclw_bytes";
    value->bytes = &value->as;
    value->size = oclw__type_size(param->type);
    if (oclw__number_convert(oclw__number_read(type, arg->value.bytes), param->type,
                             &value->as.scalar))
        return NULL;
    return "the value would change; cast it if that is meant";
}

static const char *oclw__fit_pointer(const oclw_arg *arg, const oclw_param_info *param,
                                     const oclw_device_info *device) {
    if (arg->kind == OCLW__ARG_NULL) return NULL;
    if (arg->kind != OCLW__ARG_BUFFER) return "pass a buffer, or oclw_null()";
    if (arg->access == OCLW_OVERWRITE && param->access == OCLW_READ)
        return "the kernel cannot write it, so leave out oclw_out";
    if (param->kind == OCLW_PARAM_CONSTANT && oclw__arg_memory(arg)->size > device->constant_memory)
        return "it exceeds the device's constant memory; make the parameter global const";
    return NULL;
}

static const char *oclw__fit_image(const oclw_arg *arg, const oclw_param_info *param) {
    if (arg->kind != OCLW__ARG_IMAGE) return "pass an oclw_image";
    const char *type =
        oclw__arg_memory(arg)->root->image.size.dims == 2 ? "image2d_t" : "image3d_t";
    if (strncmp(param->type_name, "image", 5) != 0 || !strcmp(param->type_name, type)) return NULL;
    return "its dimensions differ";
}

/* Leaves memory objects and samplers for the caller to fill in. */
static const char *oclw__fit(const oclw_arg *arg, const oclw_param_info *param,
                             const oclw_device_info *device, oclw__value *value) {
    value->bytes = arg->kind == OCLW__ARG_BYTES   ? arg->value.pointer
                   : arg->kind == OCLW__ARG_LOCAL ? NULL
                                                  : &value->as;
    value->is_mem = arg->kind == OCLW__ARG_NULL || oclw__arg_memory(arg);
    value->size = value->is_mem || arg->kind == OCLW__ARG_SAMPLER ? sizeof(cl_mem) : arg->size;
    value->as.scalar.u64 = 0;
    if (arg->kind == OCLW__ARG_INVALID)
        return "make it with OCLW_ARG or an oclw_ function, from valid values";
    if (arg->kind == OCLW__ARG_LOCAL && !arg->size) return "local memory needs at least one byte";
    switch (param->kind) {
    case OCLW_PARAM_GLOBAL:
    case OCLW_PARAM_CONSTANT: return oclw__fit_pointer(arg, param, device);
    case OCLW_PARAM_LOCAL: return arg->kind == OCLW__ARG_LOCAL ? NULL : "pass oclw_local(size)";
    case OCLW_PARAM_IMAGE: return oclw__fit_image(arg, param);
    case OCLW_PARAM_SAMPLER: return arg->kind == OCLW__ARG_SAMPLER ? NULL : "pass an oclw_sampler";
    case OCLW_PARAM_VALUE:
    case OCLW_PARAM_UNKNOWN: break;
    }
    if (arg->kind == OCLW__ARG_NUMBER) return oclw__fit_number(arg, param, value);
    if (param->kind == OCLW_PARAM_UNKNOWN) return NULL;
    if (arg->kind != OCLW__ARG_BYTES) return "pass a number, a vector or oclw_bytes";
    return !param->size || arg->size == param->size ? NULL
                                                    : "the sizes differ; compare the two layouts";
}

static void oclw__print_type(oclw__text *text, oclw_type type, unsigned lanes) {
    oclw__text_print(text, "%s", oclw__type_name(type));
    if (lanes > 1) oclw__text_print(text, "%u", lanes);
}

static void oclw__print_arg(oclw__text *text, const oclw_arg *arg) {
    static const char *const kinds[] = {"an invalid argument",
                                        "the ",
                                        "bytes",
                                        "a buffer",
                                        "an image",
                                        "a sampler",
                                        "local memory",
                                        "a null pointer",
                                        "oclw_part_offset",
                                        "oclw_part_count"};
    if (arg->kind == OCLW__ARG_BYTES) oclw__text_print(text, "%zu ", arg->size);
    oclw__text_print(text, "%s", kinds[arg->kind]);
    if (oclw__arg_memory(arg)) oclw__text_print(text, " of %zu bytes", oclw__arg_memory(arg)->size);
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
    const char *resolved = oclw__type_name(param->type);
    if (param->type && strncmp(param->type_name, resolved, strlen(resolved)) != 0) {
        oclw__text_print(text, ", which is ");
        oclw__print_type(text, param->type, param->lanes);
    }
    if (param->size && !param->type) oclw__text_print(text, ", of %zu bytes", param->size);
}

/* Whether its object, if it has one, is there and of this runtime. */
static oclw_status oclw__arg_belongs(oclw_runtime *rt, const oclw_arg *arg, const char *name) {
    if (arg->kind > OCLW__ARG_PART_COUNT)
        return OCLW__FAIL(rt, OCLW_ERROR_ARGUMENT, "the argument for \"%s\" was never initialized",
                          name);
    if (arg->kind < OCLW__ARG_BUFFER || arg->kind > OCLW__ARG_SAMPLER) return OCLW_OK;
    if (!arg->object) return oclw__fail_null_in(rt, "a kernel", name);
    oclw_runtime *owner = arg->kind == OCLW__ARG_SAMPLER ? ((oclw_sampler *)arg->object)->rt
                                                         : oclw__arg_memory(arg)->root->rt;
    if (owner == rt) return OCLW_OK;
    return OCLW__FAIL(
        rt, OCLW_ERROR_INVALID,
        "cannot pass an object of another runtime for \"%s\"; make it from the same oclw_open",
        name);
}

static oclw_status oclw__arg_check(oclw_device *device, const oclw_kernel_info *kernel,
                                   size_t index, const oclw_arg *arg, oclw__value *value) {
    const oclw_param_info *param = &kernel->params[index];
    OCLW__TRY(oclw__arg_belongs(device->rt, arg, param->name));
    const char *fault = oclw__fit(arg, param, device->info, value);
    if (!fault) return OCLW_OK;
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot pass ");
    oclw__print_arg(&text, arg);
    oclw__text_print(&text, " for parameter %zu, \"%s\" (", index, param->name);
    oclw__print_param(&text, param);
    oclw__text_print(&text, "), of kernel \"%s\": %s", kernel->name, fault);
    return oclw__fail_text(device->rt, OCLW_ERROR_ARGUMENT, &text);
}
