/* What the tests of rules and studies share. They hold the library, to see how a launch ran. */
#ifndef PLANS_H
#define PLANS_H

#include "programs.h"

static inline oclw_program *make(const char *source, const char *options) {
    oclw_program *program = oclw_program_from_source(fixture.rt, source, options);
    assert_handle(program);
    return program;
}

static inline oclw__instance *base_of(oclw_kernel *kernel) {
    oclw__instance *base = oclw__kernel_instance(kernel, oclw_device_at(kernel->program->rt, 0));
    assert_handle(base);
    return base;
}

static inline oclw__launch *last_launch(oclw_kernel *kernel) { return base_of(kernel)->cache[0]; }

static inline const oclw__edits *last_edits(oclw_kernel *kernel) {
    return last_launch(kernel)->plan.instance->edits;
}

/* A launch that is bound but not planned. Free it with oclw__launch_free. */
static inline oclw__launch *bound(oclw_kernel *kernel, oclw_launch_desc desc, oclw_args args) {
    static oclw__arguments all;
    oclw__launch *launch = oclw__launch_new(kernel, base_of(kernel));
    assert_handle(launch);
    assert_ok(oclw__launch_range(launch, &desc));
    oclw__arguments_gather(&all, kernel, launch->instance, args);
    assert_true(all.complete && !all.held_count);
    assert_ok(oclw__launch_bind(launch, &all));
    return launch;
}

static inline oclw_buffer *copy_on(oclw_runtime *rt, const void *bytes, size_t size) {
    oclw_buffer *buffer = oclw_buffer_alloc(rt, size);
    assert_ok(oclw_buffer_write(buffer, 0, size, bytes));
    return buffer;
}

static inline oclw_buffer *zeros(size_t words) {
    oclw_buffer *buffer = oclw_buffer_alloc(fixture.rt, words * 4);
    assert_ok(oclw_buffer_fill(buffer, 0, words * 4, &(cl_uint){0}, 4, NULL));
    return buffer;
}

static inline void assert_words(oclw_buffer *buffer, size_t first, size_t count, cl_uint expected) {
    const cl_uint *words = oclw_buffer_host(buffer, OCLW_READ);
    assert_handle(words);
    for (size_t i = first; i < first + count; i++) assert_int_equal(words[i], expected);
}

/* What the profile would print about launches since the last call. The first call starts that. */
static inline const char *told(void) {
    static char text[4096];
    oclw__trace *trace = fixture.rt->trace;
    snprintf(text, sizeof text, "%s", oclw__text_string(&trace->lessons));
    oclw__text_free(&trace->lessons);
    trace->lessons = oclw__text_new(&fixture.rt->heap);
    trace->print = true;
    return text;
}

static inline void stop_telling(void) {
    (void)told();
    fixture.rt->trace->print = false;
}

#endif
