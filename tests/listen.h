/* For tests of what OCLW_PROFILE prints. */
#ifndef LISTEN_H
#define LISTEN_H

#include "support.h"

#include <unistd.h>

/* What closing the runtime prints. */
static const char *close_and_listen(void) {
    FILE *file = fopen(temp_path("stderr"), "w");
    int saved = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    oclw_status status = close_runtime();
    dup2(saved, STDERR_FILENO);
    close(saved);
    fclose(file);
    assert_ok(status);
    return read_file(temp_path("stderr"), NULL);
}

#endif
