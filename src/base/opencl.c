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

/* Later versions. Always looked up by name, so that an older loader still links; NULL there. */
#define OCLW__CL_OPTIONAL(X)                                                            \
    X(cl_program, CreateProgramWithIL, (cl_context, const void *, size_t, cl_int *))    \
    X(void *, SVMAlloc, (cl_context, cl_bitfield, size_t, cl_uint))                     \
    X(void, SVMFree, (cl_context, void *))                                              \
    X(cl_int, EnqueueSVMMap, (OCLW__CL_COMMAND(cl_bool, cl_map_flags, void *, size_t))) \
    X(cl_int, EnqueueSVMUnmap, (OCLW__CL_COMMAND(void *)))

#define OCLW__CL_FIELD(result, name, parameters) result(CL_API_CALL *name) parameters;

static struct {
    OCLW__CL_REQUIRED(OCLW__CL_FIELD)
    OCLW__CL_OPTIONAL(OCLW__CL_FIELD)
    bool loaded;
} oclw__cl;

#define OCLW__CL_FIND(result, name, parameters) \
    oclw__cl.name = (result(CL_API_CALL *) parameters)oclw__loader_find(loader, "cl" #name);
#define OCLW__CL_LINK(result, name, parameters) oclw__cl.name = cl##name;
#define OCLW__CL_PRESENT(result, name, parameters) &&oclw__cl.name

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
OCLW_API const char *oclw_cl_error_name(cl_int error) {
    switch (error) {
    case 0: return "CL_SUCCESS";
    case -1: return "CL_DEVICE_NOT_FOUND";
    case -2: return "CL_DEVICE_NOT_AVAILABLE";
    case -3: return "CL_COMPILER_NOT_AVAILABLE";
    case -4: return "CL_MEM_OBJECT_ALLOCATION_FAILURE";
    case -5: return "CL_OUT_OF_RESOURCES";
    case -6: return "CL_OUT_OF_HOST_MEMORY";
    case -7: return "CL_PROFILING_INFO_NOT_AVAILABLE";
    case -8: return "CL_MEM_COPY_OVERLAP";
    case -9: return "CL_IMAGE_FORMAT_MISMATCH";
    case -10: return "CL_IMAGE_FORMAT_NOT_SUPPORTED";
    case -11: return "CL_BUILD_PROGRAM_FAILURE";
    case -12: return "CL_MAP_FAILURE";
    case -13: return "CL_MISALIGNED_SUB_BUFFER_OFFSET";
    case -14: return "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST";
    case -15: return "CL_COMPILE_PROGRAM_FAILURE";
    case -16: return "CL_LINKER_NOT_AVAILABLE";
    case -17: return "CL_LINK_PROGRAM_FAILURE";
    case -18: return "CL_DEVICE_PARTITION_FAILED";
    case -19: return "CL_KERNEL_ARG_INFO_NOT_AVAILABLE";
    case -30: return "CL_INVALID_VALUE";
    case -31: return "CL_INVALID_DEVICE_TYPE";
    case -32: return "CL_INVALID_PLATFORM";
    case -33: return "CL_INVALID_DEVICE";
    case -34: return "CL_INVALID_CONTEXT";
    case -35: return "CL_INVALID_QUEUE_PROPERTIES";
    case -36: return "CL_INVALID_COMMAND_QUEUE";
    case -37: return "CL_INVALID_HOST_PTR";
    case -38: return "CL_INVALID_MEM_OBJECT";
    case -39: return "CL_INVALID_IMAGE_FORMAT_DESCRIPTOR";
    case -40: return "CL_INVALID_IMAGE_SIZE";
    case -41: return "CL_INVALID_SAMPLER";
    case -42: return "CL_INVALID_BINARY";
    case -43: return "CL_INVALID_BUILD_OPTIONS";
    case -44: return "CL_INVALID_PROGRAM";
    case -45: return "CL_INVALID_PROGRAM_EXECUTABLE";
    case -46: return "CL_INVALID_KERNEL_NAME";
    case -47: return "CL_INVALID_KERNEL_DEFINITION";
    case -48: return "CL_INVALID_KERNEL";
    case -49: return "CL_INVALID_ARG_INDEX";
    case -50: return "CL_INVALID_ARG_VALUE";
    case -51: return "CL_INVALID_ARG_SIZE";
    case -52: return "CL_INVALID_KERNEL_ARGS";
    case -53: return "CL_INVALID_WORK_DIMENSION";
    case -54: return "CL_INVALID_WORK_GROUP_SIZE";
    case -55: return "CL_INVALID_WORK_ITEM_SIZE";
    case -56: return "CL_INVALID_GLOBAL_OFFSET";
    case -57: return "CL_INVALID_EVENT_WAIT_LIST";
    case -58: return "CL_INVALID_EVENT";
    case -59: return "CL_INVALID_OPERATION";
    case -60: return "CL_INVALID_GL_OBJECT";
    case -61: return "CL_INVALID_BUFFER_SIZE";
    case -62: return "CL_INVALID_MIP_LEVEL";
    case -63: return "CL_INVALID_GLOBAL_WORK_SIZE";
    case -64: return "CL_INVALID_PROPERTY";
    case -65: return "CL_INVALID_IMAGE_DESCRIPTOR";
    case -66: return "CL_INVALID_COMPILER_OPTIONS";
    case -67: return "CL_INVALID_LINKER_OPTIONS";
    case -68: return "CL_INVALID_DEVICE_PARTITION_COUNT";
    case -69: return "CL_INVALID_PIPE_SIZE";
    case -70: return "CL_INVALID_DEVICE_QUEUE";
    case -71: return "CL_INVALID_SPEC_ID";
    case -72: return "CL_MAX_SIZE_RESTRICTION_EXCEEDED";
    case -1000: return "CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR";
    case -1001: return "CL_PLATFORM_NOT_FOUND_KHR";
    case -1002: return "CL_INVALID_D3D10_DEVICE_KHR";
    case -1003: return "CL_INVALID_D3D10_RESOURCE_KHR";
    case -1004: return "CL_D3D10_RESOURCE_ALREADY_ACQUIRED_KHR";
    case -1005: return "CL_D3D10_RESOURCE_NOT_ACQUIRED_KHR";
    case -1006: return "CL_INVALID_D3D11_DEVICE_KHR";
    case -1007: return "CL_INVALID_D3D11_RESOURCE_KHR";
    case -1008: return "CL_D3D11_RESOURCE_ALREADY_ACQUIRED_KHR";
    case -1009: return "CL_D3D11_RESOURCE_NOT_ACQUIRED_KHR";
    case -1010: return "CL_INVALID_DX9_MEDIA_ADAPTER_KHR";
    case -1011: return "CL_INVALID_DX9_MEDIA_SURFACE_KHR";
    case -1012: return "CL_DX9_MEDIA_SURFACE_ALREADY_ACQUIRED_KHR";
    case -1013: return "CL_DX9_MEDIA_SURFACE_NOT_ACQUIRED_KHR";
    case -1092: return "CL_EGL_RESOURCE_NOT_ACQUIRED_KHR";
    case -1093: return "CL_INVALID_EGL_OBJECT_KHR";
    case -1121: return "CL_CONTEXT_TERMINATED_KHR";
    case -1138: return "CL_INVALID_COMMAND_BUFFER_KHR";
    case -1139: return "CL_INVALID_SYNC_POINT_WAIT_LIST_KHR";
    case -1140: return "CL_INCOMPATIBLE_COMMAND_QUEUE_KHR";
    case -1141: return "CL_INVALID_MUTABLE_COMMAND_KHR";
    case -1142: return "CL_INVALID_SEMAPHORE_KHR";
    case -9999: return "NVIDIA's kernel fault";
    default: return "unknown OpenCL error";
    }
}
