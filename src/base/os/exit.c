/* -- Running a function when the process starts to exit -------------------------------------------
 *
 * Exit handlers run newest first, and a driver's compiler registers the destructors of its globals
 * as it first needs them, on its own threads too. So an ordinary handler comes too late: parts of
 * the compiler are gone while it still runs. What does come first, in glibc, is the destructors of
 * the exiting thread's thread-local objects.
 *
 *     oclw__exit_watch       sees that oclw__before_exit runs at exit, as early as the system
 *                            allows; it may run more than once
 *     oclw__module_hold      keeps the shared library that has this code from being unloaded;
 *                            gives NULL if there is no need, or no way
 *     oclw__module_release   undoes that
 *
 * Windows ends all other threads before a driver's library is torn down, so it needs no handler. */

static void oclw__before_exit(void);

#if defined(_WIN32)

static void oclw__exit_watch(void) { (void)oclw__before_exit; }

static void *oclw__module_hold(void) {
    static const wchar_t inside = 0;
    HMODULE module = NULL;
    return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, &inside, &module) ? module
                                                                                        : NULL;
}

static void oclw__module_release(void *module) { FreeLibrary((HMODULE)module); }

#else

#if defined(__GLIBC__) && defined(__GNUC__) && defined(__linux__)
#include <sys/syscall.h>
#include <unistd.h>

/* From the C++ ABI, under names that cannot clash with a header's. The last argument of the first
 * two is an address in the module that the function belongs to. */
int oclw__at_thread_end(void (*)(void *), void *, void *) __asm__("__cxa_thread_atexit_impl")
    __attribute__((weak));
int oclw__at_finalize(void (*)(void *), void *, void *) __asm__("__cxa_atexit");
void oclw__finalize(void *) __asm__("__cxa_finalize");
long oclw__system_call(long, ...) __asm__("syscall");

typedef struct {
    const char *path;
    void *rest[3];
} oclw__module_info; /* a Dl_info, which -std=c11 hides */
int oclw__module_of(const void *, oclw__module_info *) __asm__("dladdr");

#if defined(__PIC__) && !defined(__PIE__)
#define OCLW__MAY_BE_UNLOADED true
#else
#define OCLW__MAY_BE_UNLOADED false
#endif

static char oclw__exit_token;

static void *oclw__module_hold(void) {
    oclw__module_info info = OCLW__ZERO;
    if (!OCLW__MAY_BE_UNLOADED || !oclw__module_of(&oclw__exit_token, &info)) return NULL;
    return dlopen(info.path, RTLD_LAZY | RTLD_NOLOAD);
}

static void oclw__run_before_exit(void *unused) {
    (void)unused;
    oclw__before_exit();
}

/* A thread's destructor cannot be withdrawn, and one of ours would keep a plugin from unloading.
 * So the main thread's is libc's own function, which runs what is registered under the token. */
__attribute__((constructor)) static void oclw__watch_main_thread(void) {
    if (!oclw__at_thread_end || oclw__system_call(SYS_gettid) != getpid()) return;
    if (!oclw__at_finalize(oclw__run_before_exit, NULL, &oclw__exit_token))
        oclw__at_thread_end(oclw__finalize, &oclw__exit_token, stdin);
}

__attribute__((destructor)) static void oclw__unwatch_main_thread(void) {
    oclw__finalize(&oclw__exit_token);
}

/* Another thread cannot tell exit from its own end, so it only makes our handler the newest. */
static void oclw__renew_exit_handler(void *unused) {
    (void)unused;
    atexit(oclw__before_exit);
}

static void oclw__watch_this_thread(void) {
    static __thread bool watched;
    if (!watched && !OCLW__MAY_BE_UNLOADED && oclw__at_thread_end)
        oclw__at_thread_end(oclw__renew_exit_handler, NULL, &oclw__exit_token);
    watched = true;
}

#else

static void *oclw__module_hold(void) { return NULL; }
static void oclw__watch_this_thread(void) {}

#endif

static void oclw__module_release(void *module) { dlclose(module); }

/* Called after each step that may have made a driver register handlers. Each call takes a slot for
 * good, and the first few steps register nearly all of them. */
static void oclw__exit_watch(void) {
    static oclw__atomic calls;
    if (oclw__atomic_get(&calls) < 16 && oclw__atomic_add(&calls, 1) <= 16)
        atexit(oclw__before_exit);
    oclw__watch_this_thread();
}

#endif
