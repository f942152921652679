/* Loads two copies of plugin.c into one namespace. Neither may see the other's state or need its
 * code. */
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <stddef.h>

#include "plugin.h"

int main(int argc, char **argv) {
    const char *doubles = "kernel void twice(global int *x) { *x *= 2; }";
    void *libraries[2];
    const plugin_calls *copies[2];
    int value = 1;

    assert(argc == 3);
    for (int i = 0; i < 2; i++) {
        libraries[i] = dlopen(argv[1 + i], RTLD_NOW | RTLD_GLOBAL);
        assert(libraries[i]);
        copies[i] = dlsym(libraries[i], "plugin");
        assert(copies[i]->start() == 0);
    }
    assert(copies[0] != copies[1]);
    assert(copies[0]->run(doubles, &value) == 0 && copies[1]->run(doubles, &value) == 0);

    assert(copies[0]->run("not a kernel", &value) != 0);
    assert(copies[1]->run(doubles, &value) == 0);

    assert(copies[0]->stop() != 0);
    dlclose(libraries[0]);
    assert(copies[1]->run(doubles, &value) == 0);
    assert(copies[1]->stop() == 0);
    assert(value == 16);
    return 0;
}
