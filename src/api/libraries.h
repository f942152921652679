/* == For libraries ================================================================================
 *
 * With these, oclw_buffer_query and oclw_buffer_mark, a function of yours that is handed buffers
 * can behave as one of oclw's. The algorithms use nothing that is not public. */

/* Fails as a call of oclw's does, with a message as by printf, and returns the thread's status. If
 * rt is NULL, or the status is OCLW_ERROR_NULL_HANDLE, the failure that made the handle NULL is
 * kept instead, if there was one. OCLW_OK does nothing. */
#if defined(__GNUC__) && !defined(_WIN32)
__attribute__((format(printf, 3, 4)))
#endif
OCLW_API oclw_status
oclw_error_raise(oclw_runtime *rt, oclw_status status, const char *format, ...);

typedef struct {
    oclw_allocator allocator; /* zeros for malloc */
    bool check;               /* by the desc, or by OCLW_CHECK */
} oclw_runtime_info;

OCLW_API oclw_runtime_info oclw_runtime_query(oclw_runtime *rt); /* zeros for NULL */

/* A memo is a copy of some bytes that lasts until oclw_close: say, a struct of your kernels. Its
 * key is any bytes, which should start with your library's name. Finding none gives NULL, and is no
 * failure. Adding returns the memo, which is the earlier one if the key has one already. */
OCLW_API const void *oclw_memo_find(oclw_runtime *rt, const void *key, size_t key_size);
OCLW_API const void *oclw_memo_add(oclw_runtime *rt, const void *key, size_t key_size,
                                   const void *value, size_t size);

/* As oclw_in, with the type of the elements, for a function that writes its kernel to suit. */
OCLW_API oclw_arg oclw_array(oclw_buffer *buffer, oclw_type type);

typedef struct {
    oclw_param_kind kind; /* that it suits; OCLW_PARAM_UNKNOWN if it is zeroed or invalid */
    oclw_buffer *buffer;
    oclw_type type;    /* of a number, a vector or an oclw_array, */
    unsigned lanes;    /* for which this is 1 or more; else 0 */
    const void *value; /* of a number or a vector; it points into the argument */
} oclw_arg_info;

OCLW_API oclw_arg_info oclw_arg_query(const oclw_arg *arg);
