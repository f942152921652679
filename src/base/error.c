/* -- Errors: statuses, messages, each thread's last failure, and the log ----------------------- */

#define OCLW__STATUS_ROW(name, text) {#name, text},
static const char *const oclw__statuses[][2] = {OCLW__STATUSES(OCLW__STATUS_ROW)};

OCLW_API const char *oclw_status_name(oclw_status status) {
    return (size_t)status < OCLW__COUNT(oclw__statuses) ? oclw__statuses[status][0] : "unknown";
}

OCLW_API const char *oclw_status_text(oclw_status status) {
    return (size_t)status < OCLW__COUNT(oclw__statuses) ? oclw__statuses[status][1] : "unknown";
}

/* A thread's message outlives the runtime, and with it the user's allocator. */
static const oclw_allocator oclw__malloc = {NULL, NULL, NULL};

static OCLW__THREAD_LOCAL struct {
    oclw_status status;
    const char *message; /* NULL if there was no memory for it */
    unsigned quiet;      /* see oclw__quiet_begin */
} oclw__last;

#include "accounts.c"

OCLW_API oclw_status oclw_error_status(void) { return oclw__last.status; }

OCLW_API const char *oclw_error_message(void) {
    if (oclw__last.message) return oclw__last.message;
    return oclw__last.status ? oclw_status_text(oclw__last.status) : "";
}

/* The status of the failure that a call has just reported with NULL. */
OCLW__COLD static oclw_status oclw__failure(void) {
    return oclw__last.status ? oclw__last.status : OCLW_ERROR_NULL_HANDLE;
}

/* Takes over a message from malloc. */
static oclw_status oclw__remember(oclw_status status, char *message) {
    oclw__last.message = oclw__thread_keep(message);
    oclw__last.status = status;
    return status;
}

/* Between these two, failures reach only this thread's message: the caller has another way, or
 * reports them itself later. */
static void oclw__quiet_begin(void) { oclw__last.quiet++; }
static void oclw__quiet_end(void) { oclw__last.quiet--; }

/* For optional work. Between these two, failures are quiet. Afterwards the thread's last failure is
 * the earlier one again, with the very text that the user may still hold. */
typedef struct {
    oclw_status status;
    char *message;
} oclw__attempt;

static oclw__attempt oclw__attempt_begin(void) {
    oclw__attempt before = {oclw__last.status, (char *)oclw__thread_swap(NULL)};
    oclw__quiet_begin();
    return before;
}

static void oclw__attempt_end(oclw__attempt before) {
    oclw__quiet_end();
    oclw__last.message = oclw__thread_keep(before.message);
    oclw__last.status = before.status;
}

static void oclw__log(const oclw_logger *logger, oclw_log_level level, const char *message) {
    if (logger && logger->write)
        logger->write(level, message, logger->user);
    else
        fprintf(stderr, "oclw %s: %s\n", level == OCLW_LOG_ERROR ? "error" : "warning", message);
}

OCLW__PRINTF(2, 3)
OCLW__COLD static void oclw__warn(oclw_runtime *rt, const char *format, ...) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&text, format, args);
    va_end(args);
    if (!text.failed) oclw__log(&rt->logger, OCLW_LOG_WARNING, text.data);
    oclw__text_free(&text);
}

/* Says how many failures the default log has left out. */
static void oclw__log_followers(size_t count) {
    if (count)
        fprintf(stderr, "oclw error: %zu more %s failed as a result, or in the same way\n", count,
                count == 1 ? "call" : "calls");
}

/* Fails with a message that was built on oclw__malloc, and takes it over. rt may be NULL. The
 * runtime's lock must not be held. */
OCLW__COLD static oclw_status oclw__fail_text(oclw_runtime *rt, oclw_status status,
                                              oclw__text *text) {
    oclw__remember(status, text->data);
    if (oclw__last.quiet) return status;
    size_t followers = 0;
    bool is_news = !rt || oclw__account_charge(rt, status, oclw_error_message(), &followers);
    oclw__log_followers(followers);
    if (is_news) oclw__log(rt ? &rt->logger : NULL, OCLW_LOG_ERROR, oclw_error_message());
    return status;
}

OCLW__PRINTF(2, 3)
OCLW__COLD static void oclw__complain(oclw_runtime *rt, const char *format, ...) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&text, format, args);
    va_end(args);
    oclw__fail_text(rt, oclw__last.status, &text);
}

/* Messages read "cannot <do what, to which object, on which device>: <why>; <what to do>". The
 * value is the status; as a macro, it shows that to compilers and analyzers too. */
#define OCLW__FAIL(rt, failure, ...) \
    (oclw__last.status = (failure), oclw__complain(rt, __VA_ARGS__), (failure))

static oclw_status oclw__fail_memory(oclw_runtime *rt, const char *what) {
    return OCLW__FAIL(rt, OCLW_ERROR_HOST_MEMORY, "cannot allocate %s: the host is out of memory",
                      what);
}

/* In place of an OpenCL error, which is negative: a failure that has been reported already. */
#define OCLW__REPORTED 1

static const char *oclw__cl_advice(cl_int error) {
    switch (error) {
    case CL_OUT_OF_HOST_MEMORY: return "free some host memory";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "free some buffers, or use oclw_launch_parts";
    case CL_INVALID_WORK_GROUP_SIZE: return "try a smaller local size";
    case CL_DEVICE_NOT_AVAILABLE: return "choose another with OCLW_DEVICE";
    case CL_OUT_OF_RESOURCES:
    case CL_INVALID_COMMAND_QUEUE:
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case -9999:
        return "a kernel may have gone out of bounds, which Oclgrind can find; the device may "
               "need a new runtime";
    default: return "try another device or a newer driver";
    }
}

/* Reports an OpenCL error. The format says what was tried: "create a queue". */
OCLW__PRINTF(3, 4)
OCLW__COLD static void oclw__complain_cl(oclw_device *device, cl_int error, const char *format,
                                         ...) {
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot ");
    va_list args;
    va_start(args, format);
    oclw__text_vprint(&text, format, args);
    va_end(args);
    oclw__text_print(&text, " on %s: %s (%d); %s", device->info->name, oclw_cl_error_name(error),
                     (int)error, oclw__cl_advice(error));
    oclw__fail_text(device->rt, oclw__last.status, &text);
}

static oclw_status oclw__cl_status(cl_int error) {
    if (error == CL_OUT_OF_HOST_MEMORY) return OCLW_ERROR_HOST_MEMORY;
    return error == CL_MEM_OBJECT_ALLOCATION_FAILURE ? OCLW_ERROR_DEVICE_MEMORY : OCLW_ERROR_DRIVER;
}

#define OCLW__FAIL_CL(device, error, ...)                                                       \
    (oclw__last.status = oclw__cl_status(error), oclw__complain_cl(device, error, __VA_ARGS__), \
     oclw__cl_status(error))

/* Fails for a NULL handle, and keeps the failure that made it NULL. */
OCLW__COLD static oclw_status oclw__fail_null(const char *call) {
    (void)oclw_error_raise(NULL, OCLW_ERROR_NULL_HANDLE, "%s was given a NULL handle", call);
    return oclw__failure();
}

/* The same for a handle among others, which show the runtime. */
static oclw_status oclw__fail_null_in(oclw_runtime *rt, const char *call, const char *role) {
    (void)oclw_error_raise(rt, OCLW_ERROR_NULL_HANDLE, "%s was given a NULL handle for \"%s\"",
                           call, role);
    return oclw__failure();
}

/* A list in a desc comes with its count: one without the other is a slip, and not an empty list.
 * The names are the fields': "oclw_launch_desc.wait", "wait_count". */
static oclw_status oclw__check_list(oclw_runtime *rt, const void *list, size_t count,
                                    const char *list_name, const char *count_name) {
    if (!list == !count) return OCLW_OK;
    return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot use %s: it is %s, but %s is %zu; %s",
                      list_name, list ? "set" : "NULL", count_name, count,
                      list ? "give its length, or NULL for an empty list" : "set both or neither");
}

/* The first step of every public call. */
static oclw_status oclw__enter(const void *handle, const char *call) {
    if (!handle) return oclw__fail_null(call);
    if (!oclw__orphaned()) return OCLW_OK;
    return OCLW__FAIL(NULL, OCLW_ERROR_FORKED, "cannot call %s " OCLW__ORPHAN_ADVICE, call);
}

#define OCLW__ENTER(handle) oclw__enter(handle, __func__)

OCLW__PRINTF(3, 4)
OCLW_API oclw_status oclw_error_raise(oclw_runtime *rt, oclw_status status, const char *format,
                                      ...) {
    if (!status) return OCLW_OK;
    if (rt) OCLW__TRY(OCLW__ENTER(rt));
    /* If the runtime keeps no failure of this thread's, then none made a handle of its NULL. */
    bool follows = !rt || (status == OCLW_ERROR_NULL_HANDLE && oclw__has_failed(rt));
    if (follows && oclw__last.status) return oclw__last.status;
    oclw__text text = oclw__text_new(&oclw__malloc);
    va_list args;
    va_start(args, format);
    if (format) oclw__text_vprint(&text, format, args);
    va_end(args);
    /* With no runtime, nothing says where the log goes. */
    return rt ? oclw__fail_text(rt, status, &text) : oclw__remember(status, text.data);
}

/* What a wait returns: the oldest failure that has not been cleared, of whichever thread. It
 * becomes this thread's last failure, and this thread's to clear. */
static oclw_status oclw__first_failure(oclw_runtime *rt) {
    size_t followers = 0;
    oclw__lock(&rt->lock);
    oclw__account *oldest = oclw__account_oldest(rt);
    oclw_status status = oldest ? oldest->status : OCLW_OK;
    if (oldest) {
        const char *message = oldest->message;
        oclw__remember(status, message ? oclw__copy_string(&oclw__malloc, message) : NULL);
        oclw__account_open(rt)->heard = oldest->latest;
        OCLW__EACH (oclw__account, account, rt->accounts)
            followers += account->followers, account->followers = 0;
    }
    oclw__unlock(&rt->lock);
    oclw__log_followers(followers);
    return status;
}

/* OCLW_CHECK keeps this many freed handles out of reuse, to tell them from live ones. */
#define OCLW__QUARANTINED 65536

/* Frees a handle, which is one allocation that starts with a link. Under OCLW_CHECK, it keeps this
 * one and frees the oldest. */
static void oclw__handle_free(oclw_runtime *rt, oclw__link *handle) {
    if (!rt->check) {
        oclw__free(&rt->heap, handle);
        return;
    }
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->freed, handle);
    oclw__link *oldest = rt->freed_count < OCLW__QUARANTINED ? NULL : rt->freed.last;
    if (oldest) oclw__list_remove(&rt->freed, oldest);
    rt->freed_count += !oldest;
    oclw__unlock(&rt->lock);
    oclw__free(&rt->heap, oldest);
}

/* Frees what the runtime keeps for reporting mistakes. No other thread is left. */
static void oclw__failures_free(oclw_runtime *rt) {
    while (rt->accounts.first) oclw__account_close(rt, (oclw__account *)rt->accounts.first);
    for (oclw__link *link = rt->freed.first, *next; link; link = next) {
        next = link->next;
        oclw__free(&rt->heap, link);
    }
}

OCLW_API void oclw_clear_error(oclw_runtime *rt) {
    oclw__remember(OCLW_OK, NULL);
    /* After a failed open there is only the thread's own failure. */
    if (rt && !OCLW__ENTER(rt)) oclw__log_followers(oclw__account_clear(rt));
}
