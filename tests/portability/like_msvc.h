/* Included first, this makes clang for mingw-w64 take the header's branches for MSVC, and refuse
 * what MSVC is documented to refuse. It stands in for a compiler that cannot run on Linux. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <assert.h>
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <process.h>
#include <share.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <windows.h>
#ifdef __cplusplus
#include <stdexcept>
#include <type_traits>
#endif

/* Warning C4996, which /sdl makes an error. clang obeys the pragma that disables it. */
#define UNSAFE(name) __typeof__(name) name __attribute__((deprecated("MSVC's C4996")))
UNSAFE(fopen);
UNSAFE(freopen);
UNSAFE(getenv);
UNSAFE(strerror);
UNSAFE(strcpy);
UNSAFE(strncpy);
UNSAFE(strcat);
UNSAFE(strncat);
UNSAFE(strtok);
UNSAFE(strdup);
UNSAFE(fileno);
UNSAFE(tmpfile);
UNSAFE(wcscpy);
UNSAFE(wcscat);
#pragma GCC poison sprintf vsprintf sscanf fscanf localtime gmtime

/* Microsoft's windows.h defines these, and mingw-w64's does not. */
#define small char
#define ReadAcquire(value) __atomic_load_n(value, __ATOMIC_ACQUIRE)
#ifndef max
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min(a, b) ((a) < (b) ? (a) : (b))
#endif

#undef __GNUC__
#undef __clang__
#define _MSC_VER 1930
