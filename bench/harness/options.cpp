#include "harness/options.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <stdexcept>

Options options;

const char *const usage = R"(usage: bench [OPTION]... [PATTERN]...
Compares oclw with raw OpenCL and other wrappers, on oclw's device 0 (OCLW_DEVICE chooses).
A PATTERN is a group, or any part of GROUP/ROW: jobs, sweep-kept/64 KiB, transpose.

  --list          name the selected rows and run nothing; the group "huge" runs only if named
  --skip PATTERN  leave these rows out
  --column NAME   in tables that have this column, measure only it; may be repeated
  --scale X       multiply problem sizes by X (default: 1 on a GPU, else 0.0625)
  --budget S      sample each row for S seconds, after its first few rounds (default: 0.15)
  --learn S       run each kernel for S seconds before the column "later" (default: 1)
  --limit S       give up on a row after S seconds (default: 120)
  --quick         check that everything works: tiny sizes, one sample, no compile times
  --thorough      take more samples of what is costly, and fill every column of textbook and light
  --tsv FILE      write every figure to FILE, for chart.py
  --python PATH   the interpreter that has PyOpenCL, or "none" (default: search)
  --sources DIR   the folder bench of the project, for its .cl files (default: bench)
)";

namespace {

double positive(const std::string &option, const std::string &text) {
    char *end = nullptr;
    double value = std::strtod(text.c_str(), &end);
    if (*end || !(value > 0 && value <= 1e6))
        throw std::invalid_argument(option + " needs a positive number, not \"" + text + "\"");
    return value;
}

bool is_prime(size_t n) {
    for (size_t d = 2; d * d <= n; d++)
        if (n % d == 0) return false;
    return true;
}

} // namespace

bool parse_options(const std::vector<std::string> &words) {
    for (size_t i = 0; i < words.size(); i++) {
        const std::string &word = words[i];
        auto value = [&]() -> const std::string & {
            if (++i == words.size()) throw std::invalid_argument(word + " needs a value");
            return words[i];
        };
        if (word == "--help" || word == "-h") return false;
        if (word == "--list")
            options.list = true;
        else if (word == "--quick")
            options.quick = true;
        else if (word == "--thorough")
            options.thorough = true;
        else if (word == "--column")
            options.columns.push_back(value());
        else if (word == "--skip")
            options.skip.push_back(value());
        else if (word == "--scale")
            options.scale = positive(word, value());
        else if (word == "--budget")
            options.budget = positive(word, value());
        else if (word == "--learn")
            options.learn = positive(word, value());
        else if (word == "--limit")
            options.limit = unsigned(std::ceil(positive(word, value())));
        else if (word == "--tsv")
            options.tsv = value();
        else if (word == "--python")
            options.python = value();
        else if (word == "--sources")
            options.sources = value();
        else if (word[0] == '-')
            throw std::invalid_argument("unknown option " + word);
        else
            options.only.push_back(word);
    }
    if (!std::filesystem::exists(options.sources / "kernels.cl"))
        throw std::invalid_argument("no kernels.cl in " + options.sources.string() +
                                    ": run from the project's root, or give --sources");
    return true;
}

bool is_selected(const std::string &group, const std::string &row, bool opt_in) {
    std::string path = group + "/" + row;
    auto matches = [&](const std::string &pattern) {
        size_t at = path.find(pattern);
        return opt_in ? at == 0 : at != std::string::npos;
    };
    if (std::any_of(options.skip.begin(), options.skip.end(), matches)) return false;
    if (options.only.empty()) return !opt_in;
    return std::any_of(options.only.begin(), options.only.end(), matches);
}

size_t scaled(size_t count, size_t least) {
    return std::max(least, size_t(double(count) * options.scale));
}

size_t scaled_side(size_t side) {
    return std::max(size_t{16}, size_t(double(side) * std::sqrt(options.scale)));
}

size_t power_of_two_within(size_t n) {
    size_t power = 1;
    while (power <= n / 2) power *= 2;
    return power;
}

size_t prime_below(size_t n) {
    n--;
    while (!is_prime(n)) n--;
    return n;
}
