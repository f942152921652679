/* == Arguments ====================================================================================
 *
 * Each is checked against its parameter. A number converts to the parameter's type: to a floating
 * type by rounding, to an integer type only if the value is kept. A vector must match exactly. A
 * buffer is read if the parameter is const or constant, and otherwise read and written; so it is if
 * the source stores through a cast that drops const. A wrapped array of float or double must be
 * passed for a pointer to that type, to bytes or to structs.
 *
 *     OCLW_ARG(v)      an oclw_arg from a buffer, image, sampler, number, cl_ vector or oclw_arg
 *     OCLW_ARGS(...)   an oclw_args from up to 64 of those, each evaluated once
 *
 * Put a compound literal in parentheses. C++ also takes an owner or smart pointer, nullptr, an enum
 * class, a std::complex and a plain struct; there, a list lasts only for the call that it is in. An
 * oclw_arg owns nothing: what it names, a struct, and the memory given to oclw_bytes or oclw_raw
 * must last until the call that takes it returns. */

/* Its fields are private. */
typedef struct {
    unsigned char kind, access, type, lanes;
    bool split;
    void *object;
    size_t size, halo;
    union {
        const void *pointer;
        uint64_t bits;
        unsigned char bytes[128];
    } value;
} oclw_arg;

typedef struct {
    const oclw_arg *items;
    size_t count;
} oclw_args;

OCLW_API oclw_arg oclw_in(oclw_buffer *buffer);               /* the kernel only reads it */
OCLW_API oclw_arg oclw_out(oclw_buffer *buffer);              /* every old byte becomes undefined */
OCLW_API oclw_arg oclw_local(size_t size);                    /* bytes of local memory */
OCLW_API oclw_arg oclw_bytes(const void *value, size_t size); /* a struct, or any value as it is */
OCLW_API oclw_arg oclw_null(void);                            /* a null pointer */

/* Goes to clSetKernelArg for any parameter: a pipe, a device queue or a cl_mem of your own. oclw
 * does not keep that object alive, move its bytes, or order the commands that use it. */
OCLW_API oclw_arg oclw_raw(const void *value, size_t size);

/* What OCLW_ARG calls; for C99, and for bindings to other languages. */
OCLW_API oclw_arg oclw_arg_buffer(oclw_buffer *buffer);
OCLW_API oclw_arg oclw_arg_image(oclw_image *image);
OCLW_API oclw_arg oclw_arg_sampler(oclw_sampler *sampler);
OCLW_API oclw_arg oclw_arg_number(oclw_type type, unsigned lanes, const void *value);

/* Sets an argument by name, for every later launch that passes none. Values are copied, and oclw_in
 * and oclw_out hold for each launch. A buffer stays yours, and a launch fails if you have freed it.
 * If the call fails, the name is left unset. */
OCLW_API oclw_status oclw_kernel_set(oclw_kernel *kernel, const char *name, oclw_arg arg);
/* Allocates a buffer and sets it. The kernel owns it, until this is called for the name again. */
OCLW_API oclw_buffer *oclw_kernel_alloc(oclw_kernel *kernel, const char *name, size_t size);
/* The buffer set for that name: oclw_buffer_read(oclw_kernel_buffer(k, "y"), 0, size, y). */
OCLW_API oclw_buffer *oclw_kernel_buffer(oclw_kernel *kernel, const char *name);

/* A parameter written as `global AUTOMATIC(float *, depth)` or `AUTOMATIC(int, frame)` takes what
 * was last bound to its name, in every kernel of the runtime; launches pass only the others. oclw
 * defines the macro unless the source does. Otherwise it is as oclw_kernel_set. */
OCLW_API oclw_status oclw_bind(oclw_runtime *rt, const char *name, oclw_arg arg);
