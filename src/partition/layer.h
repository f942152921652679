/* == Partitioned launches: one range in parts, on every device, inside a budget ================ */

#include "job.h"
#include "split.c"
#include "budget.c"
#include "pace.c"
#include "lane.c"
#include "reach.c"
#include "parts.c"
