/* == Errors =======================================================================================
 *
 * A call returns a status, or a handle that is NULL on failure. Given a NULL handle, a call fails
 * and keeps the message of the failure that made it NULL, so calls chain without checks. Freeing
 * NULL is no new failure, and returns oclw_error_status(). The runtime keeps failures until they
 * are cleared, and oclw_wait, oclw_finish and oclw_close return the oldest.
 *
 * A failed command marks the bytes that it would have written, and reading them then fails with
 * OCLW_ERROR_STALE. Overwriting or discarding them lifts the mark. */

#define OCLW__STATUSES(X)                                                            \
    X(OCLW_OK, "success")                                                            \
    X(OCLW_ERROR_NULL_HANDLE, "a handle is NULL")                                    \
    X(OCLW_ERROR_INVALID, "a value makes no sense here")                             \
    X(OCLW_ERROR_RANGE, "a range lies outside its object, or cannot be launched")    \
    X(OCLW_ERROR_OVERLAP, "two ranges overlap that must not")                        \
    X(OCLW_ERROR_ARGUMENT, "the arguments do not fit the kernel's parameters")       \
    X(OCLW_ERROR_NOT_FOUND, "nothing has that name")                                 \
    X(OCLW_ERROR_NO_DRIVER, "no OpenCL driver is installed")                         \
    X(OCLW_ERROR_NO_DEVICE, "no device is usable, or none matches")                  \
    X(OCLW_ERROR_UNSUPPORTED, "the device or this build lacks the feature")          \
    X(OCLW_ERROR_LIMIT, "a size is past a limit of the device or of oclw")           \
    X(OCLW_ERROR_HOST_MEMORY, "the host is out of memory")                           \
    X(OCLW_ERROR_DEVICE_MEMORY, "the device is out of memory")                       \
    X(OCLW_ERROR_FILE, "a file cannot be read or written")                           \
    X(OCLW_ERROR_BUILD, "a program does not build or load")                          \
    X(OCLW_ERROR_STALE, "a command that should have written these bytes has failed") \
    X(OCLW_ERROR_CHECK, "OCLW_CHECK found a mistake")                                \
    X(OCLW_ERROR_DRIVER, "the driver reported a failure")                            \
    X(OCLW_ERROR_CANCELLED, "a progress callback cancelled the work")                \
    X(OCLW_ERROR_FORKED, "OpenCL does not survive fork")

#define OCLW__ENUMERATOR(name, text) name,
typedef enum { OCLW__STATUSES(OCLW__ENUMERATOR) } oclw_status;

/* This thread's last failure, with any build log whole: OCLW_OK and "" if there was none. The text
 * lasts until the thread's next failure. */
OCLW_API oclw_status oclw_error_status(void);
OCLW_API const char *oclw_error_message(void);
/* Forgets this thread's last failure. Unless rt is NULL, the runtime also forgets the failures that
 * this thread has been told of, by its own calls or by a wait. Marks from this thread's calls that
 * failed before they ran are lifted; those from work that failed on the device stay. It never
 * blocks. */
OCLW_API void oclw_clear_error(oclw_runtime *rt);

OCLW_API const char *oclw_status_name(oclw_status status); /* "OCLW_ERROR_BUILD" */
OCLW_API const char *oclw_status_text(oclw_status status); /* "a program does not build or load" */
OCLW_API const char *oclw_cl_error_name(cl_int error);     /* "CL_INVALID_VALUE"; never NULL */
