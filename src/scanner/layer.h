/* == Scanner: what a program includes, and what its kernels can reach ========================== */

/* It expands no macros, since only the driver knows all of them. It reads every #if branch into one
 * list of tokens, and finds out which names lead to which. */

#include "scan.h"
#include "options.c"
#include "state.h"
#include "names.c"
#include "lexer.c"
#include "conditions.c"
#include "directives.c"
#include "uses.c"
#include "items.c"
#include "automatic.c"
#include "edit.c"
#include "scan.c"
