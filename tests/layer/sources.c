/* Keeps each source that builds in the folder STRICT_SOURCES, for scripts/compile-offline.sh. */
#include "internal.h"

#include <inttypes.h>

static uint64_t hash_text(uint64_t hash, const char *text) {
    while (*text) hash = (hash ^ (unsigned char)*text++) * 0x100000001B3u; /* FNV-1a */
    return hash;
}

static void write_text(const char *folder, uint64_t name, const char *suffix, const char *text) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%016" PRIx64 ".%s", folder, name, suffix);
    FILE *file = fopen(path, "w");
    if (file && fputs(text, file) >= 0 && !fclose(file)) return;
    perror(path);
    abort();
}

char *source_of(cl_program handle) {
    size_t size = 0;
    if (!handle || driver.clGetProgramInfo(handle, CL_PROGRAM_SOURCE, 0, NULL, &size)) size = 0;
    char *source = allocate(size + 1);
    if (size) (void)driver.clGetProgramInfo(handle, CL_PROGRAM_SOURCE, size, source, NULL);
    return source;
}

void keep_source(cl_program handle, const char *build_options) {
    const char *folder = getenv("STRICT_SOURCES");
    if (!folder) return;
    char *source = source_of(handle);
    uint64_t name = hash_text(hash_text(0xCBF29CE484222325u, source), build_options);
    write_text(folder, name, "cl", source);
    write_text(folder, name, "options", build_options);
    free(source);
}
