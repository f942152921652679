// oclw from C++: grades a million answers with a kernel, then ranks them with the algorithms.
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <vector>

static const char *source = R"(
    typedef struct { int truth, penalty; } rules;

    kernel void grade(global int *scores, global const int *answers, rules r, int strict) {
        int miss = abs(answers[get_global_id(0)] - r.truth);
        scores[get_global_id(0)] = 1000 - miss * (strict ? r.penalty : 1);
    })";

struct Rules {
    int truth, penalty;
};
enum class Marking { lenient, strict };

int main() try {
    std::vector<int> answers(1000003);
    std::iota(answers.begin(), answers.end(), 0);

    oclw::runtime rt(oclw_open(nullptr));
    oclw::program program(oclw_program_from_source(rt, source, nullptr));
    oclw::buffer<int> scores(rt, answers.size());
    oclw_run(oclw_program_kernel(program, "grade"), oclw_1d(scores.size()), oclw_out(scores),
             oclw::wrap(rt, answers), Rules{4242, 5}, Marking::strict);

    oclw::buffer<cl_long> passed(rt, 1);
    oclw::reduce(passed, scores, OCLW_OPTIONS(oclw_reduce_desc, _.map = "x >= 500"));
    oclw::buffer<cl_uint> who(rt, scores.size());
    oclw::sort(scores, who,
               OCLW_OPTIONS(oclw_sort_desc, _.descending = true, _.permutation = true));

    // A failure anywhere above comes out here, as an exception.
    const long count = static_cast<long>(oclw::check(passed.read())[0]);
    const oclw::buffer<cl_uint> podium = who.slice(0, 3);
    const oclw::span<const cl_uint> best = oclw::check(podium.read());
    std::printf("scores: %ld passed; the best are %u, %u and %u\n", count, best[0], best[1],
                best[2]);

    const cl_uint expected[] = {4242, 4241, 4243};
    return count != 201 || !std::equal(best.begin(), best.end(), expected);
} catch (const oclw::error &error) {
    std::fprintf(stderr, "scores: %s\n", error.what());
    return 1;
}
