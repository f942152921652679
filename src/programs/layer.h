/* == Programs: sources, builds, the cache and exports ========================================== */

#include "program.h"
