/* What the tests of programs share. Most build a kernel `k` that stores one number. */
#ifndef PROGRAMS_H
#define PROGRAMS_H

#include "support.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#define STORES(value) "kernel void k(global long *out) { *out = " value "; }"

#define SOURCES(...) \
    .sources = (oclw_source[]){__VA_ARGS__}, .source_count = COUNT(((oclw_source[]){__VA_ARGS__}))
#define HEADERS(...) \
    .headers = (oclw_source[]){__VA_ARGS__}, .header_count = COUNT(((oclw_source[]){__VA_ARGS__}))
#define FOLDER(path) .include_dirs = (const char *[]){path}, .include_dir_count = 1
#define CREATE(...) oclw_program_create(fixture.rt, &(oclw_program_desc){__VA_ARGS__})

static inline cl_long result_on(oclw_program *program, oclw_device *device) {
    assert_handle(program);
    cl_long result = 0;
    oclw_buffer *out = oclw_buffer_alloc(fixture.rt, sizeof result);
    oclw_launch_desc launch = {.global = oclw_1d(1), .queue = oclw_device_queue(device)};
    assert_ok(oclw_launch(oclw_program_kernel(program, "k"), &launch, OCLW_ARGS(out)));
    assert_ok(oclw_buffer_read(out, 0, sizeof result, &result));
    assert_ok(oclw_buffer_free(out));
    return result;
}

static inline cl_long result_of(oclw_program *program) {
    return result_on(program, oclw_device_at(fixture.rt, 0));
}

static inline const oclw_kernel_info *info_of(oclw_program *program, const char *kernel) {
    const oclw_kernel_info *info = oclw_kernel_query(oclw_program_kernel(program, kernel), NULL);
    assert_handle(info);
    return info;
}

static inline void assert_same_kernel(const oclw_kernel_info *a, const oclw_kernel_info *b) {
    assert_int_equal(a->may_cut, b->may_cut);
    assert_int_equal(a->param_count, b->param_count);
    for (size_t i = 0; i < a->param_count; i++) {
        const oclw_param_info *p = &a->params[i], *q = &b->params[i];
        assert_string_equal(p->name, q->name);
        assert_string_equal(p->type_name, q->type_name);
        assert_true(p->kind == q->kind && p->access == q->access && p->automatic == q->automatic);
        assert_true(p->type == q->type && p->lanes == q->lanes);
        assert_true(p->size == q->size && p->alignment == q->alignment);
    }
}

/* The path of each file in a folder, in no order; NULL ends the list. */
static inline char **files_in(const char *path) {
    enum { MOST = 255 };
    char **files = test_alloc((MOST + 1) * sizeof *files), **next = files;
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && next < files + MOST && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.') continue;
        *next = test_alloc(strlen(path) + strlen(entry->d_name) + 2);
        sprintf(*next++, "%s/%s", path, entry->d_name);
    }
    if (folder) closedir(folder);
    return files;
}

/* Those whose names hold the fragment. */
static inline size_t count_files(const char *path, const char *fragment) {
    size_t count = 0;
    for (char **file = files_in(path); *file; file++)
        count += strstr(*file + strlen(path), fragment) != NULL;
    return count;
}

/* Relative paths keep sources the same from run to run, so that the drivers' own caches hit. */
static inline void enter_folder(const char *name) { assert_int_equal(chdir(temp_folder(name)), 0); }

/* Some drivers cannot start in a folder that is gone. */
static inline int leave_folder(void **state) { return chdir("/") || fixture_teardown(state); }

#define FOLDER_TEST(function) cmocka_unit_test_setup_teardown(function, fixture_setup, leave_folder)

#endif
