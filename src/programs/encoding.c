/* -- The format of cache entries and exports ------------------------------------------------------
 *
 * A number is written in groups of 7 bits, lowest first; a string is its size and its bytes. A file
 * ends in a checksum.
 *
 * One function describes each thing, for both directions: it is given the value to write, and
 * returns that, or else the value that it has read. */

#define OCLW__CHECKSUM_SIZE 16

/* Users keep exports, so every earlier version must still be read. Version 2 added what each kernel
 * can reach, and edited builds. Version 3 added each kernel's habits and its usual form. */
#define OCLW__FORMAT 3

typedef struct {
    oclw__arena *arena; /* for what is read or written */
    uint64_t version;
    bool writes;
    oclw__text out;
    oclw__bytes rest; /* what is left to read */
    bool failed;      /* to read. From then on it gives only zeros, so one check is enough */
} oclw__codec;

static oclw__codec oclw__reader(oclw__arena *arena, oclw__bytes in, uint64_t version) {
    oclw__codec codec = {arena, version, false, OCLW__ZERO, in, false};
    return codec;
}

/* If memory runs out, only the arena tells. */
static oclw__codec oclw__writer(oclw__arena *arena) {
    oclw__codec codec = {arena, OCLW__FORMAT, true, oclw__arena_text(arena), OCLW__ZERO, false};
    return codec;
}

static void oclw__codec_require(oclw__codec *c, bool holds) {
    if (!holds && !c->writes) c->failed = true;
}

static uint64_t oclw__write_number(oclw__text *out, uint64_t number) {
    unsigned char bytes[10];
    size_t size = 0;
    uint64_t rest = number;
    for (; rest > 127; rest >>= 7) bytes[size++] = (unsigned char)(rest | 128);
    bytes[size++] = (unsigned char)rest;
    oclw__text_add(out, bytes, size);
    return number;
}

static inline uint64_t oclw__codec_number(oclw__codec *c, uint64_t number, uint64_t largest) {
    if (c->writes) return oclw__write_number(&c->out, number);
    uint64_t read = 0, byte = 128;
    for (unsigned shift = 0; shift < 64 && byte > 127 && c->rest.size; shift += 7, c->rest.size--) {
        byte = (unsigned char)*c->rest.data++;
        read |= (byte & 127) << shift;
    }
    oclw__codec_require(c, byte <= 127 && read <= largest);
    return c->failed ? 0 : read;
}

static oclw__bytes oclw__codec_bytes(oclw__codec *c, oclw__bytes bytes) {
    size_t size = (size_t)oclw__codec_number(c, bytes.size, SIZE_MAX);
    if (c->writes) {
        oclw__text_add(&c->out, bytes.data, size);
        return bytes;
    }
    oclw__codec_require(c, size <= c->rest.size);
    bytes = oclw__bytes_of(c->rest.data, c->failed ? 0 : size);
    c->rest = oclw__bytes_of(bytes.data + bytes.size, c->rest.size - bytes.size);
    return bytes;
}

static const char *oclw__codec_string(oclw__codec *c, const char *string) {
    oclw__bytes bytes = oclw__codec_bytes(c, oclw__string_bytes(string ? string : ""));
    if (!c->writes) string = oclw__arena_copy(c->arena, bytes.data, bytes.size);
    oclw__codec_require(c, string && strlen(string) == bytes.size);
    return c->failed ? "" : string;
}

/* Codes the length of an array, and returns one for its items to go to. A writer gets a copy, as
 * other threads may be reading the original. An item takes `least` bytes or more, which bounds what
 * a file can make its reader allocate. */
static void *oclw__codec_array(oclw__codec *c, const void *items, size_t *count, size_t item_size,
                               size_t least) {
    *count = (size_t)oclw__codec_number(c, *count, c->rest.size / least);
    void *array = oclw__arena_zeroed(c->arena, *count, item_size);
    oclw__codec_require(c, array != NULL);
    if (!array) *count = 0;
    if (c->writes && *count) memcpy(array, items, *count * item_size);
    return array;
}

static size_t oclw__codec_alignment(oclw__codec *c, size_t alignment) {
    alignment = (size_t)oclw__codec_number(c, alignment, UINT32_MAX);
    oclw__codec_require(c, !(alignment & (alignment - 1)));
    return alignment;
}

static void oclw__codec_param(oclw__codec *c, oclw_param_info *param) {
    param->name = oclw__codec_string(c, param->name);
    param->type_name = oclw__codec_string(c, param->type_name);
    param->kind = (oclw_param_kind)oclw__codec_number(c, param->kind, OCLW_PARAM_SAMPLER);
    param->access = (oclw_access)oclw__codec_number(c, param->access, OCLW_READ);
    param->write_only = oclw__codec_number(c, param->write_only, 1) != 0;
    param->automatic = oclw__codec_number(c, param->automatic, 1) != 0;
    param->type = (oclw_type)oclw__codec_number(c, param->type, OCLW_TYPE_DOUBLE);
    param->lanes = (unsigned)oclw__codec_number(c, param->lanes, param->type ? 16 : 0);
    param->size = (size_t)oclw__codec_number(c, param->size, SIZE_MAX);
    param->alignment = oclw__codec_alignment(c, param->alignment);
    /* Launches convert numbers by these fields, so they must agree with each other. */
    oclw_param_info built_in = OCLW__ZERO;
    if (param->type)
        oclw__codec_require(c, oclw__type_assign(&built_in, param->type, param->lanes) &&
                                   built_in.size == param->size);
}

static void oclw__codec_signature(oclw__codec *c, oclw__signature *kernel) {
    kernel->name = oclw__codec_string(c, kernel->name);
    if (c->version == 1) {
        /* It said only that a kernel may be cut (1), or that it names local memory (2). */
        static const unsigned reach[] = {OCLW__REACH_ANY, OCLW__REACH_ORDER | OCLW__REACH_EFFECTS,
                                         OCLW__REACH_ANY | OCLW__REACH_LOCAL};
        kernel->reach = reach[oclw__codec_number(c, 0, 2)];
        kernel->private_bytes = OCLW__UNSEEN_ARRAY_BYTES;
    } else {
        const unsigned all = OCLW__REACH_ANY | OCLW__REACH_LOCAL | OCLW__REACH_STATE;
        kernel->reach = (unsigned)oclw__codec_number(c, kernel->reach, all);
        kernel->private_bytes = (size_t)oclw__codec_number(c, kernel->private_bytes, UINT32_MAX);
    }
    kernel->alignment = oclw__codec_alignment(c, kernel->alignment);
    oclw__codec_require(c, kernel->alignment != 0);
    if (c->version >= 3) {
        oclw__habits *habits = &kernel->habits;
        habits->flags = (unsigned)oclw__codec_number(c, habits->flags, OCLW__HABIT_ANY);
        habits->inputs = oclw__codec_number(c, habits->inputs, UINT64_MAX);
        habits->outputs = oclw__codec_number(c, habits->outputs, UINT64_MAX);
        kernel->edits.restricted = oclw__codec_number(c, kernel->edits.restricted, 1) != 0;
        kernel->edits.guard = (uint8_t)oclw__codec_number(c, kernel->edits.guard, 3);
    }
    kernel->params = (oclw_param_info *)oclw__codec_array(c, kernel->params, &kernel->param_count,
                                                          sizeof *kernel->params, 10);
    for (size_t i = 0; i < kernel->param_count; i++) oclw__codec_param(c, &kernel->params[i]);
}

/* A build as a file holds it: with its binary, and without a handle. */
typedef struct {
    oclw__build build;
    oclw__bytes binary;
} oclw__packed;

static void oclw__codec_build(oclw__codec *c, oclw__packed *packed) {
    oclw__build *build = &packed->build;
    build->flags = oclw__codec_string(c, build->flags);
    build->log = oclw__codec_string(c, build->log);
    oclw__signature *kernels = build->kernels = (oclw__signature *)oclw__codec_array(
        c, build->kernels, &build->kernel_count, sizeof *kernels, 4);
    for (size_t i = 0; i < build->kernel_count; i++) {
        oclw__codec_signature(c, &kernels[i]);
        oclw__codec_require(c, !i || strcmp(kernels[i - 1].name, kernels[i].name) < 0);
    }
    packed->binary = oclw__codec_bytes(c, packed->binary);
}

/* A cache entry's checksum starts from its key, so that it holds under no other name. */
static void oclw__checksum(oclw__digest start, const char *bytes, size_t size, char *sum) {
    oclw__digest_add(&start, bytes, size);
    for (int i = 0; i < OCLW__CHECKSUM_SIZE; i++)
        sum[i] = (char)((i < 8 ? start.low : start.high) >> i % 8 * 8);
}

static void oclw__checksum_add(oclw__text *file, oclw__digest start) {
    char *sum = oclw__text_extend(file, OCLW__CHECKSUM_SIZE);
    if (sum) oclw__checksum(start, file->data, file->size - OCLW__CHECKSUM_SIZE, sum);
}

/* Takes the checksum off a file's end. False if it is not the right one. */
static bool oclw__checksum_remove(oclw__bytes *file, oclw__digest start) {
    char sum[OCLW__CHECKSUM_SIZE];
    if (file->size < sizeof sum) return false;
    file->size -= sizeof sum;
    oclw__checksum(start, file->data, file->size, sum);
    return !memcmp(sum, file->data + file->size, sizeof sum);
}
