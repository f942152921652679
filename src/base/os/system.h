/* -- The system's headers ---------------------------------------------------------------------- */

#include <errno.h>

#ifdef _WIN32

/* The user's own includes may come later, so the two macros do not outlast this one. */
#pragma push_macro("WIN32_LEAN_AND_MEAN")
#pragma push_macro("NOMINMAX")
#undef WIN32_LEAN_AND_MEAN
#undef NOMINMAX
#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#include <windows.h>
#pragma pop_macro("NOMINMAX")
#pragma pop_macro("WIN32_LEAN_AND_MEAN")
#include <process.h>
#include <share.h>

#else

#include <dlfcn.h>
#include <pthread.h>
#include <sys/file.h>
#include <time.h>

#ifdef __cplusplus
#define OCLW__LIBC extern "C"
#else
#define OCLW__LIBC
#endif

/* Linux hides these from -std=c11, and once the user has included anything it is too late for a
 * feature macro. A 64-bit time_t on a 32-bit system comes with other symbols. */
#ifdef CLOCK_MONOTONIC
#define OCLW__MONOTONIC CLOCK_MONOTONIC
#elif !defined(__linux__)
#error "oclw needs CLOCK_MONOTONIC: define _POSIX_C_SOURCE as 200112L or higher, or not at all"
#else
#define OCLW__MONOTONIC 1
#if defined(__GLIBC__) && defined(__USE_TIME_BITS64) && __TIMESIZE == 32
int clock_gettime(int, struct timespec *) __asm__("__clock_gettime64");
int nanosleep(const struct timespec *, struct timespec *) __asm__("__nanosleep64");
#elif defined(_REDIR_TIME64) && _REDIR_TIME64
int clock_gettime(int, struct timespec *) __asm__("__clock_gettime64");
int nanosleep(const struct timespec *, struct timespec *) __asm__("__nanosleep_time64");
#else
int clock_gettime(int, struct timespec *);
int nanosleep(const struct timespec *, struct timespec *);
#endif
int fileno(FILE *);
#endif

#endif
