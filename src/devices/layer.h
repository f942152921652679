/* == Devices: what there is, which of it to use, and in what order ============================= */

#include "words.c"
#include "version.c"
#include "selector.c"
#include "fields.c"
#include "drivers.c"
#include "census.c"
#include "blocklist.c"
#include "choice.c"
#include "report.c"
#include "context.c"
#include "device.c"
