// Reduce, scan, select and sort, beside other libraries' and, on a CPU, beside plain C++.
#include "contestants/algorithm.hpp"
#include "contestants/session.hpp"
#include "groups/groups.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace {

KeysPtr make_keys(Algorithm job, size_t count, size_t width) {
    auto keys = std::make_shared<Keys>(Keys{count, width, {}, {}});
    Array words = noise_array((count * width + 3) / 4);
    keys->bytes.assign(words.data<uint8_t>(), words.data<uint8_t>() + count * width);
    keys->indices.resize(job == Algorithm::Pairs ? count : 0);
    std::iota(keys->indices.begin(), keys->indices.end(), 0);
    return keys;
}

// Sorting again would take longer than the benchmark. So the keys must rise, and the same sum of
// hashes shows that they, and the pairs, are the same ones.
template <class T> bool is_sorted_input(const Keys &keys, size_t n, const Answer &answer) {
    const T *from = keys.as<T>(), *to = reinterpret_cast<const T *>(answer.keys.data());
    bool pairs = !keys.indices.empty();
    if (pairs && answer.values.size() < n) return false;
    uint64_t balance = 0;
    for (size_t i = 0; i < n; i++)
        balance += uint64_t{noise(from[i], pairs ? uint32_t(i) : 0)} -
                   noise(to[i], pairs ? answer.values[i] : 0);
    return balance == 0 && std::is_sorted(to, to + n);
}

template <class T> bool is_right(Algorithm job, const Keys &keys, size_t n, const Answer &answer) {
    const T *from = keys.as<T>(), *to = reinterpret_cast<const T *>(answer.keys.data());
    if (job == Algorithm::Sum) return answer.number == std::accumulate(from, from + n, T{});
    if (job == Algorithm::Argmax) // Libraries differ in which of equal keys they find.
        return answer.number < n && from[answer.number] == *std::max_element(from, from + n);
    if (answer.keys.size() < n * sizeof(T)) return false;
    if (job >= Algorithm::Sort) return is_sorted_input<T>(keys, n, answer);
    T sum = 0;
    size_t kept = 0, wrong = 0;
    for (size_t i = 0; i < n; i++) {
        wrong += job == Algorithm::Scan ? to[i] != sum : (from[i] & 1) & (to[kept] != from[i]);
        sum += from[i];
        kept += from[i] & 1;
    }
    return !wrong && (job == Algorithm::Scan || answer.number == kept);
}

// With `changing`, each run has a new length, from half of the keys to all.
Trial trial(const Runner &runner, Algorithm job, const KeysPtr &keys, bool changing) {
    auto turns = std::make_shared<size_t>(0);
    auto length = [=] { return keys->count - (changing ? noise(*turns) % (keys->count / 2) : 0); };
    auto sample = [=](size_t runs) {
        double spent = 0;
        for (size_t i = 0; i < runs; i++) {
            ++*turns;
            spent += runner.run(length());
        }
        return spent / double(runs);
    };
    auto verify = [=] {
        auto judge = [&](auto zero) {
            return is_right<decltype(zero)>(job, *keys, length(), runner.answer());
        };
        if (!with_key_type(*keys, judge)) throw std::runtime_error("the result is wrong");
    };
    return {nullptr, sample, verify};
}

using MakeRunner = Runner (*)(Algorithm, const KeysPtr &);
const std::pair<const char *, MakeRunner> libraries[] = {{"oclw", oclw_runner},
                                                         {"Boost.Compute", boost_runner},
                                                         {"PyOpenCL", python_runner},
                                                         {"plain C++", plain_runner}};

Table make_table(const std::string &group, const std::string &title) {
    Table table = {group, title, {}, {}};
    for (const auto &library : libraries) table.columns.emplace_back(library.first);
    if (the_device().type != OCLW_DEVICE_CPU) table.columns.pop_back();
    return table;
}

void add_rows(Table &table, const char *suffix, size_t count, size_t width, bool changing = false) {
    for (int index = 0; index <= int(Algorithm::Pairs); index++) {
        Row row = {format("%s-%s %zu", algorithm_names[index], suffix, count), {}};
        auto shared = std::make_shared<std::weak_ptr<const Keys>>(); // while the row runs
        for (size_t column = 0; column < table.columns.size(); column++) {
            auto prepare = [=] {
                KeysPtr keys = shared->lock();
                if (!keys) *shared = keys = make_keys(Algorithm(index), count, width);
                Runner runner = libraries[column].second(Algorithm(index), keys);
                return trial(runner, Algorithm(index), keys, changing);
            };
            row.contestants.push_back({table.columns[column], "", prepare});
        }
        table.rows.push_back(std::move(row));
    }
}

std::string summary(const Results &results) {
    double boost_logs = 0, better_logs = 0, least = INFINITY, rows = 0;
    for (const auto &[name, figures] : results) {
        if (!figures.count("oclw") || !figures.count("Boost.Compute")) continue;
        double boost = figures.at("Boost.Compute") / figures.at("oclw"), better = boost;
        if (figures.count("PyOpenCL"))
            better = std::min(boost, figures.at("PyOpenCL") / figures.at("oclw"));
        boost_logs += std::log(boost);
        better_logs += std::log(better);
        least = std::min(least, better);
        rows++;
    }
    if (rows == 0) return "";
    return format("oclw's speed, as a geometric mean: %.1fx Boost.Compute's, and %.1fx the better "
                  "peer's; at worst %.2fx.\n",
                  std::exp(boost_logs / rows), std::exp(better_logs / rows), least);
}

} // namespace

Tables algorithm_tables() {
    size_t large = scaled(64 * MiB, 1000), medium = std::min<size_t>(1000003, large);
    Table sizes = make_table("algorithms", "random 32-bit keys, until the result is ready");
    add_rows(sizes, "small", std::min<size_t>(10007, large), 4);
    add_rows(sizes, "medium", medium, 4);
    add_rows(sizes, "large", large, 4);
    Table kinds = make_table("algorithm-kinds", "other keys, and a new length in each run");
    add_rows(kinds, "8bit", large / 4, 1);
    add_rows(kinds, "64bit", large / 4, 8);
    add_rows(kinds, "changing", medium, 4, true);
    sizes.summary = kinds.summary = summary;
    return {sizes, kinds};
}
