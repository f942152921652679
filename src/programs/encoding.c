/* -- The format of cache entries and exports ------------------------------------------------------
 *
 * A file is a magic of 8 bytes, a version, a body, and the digest of all that. A number is written
 * in groups of 7 bits, lowest first; a string is its size and its bytes. */

#define OCLW__MAGIC_SIZE 8
#define OCLW__DIGEST_SIZE 16

typedef struct {
    const char *magic;
    unsigned oldest, version; /* that can be read; that is written */
} oclw__file_kind;

/* Users keep exports, so every earlier version must still be read. Version 2 added what each kernel
 * can reach, and tailored builds. Version 3 added each kernel's habits and its usual form. */
static const oclw__file_kind oclw__export_file = {"\211oclwPRG", 1, 3};

static void oclw__put_number(oclw__text *out, uint64_t number) {
    unsigned char bytes[10];
    size_t size = 0;
    for (; number > 127; number >>= 7) bytes[size++] = (unsigned char)(number | 128);
    bytes[size++] = (unsigned char)number;
    oclw__text_add(out, bytes, size);
}

static void oclw__put_bytes(oclw__text *out, oclw__bytes bytes) {
    oclw__put_number(out, bytes.size);
    oclw__text_add(out, bytes.data, bytes.size);
}

static void oclw__put_string(oclw__text *out, const char *string) {
    oclw__put_bytes(out, oclw__string_bytes(string));
}

static void oclw__put_digest(oclw__text *out, oclw__digest digest) {
    unsigned char bytes[OCLW__DIGEST_SIZE];
    for (int i = 0; i < OCLW__DIGEST_SIZE; i++)
        bytes[i] = (unsigned char)((i < 8 ? digest.low : digest.high) >> i % 8 * 8);
    oclw__text_add(out, bytes, sizeof bytes);
}

static void oclw__put_start(oclw__text *out, oclw__file_kind kind) {
    oclw__text_add(out, kind.magic, OCLW__MAGIC_SIZE);
    oclw__put_number(out, kind.version);
}

static void oclw__put_end(oclw__text *out) {
    oclw__digest digest = OCLW__ZERO;
    oclw__digest_add(&digest, out->data, out->size);
    oclw__put_digest(out, digest);
}

/* Once anything is amiss it only sets `failed` and gives zeros, so one check is enough. */
typedef struct {
    oclw__bytes rest;
    bool failed;
    uint64_t version; /* of the file */
} oclw__reader;

static oclw__bytes oclw__get_raw(oclw__reader *in, size_t size) {
    if (size > in->rest.size) in->failed = true;
    if (in->failed) return oclw__bytes_of("", 0);
    in->rest.data += size;
    in->rest.size -= size;
    return oclw__bytes_of(in->rest.data - size, size);
}

static uint64_t oclw__get_number(oclw__reader *in, uint64_t largest) {
    uint64_t number = 0, byte = 128;
    for (unsigned shift = 0; shift < 64 && byte > 127; shift += 7) {
        byte = (unsigned char)*oclw__get_raw(in, 1).data;
        number |= (byte & 127) << shift;
    }
    if (byte > 127 || number > largest) in->failed = true;
    return in->failed ? 0 : number;
}

/* Of things that follow. This bounds what a file can make its reader allocate. */
static size_t oclw__get_count(oclw__reader *in, size_t least_size) {
    return (size_t)oclw__get_number(in, in->rest.size / least_size);
}

static oclw__bytes oclw__get_bytes(oclw__reader *in) {
    return oclw__get_raw(in, oclw__get_count(in, 1));
}

static const char *oclw__get_string(oclw__reader *in, oclw__arena *arena) {
    oclw__bytes bytes = oclw__get_bytes(in);
    const char *string = oclw__arena_copy(arena, bytes.data, bytes.size);
    if (!string || strlen(string) != bytes.size) in->failed = true;
    return in->failed ? "" : string;
}

static oclw__digest oclw__get_digest(oclw__reader *in) {
    oclw__digest digest = OCLW__ZERO;
    const char *bytes = oclw__get_raw(in, OCLW__DIGEST_SIZE).data;
    if (in->failed) return digest;
    digest.low = oclw__little_endian(bytes);
    digest.high = oclw__little_endian(bytes + 8);
    return digest;
}

static bool oclw__has_magic(oclw__bytes file, oclw__file_kind kind) {
    return file.size >= OCLW__MAGIC_SIZE && !memcmp(file.data, kind.magic, OCLW__MAGIC_SIZE);
}

/* Checks a file and starts to read its body. Returns NULL, or what is wrong with it. */
static const char *oclw__get_start(oclw__reader *in, oclw__bytes file, oclw__file_kind kind) {
    oclw__reader whole = {file, !oclw__has_magic(file, kind), 0};
    in->rest = oclw__get_raw(&whole, file.size - OCLW__DIGEST_SIZE);
    oclw__digest digest = OCLW__ZERO;
    oclw__digest_add(&digest, in->rest.data, in->rest.size);
    in->failed = !oclw__digest_equal(digest, oclw__get_digest(&whole)) || whole.failed;
    if (in->failed) return "it is damaged or cut short";
    oclw__get_raw(in, OCLW__MAGIC_SIZE);
    in->version = oclw__get_number(in, UINT64_MAX);
    in->failed = in->version < kind.oldest || in->version > kind.version;
    return in->failed ? "a newer version of oclw wrote it" : NULL;
}

#define OCLW__LEAST_PARAM 10 /* bytes */
#define OCLW__LEAST_KERNEL 4

static void oclw__put_param(oclw__text *out, const oclw_param_info *param) {
    oclw__put_string(out, param->name);
    oclw__put_string(out, param->type_name);
    oclw__put_number(out, param->kind);
    oclw__put_number(out, param->access);
    oclw__put_number(out, param->write_only);
    oclw__put_number(out, param->automatic);
    oclw__put_number(out, param->type);
    oclw__put_number(out, param->lanes);
    oclw__put_number(out, param->size);
    oclw__put_number(out, param->alignment);
}

static size_t oclw__get_alignment(oclw__reader *in) {
    size_t alignment = (size_t)oclw__get_number(in, UINT32_MAX);
    if (alignment & (alignment - 1)) in->failed = true;
    return alignment;
}

/* Launches convert numbers by these fields, so they must agree with each other. */
static void oclw__get_param(oclw__reader *in, oclw__arena *arena, oclw_param_info *param) {
    param->name = oclw__get_string(in, arena);
    param->type_name = oclw__get_string(in, arena);
    param->kind = (oclw_param_kind)oclw__get_number(in, OCLW_PARAM_SAMPLER);
    param->access = (oclw_access)oclw__get_number(in, OCLW_READ);
    param->write_only = oclw__get_number(in, 1) != 0;
    param->automatic = oclw__get_number(in, 1) != 0;
    uint64_t type = oclw__get_number(in, UINT64_MAX), lanes = oclw__get_number(in, UINT64_MAX);
    size_t size = (size_t)oclw__get_number(in, SIZE_MAX);
    if (oclw__type_assign(param, type, lanes) ? size != param->size : type || lanes)
        in->failed = true;
    param->size = size;
    param->alignment = oclw__get_alignment(in);
}

static void oclw__put_signature(oclw__text *out, const oclw__signature *kernel) {
    oclw__put_string(out, kernel->name);
    oclw__put_number(out, kernel->reach);
    oclw__put_number(out, kernel->private_bytes);
    oclw__put_number(out, kernel->alignment);
    oclw__put_number(out, kernel->habits.flags);
    oclw__put_number(out, kernel->habits.inputs);
    oclw__put_number(out, kernel->habits.outputs);
    oclw__put_number(out, kernel->edits.restricted);
    oclw__put_number(out, kernel->edits.guard);
    oclw__put_number(out, kernel->param_count);
    for (size_t i = 0; i < kernel->param_count; i++) oclw__put_param(out, &kernel->params[i]);
}

static unsigned oclw__get_reach(oclw__reader *in) {
    /* Version 1 said only that a kernel may be cut (1), or that it names local memory (2). */
    static const unsigned of_version_1[] = {OCLW__REACH_ANY,
                                            OCLW__REACH_ORDER | OCLW__REACH_EFFECTS,
                                            OCLW__REACH_ANY | OCLW__REACH_LOCAL};
    if (in->version == 1) return of_version_1[oclw__get_number(in, 2)];
    return (unsigned)oclw__get_number(in, OCLW__REACH_ANY | OCLW__REACH_LOCAL | OCLW__REACH_STATE);
}

static void oclw__get_signature(oclw__reader *in, oclw__arena *arena, oclw__signature *kernel) {
    kernel->name = oclw__get_string(in, arena);
    kernel->reach = oclw__get_reach(in);
    kernel->private_bytes =
        in->version == 1 ? OCLW__UNSEEN_ARRAY_BYTES : (size_t)oclw__get_number(in, UINT32_MAX);
    kernel->alignment = oclw__get_alignment(in);
    if (in->version >= 3) {
        kernel->habits.flags = (unsigned)oclw__get_number(in, OCLW__HABIT_ANY);
        kernel->habits.inputs = oclw__get_number(in, UINT64_MAX);
        kernel->habits.outputs = oclw__get_number(in, UINT64_MAX);
        kernel->edits.restricted = oclw__get_number(in, 1) != 0;
        kernel->edits.guard = (uint8_t)oclw__get_number(in, 3);
    }
    kernel->param_count = oclw__get_count(in, OCLW__LEAST_PARAM);
    kernel->params = OCLW__ARENA_NEW(arena, oclw_param_info, kernel->param_count);
    if (!kernel->params || !kernel->alignment) in->failed = true;
    for (size_t i = 0; i < kernel->param_count && !in->failed; i++)
        oclw__get_param(in, arena, &kernel->params[i]);
}

static void oclw__put_build(oclw__text *out, const oclw__build *build, oclw__bytes binary) {
    oclw__put_string(out, build->flags);
    oclw__put_string(out, build->log);
    oclw__put_number(out, build->kernel_count);
    for (size_t i = 0; i < build->kernel_count; i++) oclw__put_signature(out, &build->kernels[i]);
    oclw__put_bytes(out, binary);
}

/* Fills all but the handle, and returns the binary. */
static oclw__bytes oclw__get_build(oclw__reader *in, oclw__arena *arena, oclw__build *build) {
    build->flags = oclw__get_string(in, arena);
    build->log = oclw__get_string(in, arena);
    build->kernel_count = oclw__get_count(in, OCLW__LEAST_KERNEL);
    build->kernels = OCLW__ARENA_NEW(arena, oclw__signature, build->kernel_count);
    if (!build->kernels) in->failed = true;
    for (size_t i = 0; i < build->kernel_count && !in->failed; i++) {
        oclw__get_signature(in, arena, &build->kernels[i]);
        if (i && strcmp(build->kernels[i - 1].name, build->kernels[i].name) >= 0) in->failed = true;
    }
    return oclw__get_bytes(in);
}
