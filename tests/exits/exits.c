/* Ends processes at random moments, with launches and builds in flight, and counts the crashes.
 *
 *     exits COUNT [SEED]
 *
 * Each child takes the next of the ways to end below. It must exit with status 0, and if it closes
 * its runtime, with the right results. With PLUGIN defined, this is the plugin that one way loads
 * from PROGRAM.so. A C++ global's destructor is an exit handler that was registered before main. */
#define _GNU_SOURCE
#define OCLW_STATIC
#define OCLW_IMPLEMENTATION
#include "../../src/oclw.h"

#include <spawn.h>
#include <sys/wait.h>

enum { ITEMS = 4096, LAUNCHES = 20, WRONG = 3 };

static oclw_runtime *rt;
static cl_uint counts[ITEMS];

/* No cache has seen the source, so every compiler has work to do. */
static oclw_program *fresh_program(bool background) {
    char text[512];
    snprintf(text, sizeof text,
             "kernel void k(global uint *y, uint n) { float x = n;\n"
             "for (uint i = 0; i < n; i++) x = x / 2 + %u.f;\n"
             "y[get_global_id(0)] += x > -2; }",
             (unsigned)(oclw__nonce() % 1000000000));
    oclw_source source = {NULL, text};
    oclw_program_desc desc = {.sources = &source, .source_count = 1, .background = background};
    return oclw_program_create(rt, &desc);
}

/* The low bits of the seed say what is in flight, and the others for how long it has been. */
void start_work(unsigned seed);
void start_work(unsigned seed) {
    rt = oclw_open(&(oclw_desc){.no_cache = true});
    bool launches = seed % 4 != 0;
    if (launches) {
        oclw_program *program = fresh_program(false);
        oclw_buffer *y = oclw_buffer_wrap(rt, counts, sizeof counts);
        for (int i = 0; i < LAUNCHES; i++)
            oclw_run(oclw_program_kernel(program, "k"), oclw_1d(ITEMS), y, 2);
    }
    if (seed % 4 != 1) fresh_program(true);
    if (oclw_error_status()) _exit(WRONG);
    for (size_t i = 0; i < ITEMS && !launches; i++) counts[i] = LAUNCHES;
    usleep(seed / 4 % 1000 * (seed / 4000 % 3 ? 200 : 10));
}

void close_and_check(void);
void close_and_check(void) {
    if (oclw_close(rt)) _exit(WRONG);
    for (size_t i = 0; i < ITEMS; i++)
        if (counts[i] != LAUNCHES) _exit(WRONG);
}

#ifndef PLUGIN

static void leave_main(unsigned seed) { start_work(seed); }

static void close_in_an_early_handler(unsigned seed) {
    atexit(close_and_check);
    start_work(seed);
}

static void close_in_a_late_handler(unsigned seed) {
    start_work(seed);
    atexit(close_and_check);
    exit(0);
}

static void *work(void *seed) {
    start_work(*(unsigned *)seed);
    return NULL;
}

static void *work_and_exit(void *seed) {
    work(seed);
    exit(0);
}

static void on_a_thread(void *(*run)(void *), unsigned seed) {
    pthread_t thread;
    atexit(close_and_check);
    if (pthread_create(&thread, NULL, run, &seed)) _exit(WRONG);
    pthread_join(thread, NULL);
}

static void exit_on_another_thread(unsigned seed) { on_a_thread(work_and_exit, seed); }
static void leave_after_another_thread(unsigned seed) { on_a_thread(work, seed); }

static void end_child(void) { _exit(oclw_wait(rt) == OCLW_ERROR_FORKED ? 0 : WRONG); }

/* A driver's own handlers may hang in a child, so it ends once oclw's first one has run. */
static void fork_and_exit(unsigned seed) {
    start_work(seed);
    int status = 0;
    pid_t child = fork();
    if (!child) {
        close(STDERR_FILENO);
        oclw__before_exit();
        end_child();
    }
    if (waitpid(child, &status, 0) != child || status) _exit(WRONG);
}

static char self[4096];

/* The plugin goes only if it has closed its runtime. Otherwise its threads would crash. */
static void use_a_plugin(unsigned seed, bool closes) {
    cl_uint platforms = 0;
    clGetPlatformIDs(0, NULL, &platforms); /* The loader and the drivers are this program's. */
    void *plugin = dlopen(strcat(self, ".so"), RTLD_NOW);
    if (!plugin) _exit(WRONG);
    ((void (*)(unsigned))oclw__loader_find(plugin, "start_work"))(seed);
    if (closes) oclw__loader_find(plugin, "close_and_check")();
    if (dlclose(plugin) || !dlopen(self, RTLD_NOW | RTLD_NOLOAD) != closes) _exit(WRONG);
    usleep(20000);
}

static void unload_a_closed_plugin(unsigned seed) { use_a_plugin(seed, true); }
static void unload_a_busy_plugin(unsigned seed) { use_a_plugin(seed, false); }

#define WAY(function) \
    { #function, function }
static const struct {
    const char *name;
    void (*run)(unsigned seed);
} ways[] = {WAY(leave_main),
            WAY(close_in_an_early_handler),
            WAY(close_in_a_late_handler),
            WAY(exit_on_another_thread),
            WAY(leave_after_another_thread),
            WAY(fork_and_exit),
            WAY(unload_a_closed_plugin),
            WAY(unload_a_busy_plugin)};

static bool ends_well(size_t way, unsigned seed) {
    char way_text[32], seed_text[32], *words[] = {self, "--child", way_text, seed_text, NULL};
    sprintf(way_text, "%zu", way);
    sprintf(seed_text, "%u", seed);
    pid_t child = 0;
    int status = -1;
    if (!posix_spawn(&child, self, NULL, NULL, words, environ)) waitpid(child, &status, 0);
    if (status) printf("%s, as --child %zu %u: status %#x\n", ways[way].name, way, seed, status);
    fflush(stdout);
    return !status;
}

int main(int argc, char **argv) {
    if (argc < 2 || readlink("/proc/self/exe", self, sizeof self - sizeof ".so") < 0) {
        fprintf(stderr, "usage: exits COUNT [SEED]\n");
        return 2;
    }
    if (argc == 4) {
        alarm(120);
        ways[strtoul(argv[2], NULL, 10) % OCLW__COUNT(ways)].run(
            (unsigned)strtoul(argv[3], NULL, 10));
        return 0;
    }
    size_t count = strtoul(argv[1], NULL, 10), failures = 0;
    uint64_t seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    for (size_t i = 0; i < count; i++)
        failures += !ends_well(i % OCLW__COUNT(ways), (unsigned)oclw__mix(seed * 1000003 + i));
    printf("%zu exits, %zu failed\n", count, failures);
    return failures != 0;
}

#endif
