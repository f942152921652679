/* The library for all tests, from src/ so that messages and coverage name the files there. */
#include <assert.h>

#define OCLW_ASSERT assert
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"
