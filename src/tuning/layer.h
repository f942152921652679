/* == Tuning: kernels that run often get faster builds and groups ==================================
 *
 * Fact:      something that is true of a launch, but that the compiler could not know.
 * Method:    a way to run a launch: a build that assumes some facts, and a shape of groups.
 * Candidate: a method that a search considers.
 * Trial:     a timed run of a candidate, on copies of the memory that the kernel writes.
 * Sample:    a launch of the user's that is timed, to learn how long the kernel takes.
 * Case:      a kernel's launches of about one size on one device. Each case learns by itself.
 *
 * adapt.c runs the search a step at a time between the user's launches, and tune.c all at once. */

#include "shapes.c"
#include "search.c"
#include "ledger.c"
#include "facts.c"
#include "method.c"
#include "tuner.c"
#include "survey.c"
#include "rig.c"
#include "trial.c"
#include "learner.c"
#include "adapt.c"
#include "tune.c"
