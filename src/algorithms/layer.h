/* == Algorithms ===================================================================================
 *
 * A library that a user could have written: it sees the public declarations and base/util.c, and
 * `make check-layers` compiles it with nothing else. */

/* Each X.cl.h is the OpenCL C of X.cl, as a string. */
#include "group.cl.h"
#include "math.cl.h"
#include "common.cl.h"
#include "segments.cl.h"
#include "survey.cl.h"
#include "fold.cl.h"
#include "reduce.cl.h"
#include "tile.cl.h"
#include "scan.cl.h"
#include "rows.cl.h"
#include "select.cl.h"
#include "map.cl.h"
#include "histogram.cl.h"
#include "gather.cl.h"
#include "digits.cl.h"
#include "tags.cl.h"
#include "scatter.cl.h"
#include "short.cl.h"
#include "first.cl.h"
#include "commit.cl.h"

#include "choice.c"
#include "source.c"
#include "kit.c"
#include "task.c"
#include "inputs.c"
#include "segments.c"
#include "fold.c"
#include "map.c"
#include "first.c"
#include "sort.c"
