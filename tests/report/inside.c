/* The library, and the few things that the report needs of it and no public call offers. */
#define OCLW_IMPLEMENTATION
#include "report.h"

void allow_bundles(oclw_runtime *rt, bool allowed) { rt->devices->quirks.bundles_pay = allowed; }

bool shapes_keep_code(oclw_runtime *rt) { return rt->devices->quirks.shapes_keep_code; }

const char *edits_of(oclw_program *program) {
    const oclw__tailoring *order = program->tailorings;
    const oclw__outcome *outcome =
        order && !order->outcome.failure ? &order->outcome : program->outcomes;
    const oclw__edits *edits = &outcome->build.kernels->edits;
    if (edits->bundle[0]) return "a bundle";
    if (edits->guard) return edits->restricted ? "restrict, a guard" : "a guard";
    return edits->restricted ? "restrict" : "none";
}
