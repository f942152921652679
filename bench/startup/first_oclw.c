#include "first.h"
#include "oclw.h"

int main(int argc, char **argv) {
    if (argc != 4) return EXIT_FAILURE;
    oclw_runtime *rt = oclw_open(NULL);
    if (only_opens(argv)) return oclw_close(rt);

    int y[ITEMS] = {0};
    oclw_kernel *kernel =
        oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "increment");
    oclw_run(kernel, oclw_1d(ITEMS), oclw_buffer_wrap(rt, y, sizeof y));
    return oclw_close(rt) || exit_status(y);
}
