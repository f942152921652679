// The jobs that libraries of algorithms are compared on, and what a contestant has to provide.
#pragma once
#include "harness/table.hpp"

#include <cstdint>

// Select keeps the odd keys. Pairs sorts the keys with their 32-bit indices as values. Map gives
// 3 * key + 1, Histogram counts the keys' lowest bytes, and Uniform makes a float for each key.
enum class Algorithm { Sum, Argmax, Scan, Select, Sort, Pairs, Copy, Map, Histogram, Uniform };
inline const char *const algorithm_names[] = {"sum",   "argmax", "scan", "select",    "sort",
                                              "pairs", "copy",   "map",  "histogram", "uniform"};

inline bool sorts(Algorithm job) { return job == Algorithm::Sort || job == Algorithm::Pairs; }

// Random unsigned keys, which are on the device before the clock starts.
struct Keys {
    size_t count, width; // in bytes: 1, 4 or 8
    std::vector<uint8_t> bytes;
    std::vector<uint32_t> indices; // for Pairs
    std::vector<uint32_t> offsets; // of the rows or segments, if Sum, Scan or Sort has any
    size_t row_length;             // if those are all alike
    size_t first;                  // if only so many need be sorted

    bool has_outputs(Algorithm job) const { return job >= Algorithm::Scan || !offsets.empty(); }
    template <class T> const T *as() const { return reinterpret_cast<const T *>(bytes.data()); }
};

struct Answer {
    uint64_t number = 0; // the sum, the index, or how many were kept
    std::vector<uint8_t> keys;
    std::vector<uint32_t> values;
};

struct Runner {
    // Works on the first n keys, and returns the milliseconds until its work was done and its
    // number on the host. Putting back what a sort has changed does not count.
    std::function<double(size_t n)> run;
    std::function<Answer()> answer; // of the last run; its arrays may be longer than needed
};

using KeysPtr = std::shared_ptr<const Keys>;

Runner oclw_runner(Algorithm job, const KeysPtr &keys);
Runner boost_runner(Algorithm job, const KeysPtr &keys);
Runner python_runner(Algorithm job, const KeysPtr &keys);
Runner plain_runner(Algorithm job, const KeysPtr &keys);

// Calls visit with a zero of the keys' type.
template <class Visit> auto with_key_type(const Keys &keys, Visit visit) {
    if (keys.width == 1) return visit(uint8_t{});
    return keys.width == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}
