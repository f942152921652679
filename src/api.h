#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif
#ifndef CL_VERSION_1_2
#error "oclw needs CL_TARGET_OPENCL_VERSION 120 or higher"
#endif

#define OCLW_VERSION_MAJOR 0
#define OCLW_VERSION_MINOR 3
#define OCLW_VERSION_PATCH 0
#define OCLW_VERSION_STRING "0.3.0"

#if defined(OCLW_API)
#elif defined(OCLW_STATIC) && defined(__GNUC__)
#define OCLW_API static __attribute__((unused))
#elif defined(OCLW_STATIC)
#define OCLW_API static
#elif defined(__GNUC__) && !defined(_WIN32)
#define OCLW_API __attribute__((visibility("hidden")))
#else
#define OCLW_API extern
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct oclw_runtime oclw_runtime;
typedef struct oclw_device oclw_device;
typedef struct oclw_queue oclw_queue;
typedef struct oclw_event oclw_event;
typedef struct oclw_buffer oclw_buffer;
typedef struct oclw_image oclw_image;
typedef struct oclw_sampler oclw_sampler;
typedef struct oclw_program oclw_program;
typedef struct oclw_kernel oclw_kernel;

#include "api/errors.h"
#include "api/devices.h"
#include "api/runtime.h"
#include "api/queues.h"
#include "api/buffers.h"
#include "api/images.h"
#include "api/programs.h"
#include "api/arguments.h"
#include "api/launches.h"
#include "api/parts.h"
#include "api/libraries.h"
#ifndef OCLW_NO_ALGORITHMS
#include "api/algorithms.h"
#endif
#include "api/profile.h"
#include "api/raw.h"
#include "api/owners.h"

#ifdef __cplusplus
}
#endif
