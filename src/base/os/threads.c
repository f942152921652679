/* -- Atomics, locks and threads ---------------------------------------------------------------- */

/* Atomics are real even under OCLW_NO_THREADS, as drivers call back on threads of their own.
 * oclw__atomic_add returns the new value. */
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
static void oclw__atomic_set(oclw__atomic *atomic, long value) {
    __atomic_store_n(&atomic->value, value, __ATOMIC_RELEASE);
}
#elif defined(_WIN32)
static long oclw__atomic_add(oclw__atomic *atomic, long delta) {
    return InterlockedExchangeAdd(&atomic->value, delta) + delta;
}
static long oclw__atomic_get(oclw__atomic *atomic) { return ReadAcquire(&atomic->value); }
static void oclw__atomic_set(oclw__atomic *atomic, long value) {
    InterlockedExchange(&atomic->value, value);
}
#elif defined(OCLW_NO_THREADS)
static long oclw__atomic_add(oclw__atomic *atomic, long delta) { return atomic->value += delta; }
static long oclw__atomic_get(oclw__atomic *atomic) { return atomic->value; }
static void oclw__atomic_set(oclw__atomic *atomic, long value) { atomic->value = value; }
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
