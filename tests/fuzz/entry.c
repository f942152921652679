/* Cache entries and exports. The input is a body, which gets a true checksum so that the parsers
 * behind it are reached. It also serves as SPIR-V and as PTX. */
#define OCLW_IMPLEMENTATION
#include "../../src/oclw.h"

#include <assert.h>

/* Launches rely on all this. */
static void check_build(const oclw__build *build) {
    for (size_t k = 0; k < build->kernel_count; k++) {
        const oclw__signature *kernel = &build->kernels[k];
        assert(kernel->alignment && (!k || strcmp(kernel[-1].name, kernel->name) < 0));
        for (size_t p = 0; p < kernel->param_count; p++) {
            const oclw_param_info *param = &kernel->params[p];
            assert(param->name && param->type_name && param->kind <= OCLW_PARAM_SAMPLER);
            assert(param->lanes <= 16 &&
                   oclw__type_size(param->type) * param->lanes <= param->size);
            assert(!param->type || (param->lanes && param->size <= sizeof(cl_double16)));
        }
    }
}

/* What was read can be written, and reads the same. */
static void check_round_trip(oclw__arena *arena, const oclw__build *build, oclw__bytes binary) {
    oclw__text first = oclw__text_new(arena->heap), second = first;
    oclw__put_build(&first, build, binary);
    oclw__reader in = {oclw__bytes_of(first.data, first.size), false, oclw__export_file.version};
    oclw__build again = {0};
    binary = oclw__get_build(&in, arena, &again);
    oclw__put_build(&second, &again, binary);
    assert(!in.failed && first.size == second.size && !memcmp(first.data, second.data, first.size));
    oclw__text_free(&first);
    oclw__text_free(&second);
}

static void read_entry(oclw__arena *arena, oclw__reader in) {
    oclw__entry entry = {0};
    oclw__build build = {0};
    oclw__entry_read(&in, arena, &entry, arena, &build);
    if (in.failed) return;
    check_build(&build);
    check_round_trip(arena, &build, entry.binary);
    for (size_t i = 0; i < entry.path_count; i++) {
        const char *tidy = oclw__path_tidy(arena, entry.paths[i]);
        assert(!strcmp(tidy, oclw__path_tidy(arena, tidy)));
    }
}

static void read_export(oclw__arena *arena, oclw__reader in) {
    oclw_device_info info = {.name = "", .driver_version = "1"};
    oclw__text contents = oclw__text_new(arena->heap);
    oclw__reader chosen = oclw__import_choose(&in, arena, &info, &contents);
    oclw__build build = {0};
    oclw__get_build(&chosen, arena, &build);
    if (!chosen.failed) check_build(&build);
    oclw__text_free(&contents);
}

/* Whatever a driver gives, the result is terminated and no longer. Returns whether it is `wanted`.
 */
static bool mend_ptx(const char *ptx, const char *wanted) {
    oclw__text out = oclw__text_new(&oclw__malloc);
    oclw__drop_empty_info(ptx, &out);
    assert(out.size == strlen(out.data) + 1 && out.size <= strlen(ptx) + 1);
    bool same = !strcmp(out.data, wanted);
    oclw__text_free(&out);
    return same;
}

#define NODE(items) "\n.metadata 1 {\n" items "\n}"
#define KEPT \
    NODE("\"kernel_arg_name\",\n\"y\"") NODE("\"info\",\n\"a\",\n.b32 1,\n.metadata_index 0")
#define DROPPED NODE("\"kernel_arg_name\"") NODE("\"info\",\n\"b\",\n.b32 0,\n.metadata_index 0")

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    if (!mend_ptx(".entry b() {}" DROPPED KEPT DROPPED "\n}", ".entry b() {}" KEPT "\n}")) abort();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    oclw__reader in;
    oclw__get_start(&in, oclw__bytes_of(data, size), oclw__export_file);
    oclw__spirv_whole(oclw__bytes_of(data, size));

    oclw__text file = oclw__text_new(&oclw__malloc);
    oclw__put_start(&file, oclw__export_file);
    oclw__text_add(&file, data, size);
    oclw__put_end(&file);
    const char *problem =
        oclw__get_start(&in, oclw__bytes_of(file.data, file.size), oclw__export_file);
    assert(!problem && in.rest.size == size && !memcmp(in.rest.data, data, size));
    oclw__text_free(&file);

    in.rest = oclw__bytes_of(data, size); /* The sanitizer knows where these bytes end. */
    oclw__arena arena = oclw__arena_new(&oclw__malloc);
    read_entry(&arena, in);
    read_export(&arena, in);
    char *ptx = oclw__copy_bytes(&oclw__malloc, data, size);
    if (!mend_ptx(ptx, ptx)) assert(strstr(ptx, "\n.metadata "));
    free(ptx);
    oclw__arena_free(&arena);
    return 0;
}
