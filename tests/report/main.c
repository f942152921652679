/* `make report`: checks and times oclw on each device, and prints a page of Markdown for a bug
 * report. The status is 1 if anything failed. */
#include "report.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

extern char **environ;

static const section *const sections[] = {&check_section, &assumption_section, &edit_section,
                                          &race_section};

enum { STEP_FAILED = 3 }; /* as an exit status; a driver that gives up tends to exit with 1 */

static bool has_id(const oclw_device_info *info, void *id) { return info->id == id; }

static void say_nothing(oclw_log_level level, const char *message, void *user) {
    (void)level, (void)message, (void)user;
}

oclw_runtime *open_device(cl_device_id id, bool adapts) {
    return oclw_open(&(oclw_desc){.filter = {.accept = has_id, .user = id},
                                  .cache_dir = "cache",
                                  .no_adapt = !adapts,
                                  .logger = {.write = say_nothing}});
}

bool closes_well(oclw_runtime *rt) {
    if (!oclw_close(rt)) return true;
    printf("**FAILED**\n\n```\n%s\n```\n", oclw_error_message());
    return false;
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

cl_uint *new_words(size_t count) {
    cl_uint *words = calloc(count, sizeof *words);
    if (words) return words;
    fputs("There is too little memory for the report.\n", stderr);
    exit(1);
}

static void describe(size_t index, const oclw_device_info *info) {
    printf("\n### Device %zu: %s\n\n", index, info->name);
    printf("- %s, %s; driver %s; %s\n", info->platform->name, info->version_text,
           info->driver_version, info->c_version_text);
    printf("- %s of %s (0x%x), %u compute units, groups of up to %zu\n",
           oclw_device_type_name(info->type), info->vendor, info->vendor_id, info->compute_units,
           info->max_group_size);
    printf("- %llu MiB of %s memory, aligned to %u bytes\n",
           (unsigned long long)info->global_memory >> 20,
           info->unified_memory ? "the host's" : "its own", info->alignment);
}

static void list_rejections(oclw_runtime *rt) {
    for (size_t p = 0; p < oclw_platform_count(rt); p++) {
        const oclw_platform_info *platform = oclw_platform_at(rt, p);
        if (!platform->device_count)
            printf("\nLeft out: %s, as %s\n", platform->name, platform->rejection);
        for (const oclw_device_info *info = platform->devices;
             info && info < platform->devices + platform->device_count; info++)
            if (info->rejection)
                printf("\nLeft out: %s on %s, as %s\n", info->name, platform->name,
                       info->rejection);
    }
}

/* Runs this program again for one step, so that a driver's crash or hang ends only that. */
static bool step_passes(char *self, size_t device, size_t part, size_t step) {
    const char *limit = getenv("REPORT_SECONDS");
    double seconds = limit ? strtod(limit, NULL) : 120, deadline = now() + seconds;
    char flag[] = "--step", place[64];
    snprintf(place, sizeof place, "%zu %zu %zu", device, part, step);
    pid_t child;
    int status = 0,
        error = posix_spawn(&child, self, NULL, NULL, (char *[]){self, flag, place, NULL}, environ);
    if (error) {
        printf("**NOT STARTED: %s**", strerror(error));
        return false;
    }
    while (waitpid(child, &status, WNOHANG) != child) {
        if (now() > deadline) {
            kill(child, SIGKILL); /* With no wait: one that is stuck in a driver may never end. */
            printf("**HUNG for %g s**", seconds);
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    if (WIFSIGNALED(status))
        printf("**CRASHED: %s**", strsignal(WTERMSIG(status)));
    else if (status && WEXITSTATUS(status) != STEP_FAILED)
        printf("**EXITED with %d**", WEXITSTATUS(status));
    return !status;
}

static int run_step(oclw_runtime *rt, char *place) {
    size_t device = strtoul(place, &place, 10), part = strtoul(place, &place, 10),
           step = strtoul(place, NULL, 10);
    const oclw_device_info *info = oclw_device_query(oclw_device_at(rt, device));
    bool passed = info && sections[part]->run(info, step);
    (void)oclw_close(rt);
    return passed ? 0 : STEP_FAILED;
}

static int run_sections(char *self, size_t device) {
    int failures = 0;
    for (size_t part = 0; part < COUNT(sections); part++) {
        const section *s = sections[part];
        puts(s->heading);
        for (size_t step = 0; s->name(step); step++) {
            printf("%s%s%s", s->before, s->name(step), s->between);
            failures += !step_passes(self, device, part, step);
            puts(s->after);
        }
    }
    return failures;
}

/* The arguments describe the system and the compiler. */
/* CUDA's loader cuts its list of drivers short in place, which would hide them from the steps. */
static oclw_runtime *open_and_keep_drivers(void) {
    const char *name = "OCL_ICD_FILENAMES", *list = getenv(name);
    char *whole = list ? strdup(list) : NULL;
    oclw_runtime *rt = oclw_open(&(oclw_desc){.logger = {.write = say_nothing}});
    if (whole) setenv(name, whole, 1);
    free(whole);
    return rt;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0); /* The steps write to the same page. */
    bool is_step = argc == 3 && !strcmp(argv[1], "--step");
    if (!is_step) printf("## oclw %s\n\n", OCLW_VERSION_STRING);
    for (int i = 1; i < argc && !is_step; i++) printf("- %s\n", argv[i]);

    oclw_runtime *rt = open_and_keep_drivers();
    if (!rt) {
        printf("\n```\n%s\n```\n", oclw_error_message());
        return 1;
    }
    if (is_step) return run_step(rt, argv[2]);
    list_rejections(rt);
    int failures = 0;
    for (size_t i = 0; i < oclw_device_count(rt); i++) {
        describe(i, oclw_device_query(oclw_device_at(rt, i)));
        failures += run_sections(argv[0], i);
    }
    printf("\nFailures: %d\n", failures);
    return oclw_close(rt) || failures;
}
