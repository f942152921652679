// The six jobs on which wrappers usually lose to tuned raw OpenCL.
#include "groups/basics.hpp"
#include "groups/groups.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

#include <algorithm>
#include <cmath>

namespace {

const char *const six_jobs[] = {"round-trip", "launches",  "temporaries",
                                "prime",      "transpose", "transpose-odd"};

// The best figure in these columns of a row, or NaN.
double best(const Results &results, const std::string &row,
            const std::vector<std::string> &columns) {
    double least = NAN;
    for (const std::string &column : columns)
        if (results.count(row) && results.at(row).count(column))
            least = std::fmin(least, results.at(row).at(column));
    return least;
}

double mean_speedup(const Results &results, const std::vector<std::string> &columns, bool tuning) {
    double product = 1;
    for (const std::string job : six_jobs) {
        bool has_tuned_row = tuning && job.rfind("transpose", 0) == 0;
        product *= best(results, job, columns) /
                   best(results, has_tuned_row ? job + "-tuned" : job, {"oclw"});
    }
    return std::pow(product, 1.0 / std::size(six_jobs));
}

std::string geometric_means(const Results &results) {
    std::string text;
    auto add = [&](const std::string &name, const std::vector<std::string> &columns) {
        double plain = mean_speedup(results, columns, false);
        double after = mean_speedup(results, columns, true);
        if (std::isnan(plain)) return;
        text += "- " + name + ": " + figure(plain) + "x";
        text += std::isnan(after) ? "\n" : " (" + figure(after) + "x with tuned transposes)\n";
    };
    for (const char *peer : {"opencl.hpp", "Boost.Compute", "PyOpenCL"}) add(peer, {peer});
    add("the best peer on each job", {all_columns.begin() + 2, all_columns.end()});
    add("tuned raw OpenCL", {"raw"});
    return text.empty()
               ? ""
               : "oclw's speed, as a geometric mean over the six jobs, against\n" + text + "\n";
}

} // namespace

Tables job_tables() {
    size_t bytes = power_of_two_within(scaled(256 * MiB, 4 * KiB));
    size_t launch_count = scaled(5000, 50), temporary_count = scaled(200, 20);
    size_t prime = prime_below(bytes / 16);
    size_t side = power_of_two_within(scaled_side(4096)), odd = prime_below(side);
    std::vector<Row> rows = {
        against_all("round-trip " + size_text(bytes), round_trip(bytes / 4)),
        against_all(format("launches %zu", launch_count), launches(launch_count)),
        against_all(format("temporaries %zu", temporary_count),
                    temporaries(temporary_count, 4 * MiB)),
        against_all(format("prime %zu", prime), increment(prime)),
        against_all(format("transpose %zu²", side), transpose(side)),
        against_all(format("transpose-odd %zu²", odd), transpose(odd)),
        against_all("temporaries-beside a small buffer", temporaries(temporary_count, KiB)),
        against_raw(format("transpose-tuned %zu²", side), transpose(side), tuned),
        against_raw(format("transpose-odd-tuned %zu²", odd), transpose(odd), tuned)};
    return {{"jobs", "the six jobs", all_columns, rows, "ms", false, geometric_means}};
}
