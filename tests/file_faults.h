/* Stands between the library and libc's file functions, to fail the Nth. The symbols are hidden, so
 * drivers keep libc's own. For one file of a test that defines _GNU_SOURCE. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <utime.h>

static struct {
    unsigned nth; /* 1 is the next; 0 is none */
    bool from_then_on, fired;
    int error;
    bool die_in_write; /* half way through */
} file_fault;

static bool file_fault_fires(void) {
    if (!file_fault.nth) return false;
    if (file_fault.nth > 1) return file_fault.nth--, false;
    file_fault.nth = file_fault.from_then_on;
    errno = file_fault.error;
    return file_fault.fired = true;
}

#define FAULTY(result, name, parameters, outcome)                                         \
    __attribute__((visibility("hidden"))) result faulty_##name parameters __asm__(#name); \
    result faulty_##name parameters {                                                     \
        __typeof__(&name) real;                                                           \
        void *symbol = dlsym(RTLD_NEXT, #name);                                           \
        memcpy(&real, &symbol, sizeof real);                                              \
        return outcome;                                                                   \
    }
#define UNLESS_FAULT(call) (file_fault_fires() ? -1 : (call))

FAULTY(int, open, (const char *path, int flags, int mode), UNLESS_FAULT(real(path, flags, mode)))
FAULTY(int, stat, (const char *path, struct stat *about), UNLESS_FAULT(real(path, about)))
FAULTY(int, fstat, (int file, struct stat *about), UNLESS_FAULT(real(file, about)))
FAULTY(int, mkdir, (const char *path, mode_t mode), UNLESS_FAULT(real(path, mode)))
FAULTY(int, rename, (const char *from, const char *to), UNLESS_FAULT(real(from, to)))
FAULTY(int, utime, (const char *path, const struct utimbuf *to), UNLESS_FAULT(real(path, to)))
FAULTY(DIR *, opendir, (const char *path), file_fault_fires() ? NULL : real(path))
FAULTY(int, close, (int file), real(file) ? -1 : UNLESS_FAULT(0))
FAULTY(ssize_t, read, (int file, void *to, size_t size), UNLESS_FAULT(real(file, to, size)))
FAULTY(ssize_t, write, (int file, const void *from, size_t size),
       file_fault.die_in_write ? (real(file, from, size / 2), raise(SIGKILL))
                               : UNLESS_FAULT(real(file, from, size)))
