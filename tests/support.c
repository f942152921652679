#define _GNU_SOURCE
#include "support.h"

#include <ftw.h>
#include <locale.h>
#include <pthread.h>
#include <sys/stat.h>

test_fixture fixture;

/* What a test leaves to be undone after it, latest first. */
typedef struct leftover {
    struct leftover *next;
    void *memory;
    const char *variable; /* if set, memory is its old value */
} leftover;

static struct {
    leftover *leftovers;
    const char *folder;
    uint64_t objects_before, random;
    _Atomic size_t first_failure, last_failure; /* of the allocations, by number */
    char log[1 << 18];
    size_t log_length;
} test;

static void *keep(void *memory, const char *variable) {
    leftover *item = malloc(sizeof *item);
    if (!item) abort();
    *item = (leftover){test.leftovers, memory, variable};
    test.leftovers = item;
    return memory;
}

void *test_alloc(size_t size) {
    void *memory = NULL;
    assert_int_equal(posix_memalign(&memory, 4096, size ? size : 1), 0);
    return keep(memset(memory, 0, size), NULL);
}

static char *join(const char *first, const char *second) {
    char *text = NULL;
    assert_true(asprintf(&text, "%s%s", first, second) >= 0);
    return keep(text, NULL);
}

static void put_env(const char *name, const char *value) {
    assert_int_equal(value ? setenv(name, value, 1) : unsetenv(name), 0);
}

void set_env(const char *name, const char *value) {
    const char *old = getenv(name);
    keep(old ? strdup(old) : NULL, join(name, ""));
    put_env(name, value);
}

/* Few machines have such a locale installed, so this writes the smallest LC_NUMERIC that glibc
 * loads: a magic number, six offsets, and the strings. */
void use_decimal_comma(void) {
    const uint32_t numeric[] = {0x20031114, 6, 32, 36, 36, 32, 36, 36, ',', 0};
    write_file(temp_path("comma/LC_NUMERIC"), numeric, sizeof numeric);
    set_env("LOCPATH", temp_path(""));
    if (!setlocale(LC_NUMERIC, "comma")) skip_because("needs a locale with a decimal comma");
    assert_string_equal(localeconv()->decimal_point, ",");
}

/* -- The logger and the allocator -------------------------------------------------------------- */

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;

static void capture(oclw_log_level level, const char *message, void *user) {
    (void)user;
    ++*(level == OCLW_LOG_ERROR ? &fixture.errors : &fixture.warnings);
    pthread_mutex_lock(&log_lock);
    char *end = test.log + test.log_length;
    snprintf(end, sizeof test.log - test.log_length, "%s\n", message);
    test.log_length += strlen(end);
    pthread_mutex_unlock(&log_lock);
}

const char *logged(void) { return test.log; }

void clear_log(void) {
    test.log[0] = '\0';
    test.log_length = 0;
    fixture.errors = fixture.warnings = 0;
}

typedef union {
    size_t size;
    max_align_t alignment;
} block_header;

static void *counted_alloc(size_t size, void *user) {
    (void)user;
    size_t number = ++fixture.allocations;
    bool refuse = (number >= test.first_failure && number <= test.last_failure) ||
                  size > PTRDIFF_MAX - sizeof(block_header);
    block_header *block = refuse ? NULL : malloc(sizeof *block + size);
    if (!block) {
        fixture.failed_allocations++;
        return NULL;
    }
    block->size = size;
    fixture.live_allocations++;
    fixture.live_bytes += size;
    return memset(block + 1, 0xCD, size < 4096 ? size : 4096); /* nothing may count on zeros */
}

static void counted_free(void *memory, void *user) {
    (void)user;
    if (!memory) return;
    block_header *block = (block_header *)memory - 1;
    fixture.live_allocations--;
    fixture.live_bytes -= block->size;
    free(block);
}

void fail_allocation(size_t nth, bool from_then_on) {
    test.last_failure = 0;
    test.first_failure = fixture.allocations + nth;
    if (nth) test.last_failure = from_then_on ? SIZE_MAX : test.first_failure;
}

void crash_launch(size_t nth, bool briefly) {
    need_layer()->set(STRICT_CRASH_IS_BRIEF, briefly);
    fixture.strict->set(STRICT_CRASH_LAUNCH, nth);
}

/* -- Assertions -------------------------------------------------------------------------------- */

#define UNEXPLAINED ((oclw_status)(OCLW_ERROR_FORKED + 1)) /* NULL, with no failure */

oclw_status status_of(const void *handle) {
    if (handle) return OCLW_OK;
    return oclw_error_status() ? oclw_error_status() : UNEXPLAINED;
}

static void check_status(oclw_status status, oclw_status expected, const char *file, int line) {
    if (status == expected) return;
    fprintf(stderr, "expected %s, got %s: %s\n", oclw_status_name(expected),
            oclw_status_name(status), status ? oclw_error_message() : "the call succeeded");
    _fail(file, line);
}

void check_ok(oclw_status status, const char *file, int line) {
    check_status(status, OCLW_OK, file, line);
}

void check_contains(const char *text, const char *fragment, const char *file, int line) {
    if (text && strstr(text, fragment)) return;
    fprintf(stderr, "expected \"%s\" in: %s\n", fragment, text ? text : "NULL");
    _fail(file, line);
}

void check_fails(const char *file, int line, bool clear, oclw_status status, int expected, ...) {
    check_status(status, (oclw_status)expected, file, line);
    va_list fragments;
    va_start(fragments, expected);
    for (const char *fragment; (fragment = va_arg(fragments, const char *));)
        check_contains(oclw_error_message(), fragment, file, line);
    va_end(fragments);
    if (clear) oclw_clear_error(fixture.rt);
}

/* -- The runtime ------------------------------------------------------------------------------- */

oclw_desc fixture_desc(const oclw_desc *desc) {
    oclw_desc full = desc ? *desc : (oclw_desc){0};
    if (!full.logger.write) full.logger = (oclw_logger){capture, NULL};
    if (!full.allocator.alloc && !full.allocator.free)
        full.allocator = (oclw_allocator){counted_alloc, counted_free, NULL};
    return full;
}

oclw_runtime *try_open(oclw_desc desc) {
    desc = fixture_desc(&desc);
    return oclw_open(&desc);
}

oclw_runtime *open_runtime(const oclw_desc *desc) {
    if (fixture.rt) assert_ok(close_runtime());
    oclw_desc full = fixture_desc(desc);
    fixture.rt = oclw_open(&full);
    assert_handle(fixture.rt);
    return fixture.rt;
}

oclw_status close_runtime(void) {
    oclw_runtime *rt = fixture.rt;
    fixture.rt = NULL;
    return oclw_close(rt);
}

oclw_kernel *build_kernel(const char *source, const char *options) {
    oclw_program *program = oclw_program_from_source(fixture.rt, source, options);
    oclw_kernel *kernel = oclw_program_kernel_at(program, 0);
    assert_handle(kernel);
    return kernel;
}

void assert_nothing_left(void) {
    if (fixture.strict) {
        char reports[4096];
        if (fixture.strict->take_reports(reports, sizeof reports)) {
            fprintf(stderr, "the strict layer reports:\n%s\n", reports);
            fail();
        }
        uint64_t objects = fixture.strict->count(STRICT_LIVE_OBJECTS) - test.objects_before;
        if (objects) fail_msg("%lld OpenCL objects leaked", (long long)objects);
    }
    if (fixture.live_allocations)
        fail_msg("%zu allocations of %zu bytes leaked", fixture.live_allocations,
                 fixture.live_bytes);
}

void excuse_reports(strict_report kind) {
    const strict_api *strict = fixture.strict;
    char text[1];
    if (strict && strict->reports(STRICT_ANY_REPORT) == strict->reports(kind))
        (void)strict->take_reports(text, sizeof text);
}

void excuse_unflushed_waits(void) {
    if (on_driver("Oclgrind")) excuse_reports(STRICT_UNFLUSHED_WAIT);
}

/* -- Skips ------------------------------------------------------------------------------------- */

void skip_because(const char *format, ...) {
    va_list args;
    va_start(args, format);
    printf("skipped: ");
    vprintf(format, args);
    printf("\n");
    va_end(args);
    fixture.close_status = OCLW_OK;
    skip();
}

const strict_api *need_layer(void) {
    if (!fixture.strict) skip_because("needs the strict layer");
    return fixture.strict;
}

oclw_device *need_two_devices(void) {
    assert_non_null(fixture.rt);
    if (oclw_device_count(fixture.rt) < 2) skip_because("needs two devices");
    return oclw_device_at(fixture.rt, 1);
}

void need_capability(bool present, const char *what) {
    if (!present) skip_because("the device lacks %s", what);
}

bool on_driver(const char *driver) {
    assert_non_null(fixture.rt);
    for (size_t i = 0; i < oclw_device_count(fixture.rt); i++) {
        const oclw_platform_info *info = oclw_device_query(oclw_device_at(fixture.rt, i))->platform;
        if (strstr(info->name, driver) || strstr(info->version_text, driver)) return true;
    }
    return false;
}

bool compiles_per_local_size(void) {
    return strstr(first_info()->platform->name, "Portable Computing") != NULL;
}

void skip_on_driver(const char *driver, const char *fault) {
    if (on_driver(driver)) skip_because("%s %s", driver, fault);
}

/* -- Files ------------------------------------------------------------------------------------- */

const char *temp_path(const char *name) {
    if (!test.folder) {
        const char *parent = getenv("TMPDIR");
        test.folder = mkdtemp(join(parent ? parent : "/tmp", "/oclw-XXXXXX"));
        assert_non_null(test.folder);
    }
    if (!*name) return test.folder;
    char *path = join(join(test.folder, "/"), name);
    for (char *slash = path + strlen(test.folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    return path;
}

const char *temp_folder(const char *name) {
    const char *path = temp_path(name);
    mkdir(path, 0700);
    return path;
}

const char *temp_file(const char *name, const char *text) {
    const char *path = temp_path(name);
    write_file(path, text, strlen(text));
    return path;
}

static FILE *open_file(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (!file) fail_msg("cannot open %s", path);
    return file;
}

void write_file(const char *path, const void *data, size_t size) {
    FILE *file = open_file(path, "wb");
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

char *read_file(const char *path, size_t *size) {
    FILE *file = open_file(path, "rb");
    struct stat status;
    assert_int_equal(fstat(fileno(file), &status), 0);
    size_t length = (size_t)status.st_size;
    char *data = test_alloc(length + 1);
    assert_int_equal(fread(data, 1, length, file), length);
    fclose(file);
    if (size) *size = length;
    return data;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* -- Random numbers: SplitMix64 ---------------------------------------------------------------- */

void random_seed(uint64_t seed) { test.random = seed; }

uint64_t random_next(void) {
    uint64_t z = test.random += 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

size_t random_below(size_t bound) { return bound ? (size_t)(random_next() % bound) : 0; }

/* -- Devices and disguises --------------------------------------------------------------------- */

oclw_device *first_device(void) { return oclw_device_at(fixture.rt, 0); }
const oclw_device_info *first_info(void) { return oclw_device_query(first_device()); }
bool on_remote(void) { return strstr(first_info()->version_text, "pocl-remote"); }

void device_says(int device, cl_uint parameter, const char *text) {
    need_layer()->answer(STRICT_DEVICE_INFO, device, parameter, text, strlen(text) + 1);
}

void platform_says(int platform, cl_uint parameter, const char *text) {
    need_layer()->answer(STRICT_PLATFORM_INFO, platform, parameter, text, strlen(text) + 1);
}

void pretend_platform(const char *other) {
    cl_platform_id platforms[8];
    cl_uint count = 0;
    assert_int_equal(clGetPlatformIDs(COUNT(platforms), platforms, &count), CL_SUCCESS);
    for (cl_uint i = 0; i < count && i < COUNT(platforms); i++) {
        char name[256];
        size_t length = (size_t)snprintf(name, sizeof name, "%s ", other);
        assert_int_equal(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name - length,
                                           name + length, NULL),
                         CL_SUCCESS);
        platform_says((int)i, CL_PLATFORM_NAME, name);
    }
}

/* -- Before and after each test ---------------------------------------------------------------- */

/* With its last context PoCL drops its library of built-in functions, and reloading that would take
 * a third of the tests' time. PoCL-Remote disconnects then, and crashes at the next context. */
static void keep_a_context(void) {
    static cl_context kept;
    cl_platform_id platform;
    cl_device_id device;
    char name[256] = "";
    if (!kept && !clGetPlatformIDs(1, &platform, NULL) &&
        !clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL) &&
        strstr(name, "Portable Computing") &&
        !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        kept = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
}

void fixture_filter(void) {
    keep_a_context();
    filter_tests();
}

int fixture_setup(void **state) {
    (void)state;
    const char *layers = getenv("OPENCL_LAYERS"), *seed = getenv("OCLW_TEST_SEED");
    fixture = (test_fixture){.strict = strict_layer()};
    if (layers && *layers && !fixture.strict) fail_msg("the loader did not load %s", layers);
    if (fixture.strict) {
        fixture.strict->reset();
        test.objects_before = fixture.strict->count(STRICT_LIVE_OBJECTS);
    }
    fail_allocation(0, false);
    clear_log();
    random_seed(seed ? strtoull(seed, NULL, 0) : 1);
    oclw_clear_error(NULL);
    return 0;
}

int fixture_teardown(void **state) {
    (void)state;
    oclw_status closed = fixture.rt ? close_runtime() : fixture.close_status;

    setlocale(LC_NUMERIC, "C");
    if (test.folder) nftw(test.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    test.folder = NULL;
    while (test.leftovers) {
        leftover *item = test.leftovers;
        test.leftovers = item->next;
        if (item->variable) put_env(item->variable, item->memory);
        free(item->memory);
        free(item);
    }

    check_status(closed, fixture.close_status, HERE);
    assert_nothing_left();
    return 0;
}
