/* == Queues: what has been submitted, what is known to be done, and events ===================== */

#include "queue.c"
#include "losses.c"
#include "staging.c"
#include "gate.c"
#include "sleep.c"
#include "timing.c"
#include "progress.c"
#include "event.c"
#include "command.c"
#include "landing.c"
