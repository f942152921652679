/* The library for all tests, from src/ so that messages and coverage name the files there. */
#define OCLW_IMPLEMENTATION
#include "../src/oclw.h"
