/* == Programs: sources, builds, the cache and exports ========================================== */

#include "program.h"

/* These make no OpenCL calls. */
#include "digest.c"
#include "files.c"
#include "types.c"
#include "encoding.c"
#include "cache.c"
#include "import.c"
#include "snapshot.c"
#include "recipe.c"
#include "job.c"
#include "stage.c"
#include "log.c"

#include "driver.c"
#include "reflect.c"
#include "probe.c"
#include "compile.c"
#include "entry.c"
#include "load.c"
#include "build.c"
#include "tailor.c"
#include "export.c"
#include "program.c"
