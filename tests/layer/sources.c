/* Keeps each source that builds in the folder STRICT_SOURCES, for scripts/compile-offline.sh. */
#include "internal.h"

#include <inttypes.h>

#define PATH_ROOM 4096

/* FNV-1a of both texts names the file. */
static void name_kept(char path[PATH_ROOM], const char *first, const char *second,
                      const char *suffix) {
    uint64_t hash = 0xCBF29CE484222325u;
    for (int i = 0; i < 2; i++)
        for (const char *at = i ? second : first; *at; at++)
            hash = (hash ^ (unsigned char)*at) * 0x100000001B3u;
    (void)snprintf(path, PATH_ROOM, "%s/%016" PRIx64 ".%s", getenv("STRICT_SOURCES"), hash, suffix);
}

/* Closes `from`. oclw includes each header by the whole path of a copy that is gone after the
 * build, so those are kept too. */
static void keep_file(const char *path, FILE *from) { /* NOLINT(misc-no-recursion) */
    FILE *to = from ? fopen(path, "wx") : NULL;
    char *line = NULL, header[PATH_ROOM], kept[PATH_ROOM];
    for (size_t room = 0; to && getline(&line, &room, from) > 0;) {
        if (sscanf(line, "#include \"%4095[^\"]", header) == 1) {
            name_kept(kept, header, "", "h");
            keep_file(kept, fopen(header, "r"));
            (void)fprintf(to, "#include \"%s\"\n", kept);
        } else {
            (void)fputs(line, to);
        }
    }
    free(line);
    if (to) (void)fclose(to);
    if (from) (void)fclose(from);
}

char *source_of(cl_program handle) {
    size_t size = 0;
    if (!handle || driver.clGetProgramInfo(handle, CL_PROGRAM_SOURCE, 0, NULL, &size)) size = 0;
    char *source = allocate(size + 1);
    if (size) (void)driver.clGetProgramInfo(handle, CL_PROGRAM_SOURCE, size, source, NULL);
    return source;
}

void keep_source(cl_program handle, char *build_options) {
    if (!getenv("STRICT_SOURCES")) return;
    char *source = source_of(handle), path[PATH_ROOM];
    name_kept(path, source, build_options, "cl");
    keep_file(path, fmemopen(source, strlen(source), "r"));
    name_kept(path, source, build_options, "options");
    keep_file(path, fmemopen(build_options, strlen(build_options), "r"));
    free(source);
}
