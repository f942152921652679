// The algorithms' jobs as plain loops and std::sort, on one core of the host.
#include "contestants/algorithm.hpp"
#include "harness/measure.hpp"

#include <algorithm>

namespace {

template <class T> uint64_t loop(Algorithm job, const T *from, size_t n, T *to) {
    T sum = 0;
    size_t kept = 0;
    switch (job) {
    case Algorithm::Sum:
        for (size_t i = 0; i < n; i++) sum += from[i];
        return sum;
    case Algorithm::Argmax: return uint64_t(std::max_element(from, from + n) - from);
    case Algorithm::Scan:
        for (size_t i = 0; i < n; i++) to[i] = sum, sum += from[i];
        return 0;
    case Algorithm::Select: // with no branch, which would be several times slower
        for (size_t i = 0; i < n; i++) to[kept] = from[i], kept += from[i] & 1;
        return kept;
    case Algorithm::Copy: std::copy(from, from + n, to); return 0;
    case Algorithm::Map:
        std::transform(from, from + n, to, [](T x) { return T(3 * x + 1); });
        return 0;
    case Algorithm::Histogram:
        std::fill(to, to + 256, 0);
        for (size_t i = 0; i < n; i++) to[from[i] & 255]++;
        return 0;
    default: std::sort(to, to + n); return 0;
    }
}

template <class T> double run(Algorithm job, const Keys &keys, size_t n, Answer &answer) {
    const T *from = keys.as<T>();
    T *to = reinterpret_cast<T *>(answer.keys.data());
    if (job == Algorithm::Sort) std::copy(from, from + n, to);
    if (keys.first) return milliseconds([&] { std::partial_sort(to, to + keys.first, to + n); });
    if (!keys.offsets.empty())
        return milliseconds([&] {
            for (size_t s = 0; s + 1 < keys.offsets.size(); s++) {
                size_t start = keys.offsets[s];
                uint64_t sum = loop(job, from + start, keys.offsets[s + 1] - start, to + start);
                if (job == Algorithm::Sum) to[s] = T(sum);
            }
        });
    if (job != Algorithm::Pairs)
        return milliseconds([&] { answer.number = loop(job, from, n, to); });
    std::vector<std::pair<T, uint32_t>> pairs(n);
    for (size_t i = 0; i < n; i++) pairs[i] = {from[i], keys.indices[i]};
    double spent = milliseconds([&] { std::sort(pairs.begin(), pairs.end()); });
    for (size_t i = 0; i < n; i++) std::tie(to[i], answer.values[i]) = pairs[i];
    return spent;
}

} // namespace

Runner plain_runner(Algorithm job, const KeysPtr &keys) {
    if (job == Algorithm::Uniform) throw Unavailable("plain C++ has no such generator");
    auto answer = std::make_shared<Answer>(Answer{0, keys->bytes, keys->indices});
    auto timed_run = [=](size_t n) {
        return with_key_type(
            *keys, [&](auto zero) { return run<decltype(zero)>(job, *keys, n, *answer); });
    };
    return {timed_run, [answer] { return *answer; }};
}
