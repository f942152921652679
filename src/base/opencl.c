/* -- The OpenCL entry points: one table, from the linked loader or one opened at run time ------ */

typedef void(CL_CALLBACK *oclw__cl_context_callback)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *oclw__cl_build_callback)(cl_program, void *);
typedef void(CL_CALLBACK *oclw__cl_event_callback)(cl_event, cl_int, void *);

/* Runs of parameters that many calls share. */
#define OCLW__CL_QUERY cl_uint, size_t, void *, size_t *
#define OCLW__CL_COMMAND(...) cl_command_queue, __VA_ARGS__, cl_uint, const cl_event *, cl_event *
#define OCLW__CL_RECT const size_t *, const size_t *, const size_t *, size_t, size_t, size_t, size_t

/* OpenCL 1.2. A linked build checks these signatures against the headers. */
#define OCLW__CL_REQUIRED(X)                                                                       \
    X(cl_int, GetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *))                              \
    X(cl_int, GetPlatformInfo, (cl_platform_id, OCLW__CL_QUERY))                                   \
    X(cl_int, GetDeviceIDs, (cl_platform_id, cl_device_type, cl_uint, cl_device_id *, cl_uint *))  \
    X(cl_int, GetDeviceInfo, (cl_device_id, OCLW__CL_QUERY))                                       \
    X(cl_context, CreateContext,                                                                   \
      (const cl_context_properties *, cl_uint, const cl_device_id *, oclw__cl_context_callback,    \
       void *, cl_int *))                                                                          \
    X(cl_int, RetainContext, (cl_context))                                                         \
    X(cl_int, ReleaseContext, (cl_context))                                                        \
    X(cl_int, GetContextInfo, (cl_context, OCLW__CL_QUERY))                                        \
    X(cl_command_queue, CreateCommandQueue,                                                        \
      (cl_context, cl_device_id, cl_command_queue_properties, cl_int *))                           \
    X(cl_int, RetainCommandQueue, (cl_command_queue))                                              \
    X(cl_int, ReleaseCommandQueue, (cl_command_queue))                                             \
    X(cl_int, GetCommandQueueInfo, (cl_command_queue, OCLW__CL_QUERY))                             \
    X(cl_mem, CreateBuffer, (cl_context, cl_mem_flags, size_t, void *, cl_int *))                  \
    X(cl_mem, CreateSubBuffer,                                                                     \
      (cl_mem, cl_mem_flags, cl_buffer_create_type, const void *, cl_int *))                       \
    X(cl_mem, CreateImage,                                                                         \
      (cl_context, cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *,           \
       cl_int *))                                                                                  \
    X(cl_int, RetainMemObject, (cl_mem))                                                           \
    X(cl_int, ReleaseMemObject, (cl_mem))                                                          \
    X(cl_int, GetMemObjectInfo, (cl_mem, OCLW__CL_QUERY))                                          \
    X(cl_int, GetImageInfo, (cl_mem, OCLW__CL_QUERY))                                              \
    X(cl_int, GetSupportedImageFormats,                                                            \
      (cl_context, cl_mem_flags, cl_mem_object_type, cl_uint, cl_image_format *, cl_uint *))       \
    X(cl_sampler, CreateSampler,                                                                   \
      (cl_context, cl_bool, cl_addressing_mode, cl_filter_mode, cl_int *))                         \
    X(cl_int, ReleaseSampler, (cl_sampler))                                                        \
    X(cl_program, CreateProgramWithSource,                                                         \
      (cl_context, cl_uint, const char **, const size_t *, cl_int *))                              \
    X(cl_program, CreateProgramWithBinary,                                                         \
      (cl_context, cl_uint, const cl_device_id *, const size_t *, const unsigned char **,          \
       cl_int *, cl_int *))                                                                        \
    X(cl_int, BuildProgram,                                                                        \
      (cl_program, cl_uint, const cl_device_id *, const char *, oclw__cl_build_callback, void *))  \
    X(cl_int, GetProgramInfo, (cl_program, OCLW__CL_QUERY))                                        \
    X(cl_int, GetProgramBuildInfo, (cl_program, cl_device_id, OCLW__CL_QUERY))                     \
    X(cl_int, RetainProgram, (cl_program))                                                         \
    X(cl_int, ReleaseProgram, (cl_program))                                                        \
    X(cl_kernel, CreateKernel, (cl_program, const char *, cl_int *))                               \
    X(cl_int, ReleaseKernel, (cl_kernel))                                                          \
    X(cl_int, SetKernelArg, (cl_kernel, cl_uint, size_t, const void *))                            \
    X(cl_int, GetKernelInfo, (cl_kernel, OCLW__CL_QUERY))                                          \
    X(cl_int, GetKernelArgInfo, (cl_kernel, cl_uint, OCLW__CL_QUERY))                              \
    X(cl_int, GetKernelWorkGroupInfo, (cl_kernel, cl_device_id, OCLW__CL_QUERY))                   \
    X(cl_int, WaitForEvents, (cl_uint, const cl_event *))                                          \
    X(cl_int, GetEventInfo, (cl_event, OCLW__CL_QUERY))                                            \
    X(cl_event, CreateUserEvent, (cl_context, cl_int *))                                           \
    X(cl_int, SetUserEventStatus, (cl_event, cl_int))                                              \
    X(cl_int, RetainEvent, (cl_event))                                                             \
    X(cl_int, ReleaseEvent, (cl_event))                                                            \
    X(cl_int, SetEventCallback, (cl_event, cl_int, oclw__cl_event_callback, void *))               \
    X(cl_int, GetEventProfilingInfo, (cl_event, OCLW__CL_QUERY))                                   \
    X(cl_int, Flush, (cl_command_queue))                                                           \
    X(cl_int, Finish, (cl_command_queue))                                                          \
    X(cl_int, EnqueueReadBuffer, (OCLW__CL_COMMAND(cl_mem, cl_bool, size_t, size_t, void *)))      \
    X(cl_int, EnqueueWriteBuffer,                                                                  \
      (OCLW__CL_COMMAND(cl_mem, cl_bool, size_t, size_t, const void *)))                           \
    X(cl_int, EnqueueCopyBuffer, (OCLW__CL_COMMAND(cl_mem, cl_mem, size_t, size_t, size_t)))       \
    X(cl_int, EnqueueReadBufferRect, (OCLW__CL_COMMAND(cl_mem, cl_bool, OCLW__CL_RECT, void *)))   \
    X(cl_int, EnqueueWriteBufferRect,                                                              \
      (OCLW__CL_COMMAND(cl_mem, cl_bool, OCLW__CL_RECT, const void *)))                            \
    X(cl_int, EnqueueCopyBufferRect, (OCLW__CL_COMMAND(cl_mem, cl_mem, OCLW__CL_RECT)))            \
    X(cl_int, EnqueueFillBuffer, (OCLW__CL_COMMAND(cl_mem, const void *, size_t, size_t, size_t))) \
    X(cl_int, EnqueueReadImage,                                                                    \
      (OCLW__CL_COMMAND(cl_mem, cl_bool, const size_t *, const size_t *, size_t, size_t, void *))) \
    X(cl_int, EnqueueWriteImage,                                                                   \
      (OCLW__CL_COMMAND(cl_mem, cl_bool, const size_t *, const size_t *, size_t, size_t,           \
                        const void *)))                                                            \
    X(cl_int, EnqueueCopyImage,                                                                    \
      (OCLW__CL_COMMAND(cl_mem, cl_mem, const size_t *, const size_t *, const size_t *)))          \
    X(cl_int, EnqueueCopyBufferToImage,                                                            \
      (OCLW__CL_COMMAND(cl_mem, cl_mem, size_t, const size_t *, const size_t *)))                  \
    X(cl_int, EnqueueCopyImageToBuffer,                                                            \
      (OCLW__CL_COMMAND(cl_mem, cl_mem, const size_t *, const size_t *, size_t)))                  \
    X(cl_int, EnqueueFillImage,                                                                    \
      (OCLW__CL_COMMAND(cl_mem, const void *, const size_t *, const size_t *)))                    \
    X(void *, EnqueueMapBuffer,                                                                    \
      (OCLW__CL_COMMAND(cl_mem, cl_bool, cl_map_flags, size_t, size_t), cl_int *))                 \
    X(cl_int, EnqueueUnmapMemObject, (OCLW__CL_COMMAND(cl_mem, void *)))                           \
    X(cl_int, EnqueueMigrateMemObjects,                                                            \
      (OCLW__CL_COMMAND(cl_uint, const cl_mem *, cl_mem_migration_flags)))                         \
    X(cl_int, EnqueueNDRangeKernel,                                                                \
      (OCLW__CL_COMMAND(cl_kernel, cl_uint, const size_t *, const size_t *, const size_t *)))      \
    X(cl_int, EnqueueMarkerWithWaitList,                                                           \
      (cl_command_queue, cl_uint, const cl_event *, cl_event *))                                   \
    X(cl_int, EnqueueBarrierWithWaitList, (cl_command_queue, cl_uint, const cl_event *, cl_event *))

/* Later versions, and OpenGL sharing. Always looked up by name, so that an older loader still
 * links; NULL there. */
#define OCLW__CL_OPTIONAL(X)                                                            \
    X(cl_program, CreateProgramWithIL, (cl_context, const void *, size_t, cl_int *))    \
    X(cl_int, GetGLObjectInfo, (cl_mem, cl_uint *, cl_uint *))                          \
    X(cl_int, EnqueueAcquireGLObjects, (OCLW__CL_COMMAND(cl_uint, const cl_mem *)))     \
    X(cl_int, EnqueueReleaseGLObjects, (OCLW__CL_COMMAND(cl_uint, const cl_mem *)))     \
    X(void *, SVMAlloc, (cl_context, cl_bitfield, size_t, cl_uint))                     \
    X(void, SVMFree, (cl_context, void *))                                              \
    X(cl_int, EnqueueSVMMap, (OCLW__CL_COMMAND(cl_bool, cl_map_flags, void *, size_t))) \
    X(cl_int, EnqueueSVMUnmap, (OCLW__CL_COMMAND(void *)))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations */
#define OCLW__CL_FIELD(result, name, parameters) result(CL_API_CALL *name) parameters;

static struct {
    OCLW__CL_REQUIRED(OCLW__CL_FIELD)
    OCLW__CL_OPTIONAL(OCLW__CL_FIELD)
    bool loaded;
} oclw__cl;

/* Asks for a value of fixed size: OCLW__GET(Event, event, CL_EVENT_CONTEXT, context). */
#define OCLW__GET(kind, object, name, value) \
    oclw__cl.Get##kind##Info(object, name, sizeof(value), &(value), NULL) /* NOLINT(*sizeof*) */

#define OCLW__CL_FIND(result, name, parameters) \
    oclw__cl.name = (result(CL_API_CALL *) parameters)oclw__loader_find(loader, "cl" #name);
#define OCLW__CL_LINK(result, name, parameters) oclw__cl.name = cl##name;
#define OCLW__CL_PRESENT(result, name, parameters) &&oclw__cl.name
/* NOLINTEND(bugprone-macro-parentheses) */

/* The only calls that make a queue or a sampler on every driver are deprecated since 2.0. */
#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#elif defined(_MSC_VER)
#pragma warning(push)
#pragma warning(disable : 4996)
#endif

/* The loader is never closed: drivers leave threads running in it. */
static void oclw__cl_fill(void) {
    void *loader = oclw__loader_open();
#ifdef OCLW_DYNAMIC
    if (!loader) return;
    OCLW__CL_REQUIRED(OCLW__CL_FIND)
#else
    OCLW__CL_REQUIRED(OCLW__CL_LINK)
#endif
    OCLW__CL_OPTIONAL(OCLW__CL_FIND)
    oclw__cl.loaded = true OCLW__CL_REQUIRED(OCLW__CL_PRESENT);
}

#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic pop
#elif defined(_MSC_VER)
#pragma warning(pop)
#endif

/* False if there is no loader, or one older than 1.2. */
static bool oclw__cl_load(void) {
    static oclw__once once = OCLW__ONCE_INIT;
    oclw__run_once(&once, oclw__cl_fill);
    return oclw__cl.loaded;
}

/* By number, as the user's headers may be older than the driver. */
static const struct {
    cl_int error;
    const char *name;
} oclw__cl_errors[] = {
    {0, "CL_SUCCESS"},
    {-1, "CL_DEVICE_NOT_FOUND"},
    {-2, "CL_DEVICE_NOT_AVAILABLE"},
    {-3, "CL_COMPILER_NOT_AVAILABLE"},
    {-4, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
    {-5, "CL_OUT_OF_RESOURCES"},
    {-6, "CL_OUT_OF_HOST_MEMORY"},
    {-7, "CL_PROFILING_INFO_NOT_AVAILABLE"},
    {-8, "CL_MEM_COPY_OVERLAP"},
    {-9, "CL_IMAGE_FORMAT_MISMATCH"},
    {-10, "CL_IMAGE_FORMAT_NOT_SUPPORTED"},
    {-11, "CL_BUILD_PROGRAM_FAILURE"},
    {-12, "CL_MAP_FAILURE"},
    {-13, "CL_MISALIGNED_SUB_BUFFER_OFFSET"},
    {-14, "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"},
    {-15, "CL_COMPILE_PROGRAM_FAILURE"},
    {-16, "CL_LINKER_NOT_AVAILABLE"},
    {-17, "CL_LINK_PROGRAM_FAILURE"},
    {-18, "CL_DEVICE_PARTITION_FAILED"},
    {-19, "CL_KERNEL_ARG_INFO_NOT_AVAILABLE"},
    {-30, "CL_INVALID_VALUE"},
    {-31, "CL_INVALID_DEVICE_TYPE"},
    {-32, "CL_INVALID_PLATFORM"},
    {-33, "CL_INVALID_DEVICE"},
    {-34, "CL_INVALID_CONTEXT"},
    {-35, "CL_INVALID_QUEUE_PROPERTIES"},
    {-36, "CL_INVALID_COMMAND_QUEUE"},
    {-37, "CL_INVALID_HOST_PTR"},
    {-38, "CL_INVALID_MEM_OBJECT"},
    {-39, "CL_INVALID_IMAGE_FORMAT_DESCRIPTOR"},
    {-40, "CL_INVALID_IMAGE_SIZE"},
    {-41, "CL_INVALID_SAMPLER"},
    {-42, "CL_INVALID_BINARY"},
    {-43, "CL_INVALID_BUILD_OPTIONS"},
    {-44, "CL_INVALID_PROGRAM"},
    {-45, "CL_INVALID_PROGRAM_EXECUTABLE"},
    {-46, "CL_INVALID_KERNEL_NAME"},
    {-47, "CL_INVALID_KERNEL_DEFINITION"},
    {-48, "CL_INVALID_KERNEL"},
    {-49, "CL_INVALID_ARG_INDEX"},
    {-50, "CL_INVALID_ARG_VALUE"},
    {-51, "CL_INVALID_ARG_SIZE"},
    {-52, "CL_INVALID_KERNEL_ARGS"},
    {-53, "CL_INVALID_WORK_DIMENSION"},
    {-54, "CL_INVALID_WORK_GROUP_SIZE"},
    {-55, "CL_INVALID_WORK_ITEM_SIZE"},
    {-56, "CL_INVALID_GLOBAL_OFFSET"},
    {-57, "CL_INVALID_EVENT_WAIT_LIST"},
    {-58, "CL_INVALID_EVENT"},
    {-59, "CL_INVALID_OPERATION"},
    {-60, "CL_INVALID_GL_OBJECT"},
    {-61, "CL_INVALID_BUFFER_SIZE"},
    {-62, "CL_INVALID_MIP_LEVEL"},
    {-63, "CL_INVALID_GLOBAL_WORK_SIZE"},
    {-64, "CL_INVALID_PROPERTY"},
    {-65, "CL_INVALID_IMAGE_DESCRIPTOR"},
    {-66, "CL_INVALID_COMPILER_OPTIONS"},
    {-67, "CL_INVALID_LINKER_OPTIONS"},
    {-68, "CL_INVALID_DEVICE_PARTITION_COUNT"},
    {-69, "CL_INVALID_PIPE_SIZE"},
    {-70, "CL_INVALID_DEVICE_QUEUE"},
    {-71, "CL_INVALID_SPEC_ID"},
    {-72, "CL_MAX_SIZE_RESTRICTION_EXCEEDED"},
    {-1000, "CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR"},
    {-1001, "CL_PLATFORM_NOT_FOUND_KHR"},
    {-1002, "CL_INVALID_D3D10_DEVICE_KHR"},
    {-1003, "CL_INVALID_D3D10_RESOURCE_KHR"},
    {-1004, "CL_D3D10_RESOURCE_ALREADY_ACQUIRED_KHR"},
    {-1005, "CL_D3D10_RESOURCE_NOT_ACQUIRED_KHR"},
    {-1006, "CL_INVALID_D3D11_DEVICE_KHR"},
    {-1007, "CL_INVALID_D3D11_RESOURCE_KHR"},
    {-1008, "CL_D3D11_RESOURCE_ALREADY_ACQUIRED_KHR"},
    {-1009, "CL_D3D11_RESOURCE_NOT_ACQUIRED_KHR"},
    {-1010, "CL_INVALID_DX9_MEDIA_ADAPTER_KHR"},
    {-1011, "CL_INVALID_DX9_MEDIA_SURFACE_KHR"},
    {-1012, "CL_DX9_MEDIA_SURFACE_ALREADY_ACQUIRED_KHR"},
    {-1013, "CL_DX9_MEDIA_SURFACE_NOT_ACQUIRED_KHR"},
    {-1092, "CL_EGL_RESOURCE_NOT_ACQUIRED_KHR"},
    {-1093, "CL_INVALID_EGL_OBJECT_KHR"},
    {-1121, "CL_CONTEXT_TERMINATED_KHR"},
    {-1138, "CL_INVALID_COMMAND_BUFFER_KHR"},
    {-1139, "CL_INVALID_SYNC_POINT_WAIT_LIST_KHR"},
    {-1140, "CL_INCOMPATIBLE_COMMAND_QUEUE_KHR"},
    {-1141, "CL_INVALID_MUTABLE_COMMAND_KHR"},
    {-1142, "CL_INVALID_SEMAPHORE_KHR"},
    {-9999, "NVIDIA's kernel fault"},
};

OCLW_API const char *oclw_cl_error_name(cl_int error) {
    for (size_t i = 0; i < OCLW__COUNT(oclw__cl_errors); i++)
        if (oclw__cl_errors[i].error == error) return oclw__cl_errors[i].name;
    return "unknown OpenCL error";
}
