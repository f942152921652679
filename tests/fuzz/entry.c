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
static void check_round_trip(oclw__arena *arena, oclw__packed packed) {
    oclw__codec first = oclw__writer(arena), second = oclw__writer(arena);
    oclw__codec_build(&first, &packed);
    oclw__codec in =
        oclw__reader(arena, oclw__bytes_of(first.out.data, first.out.size), OCLW__FORMAT);
    oclw__packed again = {0};
    oclw__codec_build(&in, &again);
    oclw__codec_build(&second, &again);
    assert(!in.failed && first.out.size == second.out.size &&
           !memcmp(first.out.data, second.out.data, first.out.size));
}

static void read_entry(oclw__arena *arena, oclw__bytes body) {
    oclw__codec in = oclw__reader(arena, body, OCLW__FORMAT);
    oclw__entry entry = {0};
    oclw__codec_entry(&in, &entry);
    if (in.failed) return;
    check_build(&entry.packed.build);
    check_round_trip(arena, entry.packed);
    for (size_t i = 0; i < entry.path_count; i++) {
        const char *tidy = oclw__path_tidy(arena, entry.paths[i]);
        assert(!strcmp(tidy, oclw__path_tidy(arena, tidy)));
    }
}

static void read_export(oclw__arena *arena, oclw__bytes body, char version) {
    oclw__text text = oclw__arena_text(arena);
    oclw__text_print(&text, OCLW__EXPORT_MARK "%c", version);
    oclw__text_add(&text, body.data, body.size);
    oclw__checksum_add(&text, (oclw__digest){0});
    /* The sanitizer knows where these bytes end. */
    char *file = oclw__copy_bytes(&oclw__malloc, text.data, text.size);
    oclw__export exported = {0};
    const char *problem = oclw__export_read(&exported, arena, oclw__bytes_of(file, text.size));
    assert(!problem || strstr(problem, "malformed"));
    oclw_device_info info = {.name = "", .driver_version = "1"};
    const oclw__exported_device *device = oclw__export_choose(&exported, &info);
    if (device && !problem) {
        check_build(&device->as_written.build);
        check_round_trip(arena, device->as_written);
        for (oclw__exported_edit *edit = device->edited; edit; edit = edit->next)
            check_build(&edit->packed.build);
    }
    free(file);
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
    oclw__bytes body = oclw__bytes_of(data, size);
    oclw__arena arena = oclw__arena_new(&oclw__malloc);
    oclw__export_read(&(oclw__export){0}, &arena, body);
    oclw__spirv_whole(body);
    read_entry(&arena, body);
    for (char version = 1; version <= OCLW__FORMAT; version++) read_export(&arena, body, version);
    char *ptx = oclw__copy_bytes(&oclw__malloc, data, size);
    if (!mend_ptx(ptx, ptx)) assert(strstr(ptx, "\n.metadata "));
    free(ptx);
    oclw__arena_free(&arena);
    return 0;
}
