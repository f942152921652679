/* -- Behind the owners of C++. Nothing here is for calling ------------------------------------- */

typedef enum {
    OCLW__RUNTIME_HANDLE,
    OCLW__PROGRAM_HANDLE,
    OCLW__QUEUE_HANDLE,
    OCLW__EVENT_HANDLE,
    OCLW__MEMORY_HANDLE
} oclw__handle_kind;

typedef struct oclw__owner {
    void *handle;
    oclw_runtime *rt;
    struct oclw__owner *next, **back;
} oclw__owner;

/* Sets the handle, which may be NULL, until its runtime is closed. */
OCLW_API void oclw__own(oclw__owner *owner, oclw__handle_kind kind, void *handle);
