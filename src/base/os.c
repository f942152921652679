/* -- The system: all that differs between Linux, macOS, Android and Windows -------------------- */

#include "os/system.h"
#include "os/text.c"
#include "os/threads.c"
#include "os/process.c"
#include "os/loader.c"
#include "os/files.c"
#include "os/exit.c"
