/* == Algorithms: reduce, scan, select, sort and gather, written on the public API ============== */

/* Each X.cl.h is the OpenCL C of X.cl, as a string. */
#include "group.cl.h"
#include "common.cl.h"
#include "fold.cl.h"
#include "reduce.cl.h"
#include "scan.cl.h"
#include "select.cl.h"
#include "digits.cl.h"
#include "scatter.cl.h"
#include "gather.cl.h"

#include "inside.c"
#include "kit.c"
#include "task.c"
#include "fold.c"
#include "sort.c"
