#define OCLW_IMPLEMENTATION
#include "oclw.h"
