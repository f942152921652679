/* `make report`: checks and times oclw on each device, and prints a page of Markdown for a bug
 * report. The status is 1 if anything failed. */
#define OCLW_IMPLEMENTATION
#include "report.h"

static bool has_id(const oclw_device_info *info, void *id) { return info->id == id; }

static void say_nothing(oclw_log_level level, const char *message, void *user) {
    (void)level, (void)message, (void)user;
}

oclw_runtime *open_device(cl_device_id id) {
    return oclw_open(&(oclw_desc){.filter = {.accept = has_id, .user = id},
                                  .cache_dir = "cache",
                                  .logger = {.write = say_nothing}});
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

/* The arguments describe the system and the compiler. */
int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0); /* If a driver crashes, the page shows where. */
    printf("## oclw %s\n\n", OCLW_VERSION_STRING);
    for (int i = 1; i < argc; i++) printf("- %s\n", argv[i]);

    oclw_runtime *rt = oclw_open(&(oclw_desc){.logger = {.write = say_nothing}});
    if (!rt) {
        printf("\n```\n%s\n```\n", oclw_error_message());
        return 1;
    }
    list_rejections(rt);
    int failures = 0;
    for (size_t i = 0; i < oclw_device_count(rt); i++) {
        const oclw_device_info *info = oclw_device_query(oclw_device_at(rt, i));
        describe(i, info);
        failures += run_checks(info);
        failures += run_races(info);
    }
    printf("\nFailures: %d\n", failures);
    return oclw_close(rt) || failures;
}
