/* == Launches: checked arguments, fast work-groups, and tuning ================================= */

#include "range.c"
#include "number.c"
#include "arg.c"
#include "binding.c"
#include "kernel.c"
#include "settings.c"
#include "groups.c"
#include "launch.c"
#include "repeat.c"
#include "run.c"
#include "trial.c"
#include "tune.c"
