/* Keeps each source that builds in the folder STRICT_SOURCES, for scripts/compile-offline.sh. */
#include "internal.h"

#include <inttypes.h>

static uint64_t hash_text(uint64_t hash, const char *text) {
    while (*text) hash = (hash ^ (unsigned char)*text++) * 0x100000001B3u; /* FNV-1a */
    return hash;
}

static FILE *open_kept(const char *folder, uint64_t name, const char *suffix) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%016" PRIx64 ".%s", folder, name, suffix);
    FILE *file = fopen(path, "w");
    if (file) return file;
    perror(path);
    abort();
}

/* oclw names each header by the whole path of a copy, which is gone after the build. */
static void copy_with_headers(FILE *to, FILE *from,
                              unsigned depth) { /* NOLINT(misc-no-recursion) */
    char *line = NULL, path[4096];
    for (size_t room = 0; getline(&line, &room, from) > 0;) {
        bool includes = depth && sscanf(line, "#include \"%4095[^\"]", path) == 1;
        FILE *header = includes ? fopen(path, "r") : NULL;
        if (header) copy_with_headers(to, header, depth - 1);
        (void)fputs(header ? "\n" : line, to);
    }
    free(line);
    (void)fclose(from);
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
    FILE *text = open_kept(folder, name, "cl"), *flags = open_kept(folder, name, "options");
    if (*source) copy_with_headers(text, fmemopen(source, strlen(source), "r"), 4);
    (void)fputs(build_options, flags);
    (void)fclose(text);
    (void)fclose(flags);
    free(source);
}
