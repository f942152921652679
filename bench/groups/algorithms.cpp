// The algorithms, beside other libraries' and, on a CPU, beside plain C++.
#include "contestants/algorithm.hpp"
#include "contestants/session.hpp"
#include "groups/groups.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace {

// What a row of the table runs on.
struct Input {
    size_t count, width = 4;
    size_t row_length = 0, first = 0;
    bool skewed = false;   // segments of which half are up to 21 keys, and a few an eighth of all
    bool equal = false;    // the keys are all the same
    bool changing = false; // each run has a new length, from half of the keys to all
};

std::vector<uint32_t> make_offsets(const Input &input) {
    if (!input.row_length && !input.skewed) return {};
    std::vector<uint32_t> offsets = {0};
    for (size_t at = 0; at < input.count; offsets.push_back(uint32_t(at))) {
        double skewed = 20 * 0x1p32 / (noise(offsets.size(), 1) + 1.0) - 19;
        at += input.skewed ? std::min(size_t(skewed), input.count / 8) : input.row_length;
        at = std::min(at, input.count);
    }
    return offsets;
}

KeysPtr make_keys(Algorithm job, const Input &input) {
    size_t count = input.count, width = input.width;
    auto keys = std::make_shared<Keys>(
        Keys{count, width, {}, {}, make_offsets(input), input.row_length, input.first});
    Array words = noise_array((count * width + 3) / 4);
    keys->bytes.assign(words.data<uint8_t>(), words.data<uint8_t>() + count * width);
    if (input.equal) std::fill(keys->bytes.begin(), keys->bytes.end(), 7);
    keys->indices.resize(job == Algorithm::Pairs ? count : 0);
    std::iota(keys->indices.begin(), keys->indices.end(), 0);
    return keys;
}

// Sorting again would take longer than the benchmark. So the keys must rise, and the same sum of
// hashes shows that they, and the pairs, are the same ones.
template <class T>
bool is_sorted_input(const Keys &keys, size_t start, size_t end, const Answer &answer) {
    const T *from = keys.as<T>(), *to = reinterpret_cast<const T *>(answer.keys.data());
    bool pairs = !keys.indices.empty();
    if (pairs && answer.values.size() < end) return false;
    uint64_t balance = 0;
    for (size_t i = start; i < end; i++)
        balance += uint64_t{noise(from[i], pairs ? uint32_t(i) : 0)} -
                   noise(to[i], pairs ? answer.values[i] : 0);
    const T *ordered = keys.first ? to + keys.first : to + end;
    return balance == 0 && std::is_sorted(to + start, ordered) &&
           std::all_of(ordered, to + end, [&](T key) { return key >= ordered[-1]; });
}

template <class T> bool are_right_segments(Algorithm job, const Keys &keys, const Answer &answer) {
    const T *from = keys.as<T>(), *to = reinterpret_cast<const T *>(answer.keys.data());
    size_t wrong = 0;
    for (size_t s = 0; s + 1 < keys.offsets.size(); s++) {
        T sum = 0;
        for (size_t i = keys.offsets[s]; i < keys.offsets[s + 1]; sum += from[i++])
            wrong += job == Algorithm::Scan && to[i] != sum;
        wrong += job == Algorithm::Sum && to[s] != sum;
        wrong +=
            sorts(job) && !is_sorted_input<T>(keys, keys.offsets[s], keys.offsets[s + 1], answer);
    }
    return !wrong;
}

bool is_histogram(const Keys &keys, const Answer &answer) {
    std::vector<uint32_t> counts(256);
    for (size_t i = 0; i < keys.count; i++) counts[keys.as<uint32_t>()[i] & 255]++;
    return std::equal(counts.begin(), counts.end(),
                      reinterpret_cast<const uint32_t *>(answer.keys.data()));
}

bool look_uniform(const float *numbers, size_t n) {
    return std::all_of(numbers, numbers + n, [](float x) { return x >= 0 && x <= 1; }) &&
           std::abs(std::accumulate(numbers, numbers + n, 0.0) / double(n) - 0.5) <
               2 / std::sqrt(n);
}

template <class T> bool is_right(Algorithm job, const Keys &keys, size_t n, const Answer &answer) {
    const T *from = keys.as<T>(), *to = reinterpret_cast<const T *>(answer.keys.data());
    if (!keys.offsets.empty()) return are_right_segments<T>(job, keys, answer);
    if (job == Algorithm::Histogram) return is_histogram(keys, answer);
    if (job == Algorithm::Sum) return answer.number == std::accumulate(from, from + n, T{});
    if (job == Algorithm::Argmax) // Libraries differ in which of equal keys they find.
        return answer.number < n && from[answer.number] == *std::max_element(from, from + n);
    if (answer.keys.size() < n * sizeof(T)) return false;
    if (sorts(job)) return is_sorted_input<T>(keys, 0, n, answer);
    if (job == Algorithm::Uniform) return look_uniform(reinterpret_cast<const float *>(to), n);
    if (job == Algorithm::Copy) return std::equal(from, from + n, to);
    if (job == Algorithm::Map)
        return std::equal(from, from + n, to, [](T x, T y) { return y == T(3 * x + 1); });
    T sum = 0;
    size_t kept = 0, wrong = 0;
    for (size_t i = 0; i < n; i++) {
        wrong += job == Algorithm::Scan ? to[i] != sum : (from[i] & 1) & (to[kept] != from[i]);
        sum += from[i];
        kept += from[i] & 1;
    }
    return !wrong && (job == Algorithm::Scan || answer.number == kept);
}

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

void add_row(Table &table, Algorithm job, const std::string &suffix, const Input &input) {
    Row row = {format("%s-%s %zu", algorithm_names[int(job)], suffix.c_str(), input.count), {}};
    auto shared = std::make_shared<std::weak_ptr<const Keys>>(); // while the row runs
    for (size_t column = 0; column < table.columns.size(); column++) {
        auto prepare = [=] {
            KeysPtr keys = shared->lock();
            if (!keys) *shared = keys = make_keys(job, input);
            return trial(libraries[column].second(job, keys), job, keys, input.changing);
        };
        row.contestants.push_back({table.columns[column], "", prepare});
    }
    table.rows.push_back(std::move(row));
}

void add_rows(Table &table, const char *suffix, const Input &input) {
    for (int index = 0; index <= int(Algorithm::Pairs); index++)
        add_row(table, Algorithm(index), suffix, input);
}

void add_map_rows(Table &table, const std::string &suffix, size_t count) {
    Input equal = {count};
    equal.equal = true;
    for (Algorithm job : {Algorithm::Copy, Algorithm::Map}) {
        add_row(table, job, suffix, {count});
        add_row(table, job, "8bit-" + suffix, {count, 1});
    }
    add_row(table, Algorithm::Uniform, suffix, {count});
    add_row(table, Algorithm::Histogram, suffix, {count});
    add_row(table, Algorithm::Histogram, "equal-" + suffix, equal);
}

void add_segment_rows(Table &table, const std::string &suffix, size_t count) {
    for (Algorithm job : {Algorithm::Sum, Algorithm::Scan, Algorithm::Sort}) {
        for (size_t length : {3, 250, 1000000})
            if (2 * length <= count)
                add_row(table, job, format("rows%zu-", length) + suffix,
                        {count - count % length, 4, length});
        add_row(table, job, "skewed-" + suffix, {count, 4, 0, 0, true});
    }
    for (size_t first : {10, 1000})
        add_row(table, Algorithm::Sort, format("first%zu-", first) + suffix, {count, 4, 0, first});
}

std::string summary(const Results &results) {
    double better_logs = 0, least = INFINITY, rows = 0;
    for (const auto &[name, figures] : results) {
        double better = INFINITY;
        if (!figures.count("oclw") || name.rfind("copy", 0) == 0) continue;
        for (const char *peer : {"PyOpenCL", "Boost.Compute"})
            if (figures.count(peer))
                better = std::min(better, figures.at(peer) / figures.at("oclw"));
        if (std::isinf(better)) continue;
        better_logs += std::log(better);
        least = std::min(least, better);
        rows++;
    }
    if (rows == 0) return "";
    return format(
        "oclw's speed over the better peer's, where one has the job: %.1fx as a geometric "
        "mean, and at worst %.2fx.\n",
        std::exp(better_logs / rows), least);
}

} // namespace

Tables algorithm_tables() {
    size_t large = scaled(64 * MiB, 1000), medium = std::min<size_t>(1000003, large);
    Table sizes = make_table("algorithms", "random 32-bit keys, until the result is ready");
    Table maps = make_table("algorithm-maps", "maps, random numbers, and histograms of 256 bins");
    Table segments =
        make_table("algorithm-segments", "each row or segment by itself, and the first k");
    const std::pair<const char *, size_t> counts[] = {
        {"small", std::min<size_t>(10007, large)}, {"medium", medium}, {"large", large}};
    for (const auto &[suffix, count] : counts) {
        add_rows(sizes, suffix, {count});
        add_map_rows(maps, suffix, count);
        add_segment_rows(segments, suffix, count);
    }
    Table kinds = make_table("algorithm-kinds", "other keys, and a new length in each run");
    Input changing = {medium};
    changing.changing = true;
    add_rows(kinds, "8bit", {large / 4, 1});
    add_rows(kinds, "64bit", {large / 4, 8});
    add_rows(kinds, "changing", changing);
    sizes.summary = maps.summary = segments.summary = kinds.summary = summary;
    return {sizes, maps, segments, kinds};
}
