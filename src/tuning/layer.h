/* == Tuning: oclw_kernel_tune's search for the fastest way to run one launch ======================
 *
 * No other layer knows of this one. It leaves its answer with the kernel's base instance, where
 * launch/rules.c finds it. */

#include "rig.c"
#include "search.c"
#include "tune.c"
