/* The scanner on its own. It is pure, so it needs no driver and nothing else of oclw. */

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include "../src/api.h"
#include "../src/base/util.c"
#include "../src/base/arena.c"
#include "../src/scanner/layer.h"
#pragma GCC diagnostic pop
