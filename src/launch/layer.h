/* == Launches: checked arguments, faster kernels and fast work-groups ========================== */

/* These know nothing of a launch: the arithmetic of groups, and single arguments. */
#include "range.c"
#include "number.c"
#include "arg.c"
#include "binding.c"

/* Start with launch.h, which lists the steps of a launch, and then read run.c. */
#include "launch.h"
#include "instance.c"
#include "plan.c"
#include "rules.c"
#include "explain.c"
#include "sample.c"
#include "study.c"
#include "kernel.c"
#include "settings.c"
#include "check.c"
#include "bind.c"
#include "submit.c"
#include "run.c"
