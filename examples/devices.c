/* What OpenCL has to offer on this machine, and why a device is not used.
 *
 *     devices          a summary, with the blocklist
 *     devices --full   every property of every device
 *     devices --json   the same, for programs and bug reports
 *
 * Try it with OCLW_DEVICE=cpu. Having no device is a finding, not a failure: it exits with 0. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <stdio.h>
#include <string.h>

static void print_device(const oclw_device_info *info) {
    printf("%s\n     %s, %u compute units, %.1f GiB, OpenCL %u.%u, driver %s\n", info->name,
           oclw_device_type_name(info->type), info->compute_units,
           (double)info->global_memory / (1 << 30), info->version.major, info->version.minor,
           info->driver_version);
}

static void print_rejections(const oclw_platform_info *platform) {
    printf("  %s: %s\n", platform->name, platform->version_text);
    if (platform->rejection) printf("     not used: %s\n", platform->rejection);
    for (size_t i = 0; i < platform->device_count; i++) {
        const oclw_device_info *info = &platform->devices[i];
        if (info->rejection) printf("     %s is not used: %s\n", info->name, info->rejection);
    }
}

static void print_report(oclw_runtime *rt, oclw_report_kind kind) {
    const char *text = oclw_report(rt, kind);
    if (text) fputs(text, stdout);
}

static void print_summary(oclw_runtime *rt) {
    size_t devices = oclw_device_count(rt), platforms = oclw_platform_count(rt);
    puts(devices ? "Usable devices, best first:" : "No device is usable.");
    for (size_t i = 0; i < devices; i++) {
        printf("  %zu: ", i);
        print_device(oclw_device_query(oclw_device_at(rt, i)));
    }

    if (platforms)
        puts("Drivers:");
    else
        print_report(rt, OCLW_REPORT_DEVICES); /* It says what to install. */
    for (size_t i = 0; i < platforms; i++) print_rejections(oclw_platform_at(rt, i));
    print_report(rt, OCLW_REPORT_BLOCKLIST);
}

int main(int argc, char **argv) {
    bool full = argc == 2 && !strcmp(argv[1], "--full");
    bool json = argc == 2 && !strcmp(argv[1], "--json");
    if (argc > 1 && !full && !json) {
        fputs("usage: devices [--full | --json]\n", stderr);
        return 2;
    }

    /* Without this option, oclw_open fails when nothing is usable. */
    oclw_runtime *rt = oclw_open(&(oclw_desc){.allow_no_device = true});
    if (!rt) return 1;
    if (full || json)
        print_report(rt, json ? OCLW_REPORT_DEVICES_JSON : OCLW_REPORT_DEVICES);
    else
        print_summary(rt);
    return oclw_close(rt) != OCLW_OK;
}
