/* == Scanner: what a program includes, and what its kernels can reach ========================== */

/* It is no preprocessor, since only the driver knows all the macros. It reads the #if branches that
 * the compiler may take into one list of tokens, and finds out which names lead to which. */

#include "scan.h"
#include "options.c"
#include "state.h"
#include "tokens.c"
#include "names.c"
#include "lexer.c"
#include "conditions.c"
#include "expand.c"
#include "directives.c"
#include "arrays.c"
#include "types.c"
#include "variables.c"
#include "pastes.c"
#include "uses.c"
#include "items.c"
#include "automatic.c"
#include "habits.c"
#include "patches.c"
#include "prune.c"
#include "edit.c"
#include "bundle.c"
#include "forms.c"
#include "stores.c"
#include "scan.c"
