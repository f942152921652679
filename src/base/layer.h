/* == Base: the system, the OpenCL entry points, memory, text, errors and the trace ============= */

#include <float.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "util.c"
#include "arena.c"
#include "os.c"
#include "opencl.c"
#include "quirks.h"
#include "objects.h"
#include "error.c"
#include "memo.c"
#include "range.c"
#include "trace.c"
