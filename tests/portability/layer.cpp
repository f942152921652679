/* The C++ layer. It links with an implementation that was compiled as C. With WRONG defined as a
 * statement of check_mistakes, it must not compile. */
#include "oclw.h"

#include "check.h"

#include <array>
#include <complex>
#include <memory>
#include <string>
#include <thread>
#include <vector>

static const char *source =
    "typedef struct { float scale; int shift; } params;\n"
    "kernel void ramp(global float *y, float a) { y[get_global_id(0)] = a * get_global_id(0); }\n"
    "kernel void add(global float *y, global const float *x) {\n"
    "    y[get_global_id(0)] += x[get_global_id(0)];\n"
    "}\n"
    "kernel void mix_up(global float *y, params p, int mode, float2 z, global int *none) {\n"
    "    y[0] = p.scale + p.shift + mode + z.x * z.y + (none ? 1000 : 0);\n"
    "}\n"
    "kernel void turn(global float2 *z) { z[get_global_id(0)] = z[get_global_id(0)].yx; }\n";

struct Params {
    float scale;
    int shift;
};
enum class Mode : unsigned char { fast = 30 };

static oclw_runtime *open_quietly() {
    return oclw::check(oclw_open(OCLW_OPTIONS(
        oclw_desc, _.logger = {[](oclw_log_level, const char *, void *) {}, nullptr})));
}

struct Fixture {
    oclw::runtime rt{open_quietly()};
    oclw::program program{oclw_program_from_source(rt, source, nullptr)};
    oclw_kernel *operator[](const char *name) const { return oclw_program_kernel(program, name); }

    bool fails(oclw_status got, oclw_status expected, const char *words) const {
        bool right = got == expected && strstr(oclw_error_message(), words);
        if (right) oclw_clear_error(rt);
        return right;
    }
};

template <class T> static bool holds(const oclw::buffer<T> &buffer, std::vector<T> expected) {
    auto elements = buffer.read();
    return std::vector<T>(elements.begin(), elements.end()) == expected;
}

static void check_buffers(const Fixture &f) {
    std::vector<float> y(4);
    const std::array<float, 2> x = {{10, 20}};
    const float plain[] = {100, 200};
    {
        oclw::buffer<float> by = oclw::wrap(f.rt, y);
        oclw::buffer<const float> bx = oclw::wrap(f.rt, x);
        oclw_run(f["ramp"], oclw_1d(by.size()), oclw_out(by), 2.0);
        oclw_run(f["add"], oclw_1d(2), by.slice(1, 2), bx);
        oclw_run(f["add"], oclw_1d(2), by, oclw::wrap(f.rt, plain));
        CHECK(
            f.fails(oclw_run(f["ramp"], oclw_1d(2), oclw_out(bx), 1), OCLW_ERROR_INVALID, "const"));
    }
    CHECK(y == (std::vector<float>{100, 212, 24, 6}));

    oclw::buffer<float> made(f.rt, 2);
    for (float &value : made.overwrite()) value = 1;
    oclw_run(f["add"], oclw_1d(2), made, oclw::from_copy(f.rt, std::vector<float>{1, 2}));
    made.read_write()[0] += 5;
    oclw_run(f["add"], oclw_1d(2), made, oclw::from_copy(f.rt, plain));
    CHECK(holds(made, {107, 203}));

    std::vector<float> none;
    CHECK(oclw::check(oclw::wrap(f.rt, none).read()).size() == 0);
    CHECK(!oclw::buffer<float>(f.rt, SIZE_MAX / 4 + 2));
    CHECK(f.fails(oclw_error_status(), OCLW_ERROR_LIMIT, "cannot allocate"));
    CHECK(!made.slice(SIZE_MAX / 4 + 1, 1));
    CHECK(f.fails(oclw_error_status(), OCLW_ERROR_RANGE, "cannot slice"));
}

static void check_types(const Fixture &f) {
    oclw::buffer<double> doubles(f.rt, 4);
    CHECK(f.fails(oclw_run(f["ramp"], oclw_1d(4), doubles, 1), OCLW_ERROR_ARGUMENT, "double[]"));
    CHECK(f.fails(oclw_run(f["ramp"], oclw_1d(1), oclw::buffer<int>(f.rt, 4).slice(1, 1), 1),
                  OCLW_ERROR_ARGUMENT, "int[]"));

    std::complex<double> wide[1];
    oclw::any_buffer by_c(oclw_buffer_wrap(f.rt, wide, sizeof wide));
    CHECK(f.fails(oclw_run(f["turn"], oclw_1d(1), by_c), OCLW_ERROR_ARGUMENT, "double[]"));
    auto narrow = oclw::from_copy(f.rt, std::vector<std::complex<float>>{{1, 2}});
    oclw_run(f["turn"], oclw_1d(1), narrow);
    CHECK(holds(narrow, {{2, 1}}));
}

static void check_arguments(const Fixture &f) {
    oclw::buffer<float> y(f.rt, 1);
    const std::complex<float> z(20, 20);
    oclw_run(f["mix_up"], oclw_1d(1), y, Params{0.5f, 2}, Mode::fast, z, nullptr);
    CHECK(holds(y, {432.5f}));
    CHECK(f.fails(oclw_run(f["mix_up"], oclw_1d(1), y, Params{}, Params{}, z, nullptr),
                  OCLW_ERROR_ARGUMENT, "sizes differ"));

    std::unique_ptr<oclw_buffer, decltype(&oclw_buffer_free)> smart(y.release(), oclw_buffer_free);
    struct {
        oclw_buffer *handle;
        operator oclw_buffer *() const { return handle; }
    } converts = {smart.get()};
    oclw_run(f["mix_up"], OCLW_OPTIONS(oclw_launch_desc, _.global = oclw_1d(1)), smart,
             Params{1, 1}, 1, std::complex<float>(), nullptr);
    oclw_launch(f["add"], OCLW_OPTIONS(oclw_launch_desc, _.global = oclw_1d(1)),
                OCLW_ARGS(converts, smart));
    y.reset(smart.release());
    CHECK(holds(y, {6}));
}

static void check_algorithms(const Fixture &f) {
    const unsigned char few[] = {200, 3, 100, 3};
    auto bytes = oclw::from_copy(f.rt, few);
    oclw::buffer<int> ints(f.rt, 4), more(f.rt, 4);
    oclw::buffer<cl_ulong> count(f.rt, 1);
    oclw::reduce(count, oclw::wrap(f.rt, few));
    CHECK(holds(count, {306}));
    oclw::scan(ints, bytes, OCLW_OPTIONS(oclw_scan_desc, _.inclusive = true));
    CHECK(holds(ints, {200, 203, 303, 306}));
    oclw::select(more, count, ints, "x > p0",
                 OCLW_OPTIONS(oclw_select_desc, _.numbers[0] = OCLW_ARG(300)));
    CHECK(holds(more.slice(0, static_cast<size_t>(oclw::check(count.read())[0])), {303, 306}));
    oclw::histogram(more, bytes, "x / 100");
    CHECK(holds(more, {2, 1, 1, 0}));
    oclw::map(ints, bytes, "p0[i] - x",
              OCLW_OPTIONS(oclw_map_desc, _.numbers[0] = oclw::array(more)));
    CHECK(holds(ints, {-198, -2, -99, -3}));
    oclw::map(more, "i");
    oclw::sort(ints, more, OCLW_OPTIONS(oclw_sort_desc, _.descending = true));
    CHECK(holds(more, {1, 3, 2, 0}));
    oclw::buffer<unsigned char> moved(f.rt, 4);
    oclw::gather(moved, bytes, more);
    CHECK(holds(moved, {3, 3, 100, 200}));
    oclw::sort(ints);
    CHECK(holds(ints, {-198, -99, -3, -2}));
    cl_float4 points[4] = {};
    float rows[4][3] = {};
    std::complex<float> pairs[4];
    CHECK(!oclw::sort(ints, oclw::any_buffer(oclw_buffer_wrap(f.rt, points, sizeof points))));
    CHECK(!oclw::sort(ints, oclw::any_buffer(oclw_buffer_wrap(f.rt, rows, sizeof rows))));
    CHECK(!oclw::sort(ints, oclw::wrap(f.rt, pairs)));
}

static void check_exceptions(const Fixture &f) {
    int caught = 0;
    try {
        oclw::check(f["absent"]);
    } catch (const oclw::error &error) {
        oclw_clear_error(f.rt);
        caught += error.status == OCLW_ERROR_NOT_FOUND && strstr(error.what(), "absent");
    }
    oclw::buffer<float> y = oclw::check(oclw::buffer<float>(f.rt, 1));
    const oclw_status status = oclw_run(f["ramp"], oclw_1d(1), y);
    try {
        oclw::check(status);
    } catch (const oclw::error &error) {
        caught += error.status == OCLW_ERROR_ARGUMENT;
    }
    try {
        oclw::check(y.read());
    } catch (const oclw::error &error) {
        caught += error.status == OCLW_ERROR_STALE;
    }
    oclw_clear_error(f.rt);
    CHECK(caught == 3);
}

static void check_owners_free(const Fixture &f) {
    oclw_device *device = oclw_device_at(f.rt, 0);
    const uint64_t before = oclw_pool_query(device).used;
    std::vector<oclw::buffer<float>> many;
    for (int i = 0; i < 9; i++) {
        many.emplace_back(f.rt, 1000U);
        oclw_run(f["ramp"], oclw_1d(1000), many.back(), i);
    }
    many.erase(many.begin() + 2);
    oclw::buffer<float> &same = many[2];
    many[2] = std::move(same);
    CHECK(oclw::check(many[2].read())[1] == 3);
    CHECK(oclw_pool_query(device).used > before);
    many.clear();
    CHECK(oclw_pool_query(device).used == before);

    auto churn = [&] {
        for (int i = 0; i < 1000; i++) CHECK(oclw::buffer<int>(f.rt, 2).slice(1, 1).size() == 1);
    };
    std::thread other(churn);
    churn();
    other.join();
}

static void check_owners_outlive_their_runtime(bool closed_by_c) {
    float y[2] = {};
    oclw::buffer<float> buffer, slice;
    oclw::program program;
    oclw::queue queue;
    oclw::event event;
    oclw::image image;
    {
        oclw::runtime rt(open_quietly());
        program.reset(oclw_program_from_source(rt, source, nullptr));
        queue.reset(oclw_queue_create(oclw_device_at(rt, 0), nullptr));
        event.reset(oclw_event_create(rt));
        image.reset(oclw_image_alloc(rt, OCLW_OPTIONS(oclw_image_desc, _.size = oclw_2d(4, 4),
                                                      _.format = {CL_RGBA, CL_FLOAT})));
        buffer = oclw::wrap(rt, y);
        slice = buffer.slice(1, 1);
        oclw_run(oclw_program_kernel(program, "ramp"), oclw_1d(2), buffer, 7);
        CHECK(program && queue && event && image && buffer && slice);
        if (closed_by_c) CHECK(oclw_close(rt) == OCLW_OK && !rt);
    }
    CHECK(y[1] == 7);
    CHECK(!program && !queue && !event && !image && !buffer && !slice);
    CHECK(!buffer.read() && buffer.size() == 0 && oclw_error_status() == OCLW_ERROR_NULL_HANDLE);
    oclw_clear_error(nullptr);
}

#ifdef WRONG
void check_mistakes(oclw_kernel *k, oclw::buffer<float> &owner, std::vector<float> &vector,
                    std::array<float, 4> &array, std::unique_ptr<float[]> &smart, std::string &text,
                    float *pointer, std::vector<bool> &bits) {
    WRONG;
}
#endif

int main() try {
    Fixture f;
    check_buffers(f);
    check_types(f);
    check_arguments(f);
    check_algorithms(f);
    check_exceptions(f);
    check_owners_free(f);
    CHECK(f.rt.reset() == OCLW_OK);
    check_owners_outlive_their_runtime(false);
    check_owners_outlive_their_runtime(true);
    return 0;
} catch (const oclw::error &error) {
    fprintf(stderr, "%s\n", error.what());
    return 1;
}
