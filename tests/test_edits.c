/* Random kernels, ranges and arguments: what the rules run, and every bundle, must give what the
 * kernel as written gives. OCLW_TEST_ROUNDS=n makes n programs of them. */
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"

#include "plans.h"

enum { KERNELS = 9, RANGES = 12, WORDS = 1 << 14, MARGIN = 64, WIDTH = 96, HEIGHT = 24 };

#define PICK(table) (table)[random_below(COUNT(table))]

static const unsigned char bundles[KERNELS][2] = {{1, 2}, {4, 1}, {2, 4},  {8, 1}, {1, 4},
                                                  {2, 1}, {4, 2}, {16, 1}, {1, 8}};

static const char prelude[] =
    "#define ID(d) get_global_id(d)\n"
    "#define OUTSIDE (x >= w || y >= h)\n"
    "#define LEAVE_IF(c) if (c) return\n"
    "#define STORE(p, v) *(p) += (v)\n"
    "#define AT ((z * rows + y) * pitch + x)\n"
    "#define SIZE size_in(0)\n"
    "size_t id_in(uint d) { return get_global_id(d); }\n"
    "uint size_in(uint d);\n"
    "uint start(void) { return get_global_offset(0) + 3 * get_global_offset(1); }\n"
    "uint size_in(uint d) { return get_global_size(d); }\n"
    "bool inside(int x, int y, int w, int h) { return x < w && y < h; }\n"
    "void bump(global uint *p) { *p += 5; }\n"
    "constant sampler_t nearest =\n"
    "    CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;\n";

/* $ is the work. Those up to CHECKED do nothing outside w and h. */
enum { CHECKED = 15 };
static const char *const bounds[] = {
    "if (x >= w || y >= h) return; $",
    "if (x < w && y < h) { $ }",
    "if (x >= w) return; if (y >= h) { return; } $",
    "if (x < w) { int row = y; if (row < h) { $ } }",
    "if (x < w) if (y < h) { $ }",
    "if (OUTSIDE) return; $",
    "LEAVE_IF(OUTSIDE); $",
    "if (!inside(x, y, w, h)) return; $",
    "if (x >= w || y >= h) { return; } else { $ }",
    "if (any((int2)(x, y) >= (int2)(w, h))) return; $",
    "if (x > 0 && y >= 0 && x < w - 1 && y < h) { $ } return;",
    "w -= 1; if (x > w) return; h--; if (y > h) return; $",
    "if (x >= w || y >= h) goto end; $ end:;",
    "if (x >= w || y >= h || x % 3 == 1) return; $",
    "if (x >= w || y >= h) return; if (in[AT] & 1) return; $",
    "$",
    "if (x < w && y < h) { $ } else out[AT] += 9;",
    "if (x >= w) { out[AT] ^= 1; return; } $",
    "if (x == 0) out[AT] += 2; else if (x < w) { $ } else { out[AT] = 4; }",
    "out[AT]++; if (x >= w) return; $",
    "bump(out + AT); if (x >= w) return; $",
    "STORE(out + AT, 3); if (y < h) { $ }",
    "global uint *own = out + AT; *own += 1; if (x >= w) return; $",
    "if (out[AT]++ & 1) return; $",
    "if (x < w) { h += 3; } if (y >= h) return; $",
    "int turns = 0; again: if (x >= w) return; $ if (++turns < 2) goto again;",
    "\n#ifdef cl_no_such\nif (x >= h) return;\n#else\nif (x >= w) return;\n#endif\n$",
};

static const char *const works[] = {
    "out[AT] += in[AT] * 3 + x;",
    "out[AT] = in[AT] ^ (x + 1000 * y + 77 * z);",
    "out[AT] += 1; out[AT] += in[AT];",
    "uint v = in[AT]; if (v & 2) return; out[AT] += v | 1;",
    "for (int i = 0; i < (x & 3); i++) out[AT] += in[AT] + i;",
    "for (int i = 0; i < (h & 3) + 1; i++) out[AT] += in[AT] + i;",
    "out[AT] += get_work_dim() + w; bump(&out[AT]);",
    /* The rest ask about the range. */
    "out[AT] += get_global_size(0) + 100 * get_global_size(1) + get_global_size(2);",
    "out[AT] += SIZE * size_in(x % 3) + start() + get_global_offset(2);",
};
enum { RANGE_BLIND = 7 };

typedef enum { APART, SLICES, ONE_BUFFER, SLICES_OF_ONE, MANNERS } manner;

typedef struct {
    char name[8], text[1024];
    unsigned dims; /* in which it asks for ids */
    bool may_pad;  /* to groups of any size, with the same results */
    bool has_images;
    bool has_offsets; /* in all its launches or none, which spares PoCL a compile */
    manner arguments;
} specimen;

static void invent(specimen *k, unsigned index) {
    static const char *const types[] = {"int", "uint", "const size_t", "long"};
    static const char *const asks[] = {"get_global_id", "get_global_id", "ID", "id_in"};
    size_t bound_by = random_below(COUNT(bounds)), work = random_below(COUNT(works));
    k->dims = OCLW__MAX(1 + (unsigned)random_below(3), 1u + (bundles[index][1] > 1));
    k->may_pad = bound_by < CHECKED && work < RANGE_BLIND && k->dims < 3;
    k->has_images = first_info()->has_images && !random_below(4);
    k->has_offsets = random_below(2);
    k->arguments = (manner)(random_below(2) ? APART : random_below(MANNERS));
    sprintf(k->name, "k%u", index);

    char *end = k->text;
    end += sprintf(end,
                   "kernel void %s(global uint *out, global const uint *in, int w, int h, "
                   "int pitch, int rows%s) {\n",
                   k->name, k->has_images ? ", read_only image2d_t a, write_only image2d_t b" : "");
    const char *type = PICK(types), *test = bounds[bound_by], *gap = strchr(test, '$');
    for (unsigned d = 0; d < 3; d++)
        end += d < k->dims ? sprintf(end, "%s %c = %s(%u);\n", type, "xyz"[d], PICK(asks), d)
                           : sprintf(end, "int %c = 0;\n", "xyz"[d]);
    end += sprintf(end, "%.*s", (int)(gap - test), test);
    if (k->has_images)
        end += sprintf(end,
                       "if (x < %d && y < %d && !z) "
                       "write_imageui(b, (int2)(x, y), read_imageui(a, nearest, (int2)(y, x))); ",
                       WIDTH, HEIGHT);
    sprintf(end, "%s%s\n}\n", works[work], gap + 1);
}

typedef struct {
    oclw_launch_desc desc;
    oclw_launch_desc exact; /* the items that must run, each in a group of its own */
    int w, h, pitch, rows;
    size_t out_at, in_at; /* of the slices, in words */
} trial;

static trial invent_trial(const specimen *k, const size_t group[3]) {
    static const size_t longest[3][3] = {{1300, 1, 1}, {300, 20, 1}, {80, 10, 3}};
    trial t = {.out_at = random_below(MARGIN), .in_at = random_below(MARGIN)};
    unsigned dims = random_below(4) ? k->dims : 1 + (unsigned)random_below(3);
    bool grouped = !random_below(3);
    t.desc.pad = (grouped || k->may_pad) && !random_below(3);
    size_t ends[3] = {1, 1, 1}, asked[3] = {1, 1, 1};
    for (unsigned d = 0; d < dims; d++) {
        size_t side = grouped && d < k->dims ? group[d] : 1;
        size_t size = 1 + random_below(longest[k->dims - 1][d]);
        size_t padded = (size + side - 1) / side * side,
               offset = k->has_offsets ? !d + random_below(3) : 0;
        t.desc.global.size[d] = t.desc.pad ? size : padded;
        t.desc.local.size[d] = grouped ? side : 0;
        t.desc.offset.size[d] = t.exact.offset.size[d] = offset;
        t.exact.global.size[d] = padded;
        t.exact.local.size[d] = 1;
        asked[d] = offset + t.desc.global.size[d];
        ends[d] = offset + padded;
    }
    /* Padding in a dimension that the kernel does not test would run its items again. */
    if (dims > k->dims && !grouped) t.desc.pad = false;
    t.desc.global.dims = t.desc.offset.dims = dims;
    t.desc.local.dims = grouped ? dims : 0;
    t.exact.global.dims = t.exact.local.dims = t.exact.offset.dims = dims;
    t.w = (int)(asked[0] - (random_below(2) ? 0 : random_below(asked[0] / 2)));
    t.h = k->dims > 1 ? (int)(asked[1] - random_below(2) * random_below(asked[1])) : 1;
    t.pitch = (int)ends[0];
    t.rows = (int)ends[1];
    return t;
}

typedef struct {
    cl_uint words[2][WORDS], pixels[HEIGHT][WIDTH][4];
} memory;

static memory start;

static void run_bundled(oclw_kernel *kernel, const trial *t, oclw_args args,
                        const unsigned char bundle[2]) {
    oclw__launch *launch = bound(kernel, t->desc, args);
    oclw__method method = oclw__method_by_rule(launch, launch->instance);
    assert_true(oclw__may_bundle(launch, launch->instance));
    oclw__edit_bundle_of(&method.edits, bundle[0], bundle[1]);
    assert_ok(oclw__plan_by(launch, &method, &launch->plan));
    assert_memory_equal(launch->plan.instance->edits->bundle, bundle, 2);
    oclw_command_desc command = {.queue = oclw_device_queue(first_device())};
    assert_ok(oclw__launch_submit(launch, &launch->plan, &command));
    oclw__launch_free(launch);
}

/* Runs from `start`. The kernel as written gets no slices, but buffers with their bytes. */
static void run(oclw_program *program, const specimen *k, const trial *t,
                const unsigned char *bundle, memory *result) {
    oclw_runtime *rt = program->rt;
    bool sliced = k->arguments == SLICES || k->arguments == SLICES_OF_ONE;
    size_t at[2] = {sliced ? t->out_at : 0, WORDS + (sliced ? t->in_at : 0)};
    size_t size = (WORDS - MARGIN) * sizeof(cl_uint);
    *result = start;
    cl_uint *words = (cl_uint *)result->words;
    oclw_buffer *roots[2] = {NULL}, *both[2];
    for (size_t i = 0; i < 2; i++) {
        bool slices = sliced && rt->adapts;
        if (slices && (!i || k->arguments == SLICES)) roots[i] = copy_on(rt, words, sizeof start);
        both[i] = slices ? oclw_buffer_slice(roots[roots[i] ? i : 0], at[i] * 4, size)
                         : copy_on(rt, words + at[i], size);
    }
    oclw_image *images[2] = {NULL};
    oclw_image_desc image = {oclw_2d(WIDTH, HEIGHT), .format = {CL_RGBA, CL_UNSIGNED_INT32}};
    for (size_t i = 0; k->has_images && i < 2; i++) {
        images[i] = oclw_image_alloc(rt, &image);
        assert_ok(oclw_image_write(images[i], NULL, i ? (void *)start.pixels : start.words));
    }
    oclw_args args = OCLW_ARGS(both[0], both[k->arguments != ONE_BUFFER], t->w, t->h, t->pitch,
                               t->rows, images[0], images[1]);
    args.count -= k->has_images ? 0 : 2;
    oclw_kernel *kernel = oclw_program_kernel(program, k->name);
    if (bundle)
        run_bundled(kernel, t, args, bundle);
    else
        assert_ok(oclw_launch(kernel, rt->adapts ? &t->desc : &t->exact, args));

    assert_ok(roots[0] ? oclw_buffer_read(roots[0], 0, sizeof start.words, words)
                       : oclw_buffer_read(both[0], 0, size, words + at[0]));
    if (k->has_images) assert_ok(oclw_image_read(images[1], NULL, result->pixels));
    for (size_t i = 0; i < 2; i++)
        assert_ok(oclw_buffer_free(both[i]) | oclw_buffer_free(roots[i]) |
                  oclw_image_free(images[i]));
}

static void compare(const memory *expected, const memory *actual, const specimen *k, const trial *t,
                    const char *how) {
    const oclw_launch_desc *d = &t->desc;
    if (memcmp(expected, actual, sizeof *actual) != 0)
        fail_msg("%s, %uD over " OCLW__SIZE " from " OCLW__SIZE " in " OCLW__SIZE
                 ", pad %d, w %d, h %d, manner %d:\n%s",
                 how, d->global.dims, OCLW__SIZE_ARGS(d->global.size),
                 OCLW__SIZE_ARGS(d->offset.size), OCLW__SIZE_ARGS(d->local.size), d->pad, t->w,
                 t->h, k->arguments, k->text);
}

static void try_program(oclw_runtime *plain) {
    static specimen kernels[KERNELS];
    static memory expected, actual;
    static char source[sizeof prelude + sizeof kernels];
    char *end = source + sprintf(source, "%s", prelude);
    for (unsigned i = 0; i < KERNELS; i++) {
        invent(&kernels[i], i);
        end += sprintf(end, "%s", kernels[i].text);
    }
    oclw_program *edited = make(source, "-w");
    oclw_program *written = oclw_program_from_source(plain, source, "-w");
    for (const specimen *k = kernels; k < kernels + KERNELS; k++) {
        const size_t group[3] = {1 + random_below(20), 1 + random_below(4), 1 + random_below(2)};
        for (int i = 0; i < RANGES; i++) {
            trial t = invent_trial(k, group);
            run(written, k, &t, NULL, &expected);
            run(edited, k, &t, NULL, &actual);
            compare(&expected, &actual, k, &t, "by rule");
            if (k->arguments >= ONE_BUFFER) continue;
            /* llvmpipe loses a bundle's writes to an image. oclw makes no bundles for a CPU. */
            if (k->has_images && on_driver("rusticl")) continue;
            run(edited, k, &t, bundles[k - kernels], &actual);
            compare(&expected, &actual, k, &t, "bundled");
        }
    }
    oclw_program_free(edited);
    oclw_program_free(written);
}

static void random_launches_give_what_the_kernel_as_written_gives(void **state) {
    (void)state;
    const char *asked = getenv("OCLW_TEST_ROUNDS");
    for (size_t i = 0; i < sizeof start; i++) ((unsigned char *)&start)[i] = (uint8_t)random_next();
    open_runtime(NULL);
    oclw_runtime *plain = try_open((oclw_desc){.no_adapt = true});
    for (long round = asked ? strtol(asked, NULL, 10) : 1; round > 0; round--) try_program(plain);
    assert_ok(oclw_close(plain));
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(random_launches_give_what_the_kernel_as_written_gives)};
    return RUN_TESTS(tests);
}
