/* -- The process: forks, the clock and the environment --------------------------------------------
 *
 *     oclw__orphaned   is true once the drivers' threads are gone, after oclw__watch_threads: in a
 *                      forked child, or on Windows while the process unloads its DLLs
 *     oclw__now        counts nanoseconds, and never runs backwards
 *     oclw__sleep      sleeps for so many nanoseconds, which are less than a second
 *     oclw__yield      sleeps for a moment, between two polls
 *     oclw__env        copies a variable: NULL if it is unset or empty, or if it sets *failed */

#ifdef _WIN32

#define OCLW__ORPHAN_ADVICE                                                                     \
    "while the process unloads its DLLs: Windows has ended the drivers' threads; close before " \
    "that"

typedef BOOLEAN(WINAPI *oclw__shutdown_query)(void);
static oclw__shutdown_query oclw__is_shutting_down; /* in no header or import library */

static void oclw__find_shutdown_query(void) {
    oclw__is_shutting_down = (oclw__shutdown_query)(void (*)(void))GetProcAddress(
        GetModuleHandleA("ntdll.dll"), "RtlDllShutdownInProgress");
}

static bool oclw__orphaned(void) { return oclw__is_shutting_down && oclw__is_shutting_down(); }

static void oclw__watch_threads(void) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__find_shutdown_query);
}

static uint64_t oclw__now(void) {
    LARGE_INTEGER counter, frequency;
    QueryPerformanceCounter(&counter);
    QueryPerformanceFrequency(&frequency);
    uint64_t ticks = (uint64_t)counter.QuadPart, rate = (uint64_t)frequency.QuadPart;
    return ticks / rate * 1000000000u + ticks % rate * 1000000000u / rate;
}

/* Sleep would round up to the system's tick, which is 16 ms. */
static void oclw__sleep(uint64_t nanoseconds) {
    const DWORD high_resolution = 2; /* CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, in newer headers */
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, high_resolution, TIMER_ALL_ACCESS);
    LARGE_INTEGER due;
    due.QuadPart = -(LONGLONG)(nanoseconds / 100);
    if (timer && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep(1);
    if (timer) CloseHandle(timer);
}

static char *oclw__env(const oclw_allocator *heap, const char *name, bool *failed) {
    oclw__wide key;
    DWORD size = oclw__widen(&key, name) ? GetEnvironmentVariableW(key.text, NULL, 0) : 0;
    if (size <= 1) return NULL;
    wchar_t *wide = OCLW__NEW(heap, wchar_t, size);
    if (wide) GetEnvironmentVariableW(key.text, wide, size);
    char *value = wide ? oclw__narrow(heap, wide) : NULL;
    oclw__free(heap, wide);
    if (!value) *failed = true;
    return value;
}

#else

#define OCLW__ORPHAN_ADVICE                                                                      \
    "in a forked child: the drivers' threads stayed with the parent; call exec, or fork before " \
    "the first oclw_open"

/* Written only in a new child, which has one thread. */
static bool oclw__in_child;

static void oclw__note_fork(void) { oclw__in_child = true; }
static void oclw__register_fork(void) { pthread_atfork(NULL, NULL, oclw__note_fork); }
static bool oclw__orphaned(void) { return oclw__in_child; }

static void oclw__watch_threads(void) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__register_fork);
}

static uint64_t oclw__now(void) {
    struct timespec now = OCLW__ZERO;
    clock_gettime(OCLW__MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static void oclw__sleep(uint64_t nanoseconds) {
    struct timespec time = OCLW__ZERO;
    time.tv_nsec = (long)nanoseconds;
    nanosleep(&time, NULL);
}

static char *oclw__env(const oclw_allocator *heap, const char *name, bool *failed) {
    const char *value = getenv(name);
    if (!value || !*value) return NULL;
    char *copy = oclw__copy_string(heap, value);
    if (!copy) *failed = true;
    return copy;
}

#endif

static void oclw__yield(void) { oclw__sleep(100000); }

static int oclw__fold_case(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

/* Reads a switch. One that is unset or empty gives the fallback. */
static bool oclw__env_flag(const char *name, bool fallback) {
    const oclw_allocator heap = OCLW__ZERO;
    bool failed = false;
    char *value = oclw__env(&heap, name, &failed);
    if (!value) return fallback;
    for (char *at = value; *at; at++) *at = (char)oclw__fold_case(*at);
    bool off = !strcmp(value, "0") || !strcmp(value, "off") || !strcmp(value, "false") ||
               !strcmp(value, "no");
    free(value);
    return !off;
}
