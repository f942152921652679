/* -- The OpenCL loader ----------------------------------------------------------------------------
 *
 *     oclw__loader_open   gives the loader, opened at run time or else the linked one
 *     oclw__loader_find   gives one of its functions, or NULL */

typedef void (*oclw__function)(void);

#ifdef _WIN32

#define OCLW__LOADER "OpenCL.dll"
#define OCLW__INSTALL_ADVICE \
    "install the driver of your GPU from its maker, or Intel's CPU Runtime for OpenCL"

static oclw__function oclw__loader_find(void *loader, const char *name) {
    return loader ? (oclw__function)GetProcAddress((HMODULE)loader, name) : NULL;
}

static void *oclw__loader_open(void) {
#ifdef OCLW_DYNAMIC
    /* Not from the current folder, where anyone may have left a file of that name. */
    return LoadLibraryExA(OCLW__LOADER, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
#else
    return GetModuleHandleA(OCLW__LOADER);
#endif
}

#else

#if defined(__APPLE__)
#define OCLW__LOADER "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#define OCLW__LOADER_NAMES OCLW__LOADER
#define OCLW__INSTALL_ADVICE "use a version of macOS that has the OpenCL framework"
#elif defined(__ANDROID__)
/* Android has no loader of its own. Some makers keep OpenCL in a library of another name. */
#define OCLW__LOADER "libOpenCL.so"
#define OCLW__LOADER_NAMES                                                                \
    OCLW__LOADER, "libGLES_mali.so", "libPVROCL.so", "/vendor/lib64/egl/libGLES_mali.so", \
        "/vendor/lib/egl/libGLES_mali.so"
#define OCLW__INSTALL_ADVICE \
    "use a device that has OpenCL, and name its library in the manifest's uses-native-library"
#else
#define OCLW__LOADER "libOpenCL.so.1"
#define OCLW__LOADER_NAMES OCLW__LOADER, "libOpenCL.so"
#define OCLW__INSTALL_ADVICE                                                                 \
    "install the OpenCL driver of your GPU, or PoCL for the CPU (on Debian and Ubuntu: apt " \
    "install pocl-opencl-icd; for GPUs nvidia-opencl-icd, intel-opencl-icd or mesa-opencl-icd)"
#endif

static oclw__function oclw__loader_find(void *loader, const char *name) {
    void *symbol = dlsym(loader, name);
    oclw__function function;
    memcpy(&function, &symbol, sizeof function); /* ISO C has no cast between the two. */
    return function;
}

static void *oclw__loader_open(void) {
#if defined(OCLW_DYNAMIC)
    static const char *const names[] = {OCLW__LOADER_NAMES};
    void *loader = NULL;
    for (size_t i = 0; i < OCLW__COUNT(names) && !loader; i++)
        loader = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
    return loader;
#elif defined(RTLD_DEFAULT)
    return RTLD_DEFAULT;
#elif defined(__linux__)
    return NULL; /* the RTLD_DEFAULT that older glibc hides */
#else
    return dlopen(NULL, RTLD_NOW); /* _POSIX_C_SOURCE hides it elsewhere too, and it is not NULL. */
#endif
}

#endif
