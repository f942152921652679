/* -- The system: all that differs between Linux, macOS and Windows ----------------------------- */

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
static bool oclw__try_lock(oclw__mutex *mutex) { return mutex != NULL; }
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
static bool oclw__try_lock(oclw__mutex *mutex) { return TryAcquireSRWLockExclusive(mutex) != 0; }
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
static bool oclw__try_lock(oclw__mutex *mutex) { return !pthread_mutex_trylock(mutex); }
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
 *     oclw__env_flag     reads a switch; one that is unset or empty gives the fallback
 *     oclw__file_claim   empties a file and opens it for writing, unless another claim has it open;
 *                        *taken tells that from other failures, which are in errno
 *     oclw__loader_open  gives the loader, opened at run time or else the linked one */
typedef void (*oclw__function)(void);

static int oclw__fold_case(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

static bool oclw__means_on(const char *value) {
    static const char *const off[] = {"0", "off", "false", "no"};
    for (size_t i = 0; i < OCLW__COUNT(off); i++)
        for (size_t at = 0; oclw__fold_case(value[at]) == off[i][at]; at++)
            if (!value[at]) return false;
    return true;
}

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
    char value[8] = "";
    DWORD size = GetEnvironmentVariableA(name, value, sizeof value);
    return size ? size >= sizeof value || oclw__means_on(value) : fallback;
}

static FILE *oclw__file_claim(const char *path, bool *taken) {
    oclw__wide wide;
    _doserrno = 0;
    FILE *file = oclw__widen(&wide, path) ? _wfsopen(wide.text, L"wbN", _SH_DENYWR) : NULL;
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
    return value && *value ? oclw__means_on(value) : fallback;
}

/* flock, unlike fcntl, also keeps apart two claims from one process. The file is emptied through a
 * second stream, and only once the lock is ours. */
static FILE *oclw__file_claim(const char *path, bool *taken) {
    FILE *file = fopen(path, "abe");
    *taken = file && flock(fileno(file), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
    FILE *emptied = file && !*taken ? fopen(path, "wbe") : NULL;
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

/* Whole files and folders. A function that returns an int returns 0 or an errno value. In each:
 *     OCLW__USER_CACHES     pairs of a variable and a folder below its value, best first
 *     oclw__handle_open     opens for reading, without waiting for a pipe's other end
 *     oclw__handle_create   fails if the path exists; only the user can open a `secret` file
 *     oclw__handle_read     like oclw__handle_write, may move fewer bytes than asked
 *     oclw__path_remove     removes a file, a link or an empty folder
 *     oclw__path_replace    renames, in one step even if the target exists
 *     oclw__folder_create   makes one folder, which only the user can enter
 *     oclw__folder_current  is NULL only if memory ran out, and "" if the folder has no name
 *     oclw__folder_list     visits each name in a folder */
typedef struct {
    uint64_t size, volume, number; /* the last two tell it from every other file */
    int64_t modified;              /* nanoseconds since 1970 */
    bool regular, folder;
    bool trusted; /* it is the user's, and nobody else can write to it */
} oclw__path_info;

typedef void oclw__visitor(void *user, const char *name);

#define OCLW__MAX_TRANSFER ((size_t)1 << 30)

#ifdef _WIN32

#define OCLW__SEPARATORS "/\\"
#define OCLW__TEMP_VARIABLE "TEMP"
#define OCLW__TEMP_FOLDER "C:/Windows/Temp"
#define OCLW__USER_CACHES "LOCALAPPDATA", "oclw"
typedef HANDLE oclw__handle;

static int oclw__errno_unless(bool done) {
    switch (done ? ERROR_SUCCESS : GetLastError()) {
    case ERROR_SUCCESS: return done ? 0 : EIO;
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME: return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_ACCESS_DENIED: return EACCES;
    case ERROR_SHARING_VIOLATION: return EBUSY;
    case ERROR_DISK_FULL: return ENOSPC;
    default: return EIO;
    }
}

static bool oclw__path_absolute(const char *path) {
    return path[0] == '/' || path[0] == '\\' || (path[0] && path[1] == ':');
}

static int oclw__handle_get(const char *path, DWORD access, DWORD how, oclw__handle *handle) {
    oclw__wide wide;
    if (!oclw__widen(&wide, path)) return errno;
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    *handle = CreateFileW(wide.text, access, sharing, NULL, how, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return oclw__errno_unless(*handle != INVALID_HANDLE_VALUE);
}

static int oclw__handle_open(const char *path, oclw__handle *handle) {
    return oclw__handle_get(path, GENERIC_READ, OPEN_EXISTING, handle);
}

/* Access is inherited from the folder, and the user's own folders are private. */
static int oclw__handle_create(const char *path, bool secret, oclw__handle *handle) {
    (void)secret;
    return oclw__handle_get(path, GENERIC_WRITE, CREATE_NEW, handle);
}

static int oclw__handle_close(oclw__handle handle) {
    return oclw__errno_unless(CloseHandle(handle) != 0);
}

static int oclw__handle_read(oclw__handle handle, char *to, size_t size, size_t *moved) {
    DWORD count = 0;
    BOOL done = ReadFile(handle, to, (DWORD)OCLW__MIN(size, OCLW__MAX_TRANSFER), &count, NULL);
    *moved = count;
    return oclw__errno_unless(done != 0);
}

static int oclw__handle_write(oclw__handle handle, const char *from, size_t size, size_t *moved) {
    DWORD count = 0;
    BOOL done = WriteFile(handle, from, (DWORD)OCLW__MIN(size, OCLW__MAX_TRANSFER), &count, NULL);
    *moved = count;
    return oclw__errno_unless(done != 0);
}

static int oclw__handle_query(oclw__handle handle, oclw__path_info *info) {
    BY_HANDLE_FILE_INFORMATION about;
    if (!GetFileInformationByHandle(handle, &about)) return oclw__errno_unless(false);
    FILETIME written = about.ftLastWriteTime; /* in units of 100 ns since 1601 */
    uint64_t ticks = (uint64_t)written.dwHighDateTime << 32 | written.dwLowDateTime;
    info->size = (uint64_t)about.nFileSizeHigh << 32 | about.nFileSizeLow;
    info->volume = about.dwVolumeSerialNumber;
    info->number = (uint64_t)about.nFileIndexHigh << 32 | about.nFileIndexLow;
    info->modified = (int64_t)((ticks - 116444736000000000u) * 100);
    info->folder = (about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    info->regular = !info->folder;
    info->trusted = true;
    return 0;
}

static int oclw__path_query(const char *path, oclw__path_info *info) {
    oclw__handle handle = NULL;
    int error = oclw__handle_get(path, 0, OPEN_EXISTING, &handle);
    if (error) return error;
    error = oclw__handle_query(handle, info);
    CloseHandle(handle);
    return error;
}

static void oclw__path_remove(const char *path) {
    oclw__wide wide;
    if (oclw__widen(&wide, path) && !DeleteFileW(wide.text)) RemoveDirectoryW(wide.text);
}

static int oclw__path_replace(const char *from, const char *to) {
    oclw__wide wide_from, wide_to;
    if (!oclw__widen(&wide_from, from) || !oclw__widen(&wide_to, to)) return errno;
    BOOL done = MoveFileExW(wide_from.text, wide_to.text, MOVEFILE_REPLACE_EXISTING);
    return oclw__errno_unless(done != 0);
}

static int oclw__folder_create(const char *path) {
    oclw__wide wide;
    if (!oclw__widen(&wide, path)) return errno;
    return oclw__errno_unless(CreateDirectoryW(wide.text, NULL) != 0);
}

/* Links take a privilege here, and the drivers all understand quotes. */
static int oclw__folder_link(const char *folder, const char *link) {
    (void)folder, (void)link;
    return EPERM;
}

static char *oclw__folder_current(const oclw_allocator *heap) {
    oclw__wide wide;
    DWORD size = GetCurrentDirectoryW((DWORD)OCLW__COUNT(wide.text), wide.text);
    return oclw__narrow(heap, size && size < OCLW__COUNT(wide.text) ? wide.text : L"");
}

static uint64_t oclw__process_id(void) { return GetCurrentProcessId(); }

#ifndef OCLW_NO_CACHE
static void oclw__path_touch(const char *path) {
    oclw__handle handle = NULL;
    if (oclw__handle_get(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING, &handle)) return;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(handle, NULL, NULL, &now);
    CloseHandle(handle);
}

static void oclw__folder_list(const char *path, oclw__visitor *visit, void *user) {
    oclw__wide wide;
    size_t size = oclw__widen(&wide, path) ? wcslen(wide.text) : SIZE_MAX;
    if (size > OCLW__COUNT(wide.text) - 3) return;
    memcpy(wide.text + size, L"\\*", sizeof L"\\*");
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(wide.text, &found);
    if (search == INVALID_HANDLE_VALUE) return;
    do {
        char name[MAX_PATH * 3];
        if (WideCharToMultiByte(CP_UTF8, 0, found.cFileName, -1, name, sizeof name, NULL, NULL))
            visit(user, name);
    } while (FindNextFileW(search, &found));
    FindClose(search);
}
#endif

#else

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

/* Strict C hides these too. */
#if defined(O_CLOEXEC)
#define OCLW__CLOEXEC O_CLOEXEC
#elif defined(__O_CLOEXEC)
#define OCLW__CLOEXEC __O_CLOEXEC
#else
#define OCLW__CLOEXEC 0
#endif
#if !defined(__cplusplus) && !(defined(_POSIX_C_SOURCE) && _POSIX_C_SOURCE >= 200112L)
int symlink(const char *, const char *);
#endif
#if defined(__APPLE__) && defined(st_mtime)
#define OCLW__NANOSECONDS(about) (about)->st_mtimespec.tv_nsec
#elif defined(st_mtime)
#define OCLW__NANOSECONDS(about) (about)->st_mtim.tv_nsec
#elif defined(__GLIBC__) && !(defined(__USE_TIME_BITS64) && __TIMESIZE == 32)
#define OCLW__NANOSECONDS(about) (about)->st_mtimensec
#else
#define OCLW__NANOSECONDS(about) 0
#endif

#define OCLW__SEPARATORS "/"
#define OCLW__TEMP_VARIABLE "TMPDIR"
#define OCLW__TEMP_FOLDER "/tmp"
#ifdef __APPLE__
#define OCLW__USER_CACHES "HOME", "Library/Caches/oclw"
#else
#define OCLW__USER_CACHES "XDG_CACHE_HOME", "oclw", "HOME", ".cache/oclw"
#endif
typedef int oclw__handle;

static int oclw__errno_unless(bool done) {
    int error = errno;
    return done ? 0 : error ? error : EIO;
}

static bool oclw__path_absolute(const char *path) { return path[0] == '/'; }

static int oclw__handle_open(const char *path, oclw__handle *handle) {
    *handle = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | OCLW__CLOEXEC);
    return oclw__errno_unless(*handle >= 0);
}

static int oclw__handle_create(const char *path, bool secret, oclw__handle *handle) {
    *handle = open(path, O_WRONLY | O_CREAT | O_EXCL | OCLW__CLOEXEC, secret ? 0600 : 0666);
    return oclw__errno_unless(*handle >= 0);
}

static int oclw__handle_close(oclw__handle handle) { return oclw__errno_unless(!close(handle)); }

static int oclw__handle_read(oclw__handle handle, char *to, size_t size, size_t *moved) {
    ssize_t count = read(handle, to, OCLW__MIN(size, OCLW__MAX_TRANSFER));
    *moved = count > 0 ? (size_t)count : 0;
    return oclw__errno_unless(count >= 0);
}

static int oclw__handle_write(oclw__handle handle, const char *from, size_t size, size_t *moved) {
    ssize_t count = write(handle, from, OCLW__MIN(size, OCLW__MAX_TRANSFER));
    *moved = count > 0 ? (size_t)count : 0;
    return oclw__errno_unless(count >= 0);
}

static int oclw__stat_result(int failed, const struct stat *about, oclw__path_info *info) {
    if (failed) return oclw__errno_unless(false);
    info->size = (uint64_t)about->st_size;
    info->volume = (uint64_t)about->st_dev;
    info->number = (uint64_t)about->st_ino;
    info->modified =
        (int64_t)((uint64_t)about->st_mtime * 1000000000u + (uint64_t)OCLW__NANOSECONDS(about));
    info->regular = S_ISREG(about->st_mode);
    info->folder = S_ISDIR(about->st_mode);
    info->trusted = about->st_uid == geteuid() && !(about->st_mode & (S_IWGRP | S_IWOTH));
    return 0;
}

static int oclw__handle_query(oclw__handle handle, oclw__path_info *info) {
    struct stat about;
    return oclw__stat_result(fstat(handle, &about), &about, info);
}

static int oclw__path_query(const char *path, oclw__path_info *info) {
    struct stat about;
    return oclw__stat_result(stat(path, &about), &about, info);
}

static void oclw__path_remove(const char *path) { remove(path); }

static int oclw__path_replace(const char *from, const char *to) {
    return oclw__errno_unless(!rename(from, to));
}

static int oclw__folder_create(const char *path) { return oclw__errno_unless(!mkdir(path, 0700)); }

static int oclw__folder_link(const char *folder, const char *link) {
    return oclw__errno_unless(!symlink(folder, link));
}

static char *oclw__folder_current(const oclw_allocator *heap) {
    char path[4096];
    return oclw__copy_string(heap, getcwd(path, sizeof path) ? path : "");
}

static uint64_t oclw__process_id(void) { return (uint64_t)getpid(); }

#ifndef OCLW_NO_CACHE
static void oclw__path_touch(const char *path) { utime(path, NULL); }

static void oclw__folder_list(const char *path, oclw__visitor *visit, void *user) {
    DIR *folder = opendir(path);
    if (!folder) return;
    for (struct dirent *entry; (entry = readdir(folder)) != NULL;) visit(user, entry->d_name);
    closedir(folder);
}
#endif

#endif
