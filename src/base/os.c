/* -- The system: all that differs between Linux, macOS and Windows ------------------------------
 */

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

/* Linux hides these from -std=c11, and once the user has included anything it is too late for a
 * feature macro. A 64-bit time_t on a 32-bit system comes with other symbols. */
#ifdef CLOCK_MONOTONIC
#define OCLW__MONOTONIC CLOCK_MONOTONIC
#else
#define OCLW__MONOTONIC 1
#if defined(__USE_TIME_BITS64) && __TIMESIZE == 32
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

/* Atomics are real even under OCLW_NO_THREADS, as drivers call back on threads of their own. */
typedef struct {
    volatile long value;
} oclw__atomic;

#if defined(__GNUC__)
static long oclw__atomic_add(oclw__atomic *atomic, long delta) {
    return __atomic_add_fetch(&atomic->value, delta, __ATOMIC_ACQ_REL);
}
static long oclw__atomic_get(oclw__atomic *atomic) {
    return __atomic_load_n(&atomic->value, __ATOMIC_ACQUIRE);
}
#elif defined(_WIN32)
static long oclw__atomic_add(oclw__atomic *atomic, long delta) {
    return InterlockedExchangeAdd(&atomic->value, delta) + delta;
}
static long oclw__atomic_get(oclw__atomic *atomic) { return ReadAcquire(&atomic->value); }
#elif defined(OCLW_NO_THREADS)
static long oclw__atomic_add(oclw__atomic *atomic, long delta) { return atomic->value += delta; }
static long oclw__atomic_get(oclw__atomic *atomic) { return atomic->value; }
#else
#error "oclw knows no atomics for this compiler: define OCLW_NO_THREADS"
#endif

/* Drivers compile on the thread that asks, and their compilers recurse deeply. */
#define OCLW__THREAD_STACK (16u << 20)

/* Locks and threads. In each version:
 *     oclw__condition_wake   wakes every waiter
 *     oclw__thread_start     is false if it cannot; the struct must stay in place until the join
 *     oclw__thread_swap      stores this thread's block, to be freed when the thread ends, and
 *                            returns the block that nobody holds any more */
#if defined(OCLW_NO_THREADS)

#define OCLW__THREAD_LOCAL
#define OCLW__ONCE_INIT false
typedef char oclw__mutex, oclw__condition, oclw__thread;
typedef bool oclw__once;

static void oclw__mutex_init(oclw__mutex *mutex) { (void)mutex; }
static void oclw__mutex_destroy(oclw__mutex *mutex) { (void)mutex; }
static void oclw__lock(oclw__mutex *mutex) { (void)mutex; }
static void oclw__unlock(oclw__mutex *mutex) { (void)mutex; }

static void oclw__condition_init(oclw__condition *condition) { (void)condition; }
static void oclw__condition_destroy(oclw__condition *condition) { (void)condition; }
static void oclw__condition_wake(oclw__condition *condition) { (void)condition; }
static void oclw__condition_wait(oclw__condition *condition, oclw__mutex *mutex) {
    (void)condition, (void)mutex;
}

static void oclw__run_once(oclw__once *once, void (*run)(void)) {
    if (!*once) run();
    *once = true;
}

static bool oclw__thread_start(oclw__thread *thread, void (*run)(void *), void *argument) {
    (void)thread, (void)run, (void)argument;
    return false;
}

static void oclw__thread_join(oclw__thread *thread) { (void)thread; }

static void *oclw__thread_swap(void *block) {
    static void *held;
    void *previous = held;
    held = block;
    return previous;
}

#elif defined(_WIN32)

#ifdef _MSC_VER
#define OCLW__THREAD_LOCAL __declspec(thread)
#else
#define OCLW__THREAD_LOCAL __thread
#endif
#define OCLW__ONCE_INIT INIT_ONCE_STATIC_INIT
typedef SRWLOCK oclw__mutex;
typedef CONDITION_VARIABLE oclw__condition;
typedef INIT_ONCE oclw__once;

typedef struct {
    HANDLE handle;
    void (*run)(void *);
    void *argument;
} oclw__thread;

static void oclw__mutex_init(oclw__mutex *mutex) { InitializeSRWLock(mutex); }
static void oclw__mutex_destroy(oclw__mutex *mutex) { (void)mutex; }
static void oclw__lock(oclw__mutex *mutex) { AcquireSRWLockExclusive(mutex); }
static void oclw__unlock(oclw__mutex *mutex) { ReleaseSRWLockExclusive(mutex); }

static void oclw__condition_init(oclw__condition *condition) {
    InitializeConditionVariable(condition);
}
static void oclw__condition_destroy(oclw__condition *condition) { (void)condition; }
static void oclw__condition_wake(oclw__condition *condition) {
    WakeAllConditionVariable(condition);
}
static void oclw__condition_wait(oclw__condition *condition, oclw__mutex *mutex) {
    SleepConditionVariableSRW(condition, mutex, INFINITE, 0);
}

static void oclw__run_once(oclw__once *once, void (*run)(void)) {
    BOOL pending = FALSE;
    if (!InitOnceBeginInitialize(once, 0, &pending, NULL) || !pending) return;
    run();
    InitOnceComplete(once, 0, NULL);
}

static unsigned __stdcall oclw__thread_main(void *self) {
    oclw__thread *thread = (oclw__thread *)self;
    thread->run(thread->argument);
    return 0;
}

static bool oclw__thread_start(oclw__thread *thread, void (*run)(void *), void *argument) {
    thread->run = run;
    thread->argument = argument;
    thread->handle = (HANDLE)_beginthreadex(NULL, OCLW__THREAD_STACK, oclw__thread_main, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle != NULL;
}

static void oclw__thread_join(oclw__thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

static DWORD oclw__key;

static void WINAPI oclw__key_free(void *block) { free(block); }

/* The callback is this module's code, so the module must outlast every thread. */
static void oclw__key_create(void) {
    HMODULE self;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (LPCWSTR)(void *)&oclw__key, &self);
    oclw__key = FlsAlloc(oclw__key_free);
}

static void *oclw__thread_swap(void *block) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__key_create);
    if (oclw__key == FLS_OUT_OF_INDEXES) return block;
    void *previous = FlsGetValue(oclw__key);
    return FlsSetValue(oclw__key, block) ? previous : block;
}

#else

#define OCLW__THREAD_LOCAL __thread
#define OCLW__ONCE_INIT PTHREAD_ONCE_INIT
typedef pthread_mutex_t oclw__mutex;
typedef pthread_cond_t oclw__condition;
typedef pthread_once_t oclw__once;

typedef struct {
    pthread_t handle;
    void (*run)(void *);
    void *argument;
} oclw__thread;

static void oclw__mutex_init(oclw__mutex *mutex) { pthread_mutex_init(mutex, NULL); }
static void oclw__mutex_destroy(oclw__mutex *mutex) { pthread_mutex_destroy(mutex); }
static void oclw__lock(oclw__mutex *mutex) { pthread_mutex_lock(mutex); }
static void oclw__unlock(oclw__mutex *mutex) { pthread_mutex_unlock(mutex); }

static void oclw__condition_init(oclw__condition *condition) { pthread_cond_init(condition, NULL); }
static void oclw__condition_destroy(oclw__condition *condition) { pthread_cond_destroy(condition); }
static void oclw__condition_wake(oclw__condition *condition) { pthread_cond_broadcast(condition); }
static void oclw__condition_wait(oclw__condition *condition, oclw__mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

static void oclw__run_once(oclw__once *once, void (*run)(void)) { pthread_once(once, run); }

static void *oclw__thread_main(void *self) {
    oclw__thread *thread = (oclw__thread *)self;
    thread->run(thread->argument);
    return NULL;
}

static bool oclw__thread_start(oclw__thread *thread, void (*run)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return false;
    pthread_attr_setstacksize(&attributes, OCLW__THREAD_STACK);
    thread->run = run;
    thread->argument = argument;
    int error = pthread_create(&thread->handle, &attributes, oclw__thread_main, thread);
    pthread_attr_destroy(&attributes);
    return !error;
}

static void oclw__thread_join(oclw__thread *thread) { pthread_join(thread->handle, NULL); }

static pthread_key_t oclw__key;
static bool oclw__key_made;

/* The destructor is libc's own, so it is still there after a dlclose of this module. */
static void oclw__key_create(void) { oclw__key_made = !pthread_key_create(&oclw__key, free); }

static void *oclw__thread_swap(void *block) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__key_create);
    if (!oclw__key_made) return block;
    void *previous = pthread_getspecific(oclw__key);
    return pthread_setspecific(oclw__key, block) ? block : previous;
}

#endif

/* Takes over a block from malloc until the thread's next call or its end. NULL if it cannot. */
static const char *oclw__thread_keep(char *block) {
    void *unheld = oclw__thread_swap(block);
    const char *kept = unheld == block ? NULL : block;
    free(unheld);
    return kept;
}

/* Processes, time, the environment, files and the loader. Paths and values are UTF-8. In each:
 *     oclw__now          counts nanoseconds, and never runs backwards
 *     oclw__yield        sleeps for a moment, between two polls
 *     oclw__env          copies a variable: NULL if it is unset or empty, or if it sets *failed
 *     oclw__file_open    is fopen, for a file that child programs do not inherit
 *     oclw__file_claim   empties a file and opens it for writing, unless another claim has it open;
 *                        *taken tells that from other failures, which are in errno
 *     oclw__loader_open  gives the loader, opened at run time or else the linked one */
typedef void (*oclw__function)(void);

#ifdef _WIN32

#define OCLW__LOADER "OpenCL.dll"
#define OCLW__INSTALL_ADVICE \
    "install the driver of your GPU from its maker, or Intel's CPU Runtime for OpenCL"

static void oclw__watch_fork(void) {}
static bool oclw__forked(void) { return false; }

static uint64_t oclw__now(void) {
    LARGE_INTEGER counter, frequency;
    QueryPerformanceCounter(&counter);
    QueryPerformanceFrequency(&frequency);
    uint64_t ticks = (uint64_t)counter.QuadPart, rate = (uint64_t)frequency.QuadPart;
    return ticks / rate * 1000000000u + ticks % rate * 1000000000u / rate;
}

static void oclw__yield(void) { Sleep(1); }

typedef struct {
    wchar_t text[4096];
} oclw__wide;

static bool oclw__widen(oclw__wide *wide, const char *utf8) {
    int room = (int)OCLW__COUNT(wide->text);
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, utf8, -1, wide->text, room)) return true;
    errno = GetLastError() == ERROR_INSUFFICIENT_BUFFER ? ENAMETOOLONG : EILSEQ;
    return false;
}

static char *oclw__narrow(const oclw_allocator *heap, const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *utf8 = OCLW__NEW(heap, char, (size_t)size + 1);
    if (utf8) WideCharToMultiByte(CP_UTF8, 0, wide, -1, utf8, size, NULL, NULL);
    return utf8;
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

static bool oclw__env_flag(const char *name, bool fallback) {
    char value[2] = "";
    DWORD size = GetEnvironmentVariableA(name, value, sizeof value);
    return size ? size > 1 || value[0] != '0' : fallback;
}

static FILE *oclw__file_share(const char *path, const char *mode, int sharing) {
    char private_mode[8];
    snprintf(private_mode, sizeof private_mode, "%sN", mode);
    oclw__wide wide_path, wide_mode;
    if (!oclw__widen(&wide_path, path) || !oclw__widen(&wide_mode, private_mode)) return NULL;
    return _wfsopen(wide_path.text, wide_mode.text, sharing);
}

static FILE *oclw__file_open(const char *path, const char *mode) {
    return oclw__file_share(path, mode, _SH_DENYNO);
}

static FILE *oclw__file_claim(const char *path, bool *taken) {
    _doserrno = 0;
    FILE *file = oclw__file_share(path, "wb", _SH_DENYWR);
    *taken = !file && _doserrno == ERROR_SHARING_VIOLATION;
    return file;
}

static void *oclw__loader_open(void) {
#ifdef OCLW_DYNAMIC
    /* Not from the current folder, where anyone may have left a file of that name. */
    return LoadLibraryExA(OCLW__LOADER, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
#else
    return GetModuleHandleA(OCLW__LOADER);
#endif
}

static oclw__function oclw__loader_find(void *loader, const char *name) {
    return loader ? (oclw__function)GetProcAddress((HMODULE)loader, name) : NULL;
}

#else

#ifdef __APPLE__
#define OCLW__LOADER "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#define OCLW__INSTALL_ADVICE "use a version of macOS that has the OpenCL framework"
#else
#define OCLW__LOADER "libOpenCL.so.1"
#define OCLW__INSTALL_ADVICE                                                                 \
    "install the OpenCL driver of your GPU, or PoCL for the CPU (on Debian and Ubuntu: apt " \
    "install pocl-opencl-icd; for GPUs nvidia-opencl-icd, intel-opencl-icd or mesa-opencl-icd)"
#endif

/* Written only in a new child, which has one thread. */
static bool oclw__in_child;

static void oclw__note_fork(void) { oclw__in_child = true; }
static void oclw__register_fork(void) { pthread_atfork(NULL, NULL, oclw__note_fork); }
static bool oclw__forked(void) { return oclw__in_child; }

static void oclw__watch_fork(void) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__register_fork);
}

static uint64_t oclw__now(void) {
    struct timespec now = OCLW__ZERO;
    clock_gettime(OCLW__MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static void oclw__yield(void) {
    struct timespec moment = OCLW__ZERO;
    moment.tv_nsec = 100000;
    nanosleep(&moment, NULL);
}

static char *oclw__env(const oclw_allocator *heap, const char *name, bool *failed) {
    const char *value = getenv(name);
    if (!value || !*value) return NULL;
    char *copy = oclw__copy_string(heap, value);
    if (!copy) *failed = true;
    return copy;
}

static bool oclw__env_flag(const char *name, bool fallback) {
    const char *value = getenv(name);
    return value && *value ? strcmp(value, "0") != 0 : fallback;
}

static FILE *oclw__file_open(const char *path, const char *mode) {
    char private_mode[8];
    snprintf(private_mode, sizeof private_mode, "%se", mode);
    return fopen(path, private_mode);
}

/* flock, unlike fcntl, also keeps apart two claims from one process. The file is emptied through a
 * second stream, and only once the lock is ours. */
static FILE *oclw__file_claim(const char *path, bool *taken) {
    FILE *file = oclw__file_open(path, "ab");
    *taken = file && flock(fileno(file), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
    FILE *emptied = file && !*taken ? oclw__file_open(path, "wb") : NULL;
    int error = errno;
    if (emptied || file) fclose(emptied ? emptied : file);
    errno = error;
    return emptied ? file : NULL;
}

static void *oclw__loader_open(void) {
#if defined(OCLW_DYNAMIC)
    void *loader = dlopen(OCLW__LOADER, RTLD_NOW | RTLD_LOCAL);
    return loader ? loader : dlopen("libOpenCL.so", RTLD_NOW | RTLD_LOCAL);
#elif defined(RTLD_DEFAULT)
    return RTLD_DEFAULT;
#else
    return NULL; /* the RTLD_DEFAULT that older glibc hides */
#endif
}

static oclw__function oclw__loader_find(void *loader, const char *name) {
    void *symbol = dlsym(loader, name);
    oclw__function function;
    memcpy(&function, &symbol, sizeof function); /* ISO C has no cast between the two. */
    return function;
}

#endif
