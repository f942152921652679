/* == Memory: one buffer for all devices, whose bytes move only when they must ================== */

/* The parts of a root: extents, blocks, and the host's memory. */
#include "span.c"
#include "arrays.c"
#include "users.c"
#include "slots.c"
#include "format.c"
#include "block.c"
#include "view.c"
#include "pool.c"
#include "pin.c"
#include "host.c"

/* A root, and the state of its bytes. Start with root.c and state.c. */
#include "root.c"
#include "writes.c"
#include "marks.c"
#include "state.c"

/* Making memory ready for a command. Read from operation.c upward. */
#include "transfer.c"
#include "claim.c"
#include "gl.c"
#include "submit.c"
#include "move.c"
#include "prepare.c"
#include "check.c"
#include "place.c"
#include "window.c"
#include "ready.c"
#include "proxy.c"
#include "results.c"
#include "steady.c"
#include "operation.c"

/* The public calls, and the checking and routing of the user's transfers. */
#include "handle.c"
#include "handback.c"
#include "buffer.c"
#include "request.c"
#include "route.c"
#include "copy.c"
#include "image.c"
#include "sampler.c"
#include "loan.c"
#include "adopt.c"
