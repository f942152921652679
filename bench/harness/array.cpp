#include "harness/array.hpp"

#include "harness/text.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <stdexcept>
#include <thread>
#include <vector>

void in_parallel(size_t count, size_t grain, const std::function<void(size_t, size_t)> &work) {
    static const size_t cores = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
    size_t shares = std::clamp(count / grain, size_t{1}, cores);
    std::vector<std::future<void>> others;
    for (size_t s = 1; s < shares; s++)
        others.push_back(
            std::async(std::launch::async, work, count * s / shares, count * (s + 1) / shares));
    work(0, count / shares);
    for (auto &other : others) other.get();
}

void wrong_result(size_t index, double found, double expected) {
    throw std::runtime_error(
        format("wrong result: item %zu is %.10g, not %.10g", index, found, expected));
}

Array::Array(size_t count)
    : memory_(std::malloc(count * sizeof(uint32_t)), std::free), count_(count) {
    if (!memory_) throw std::runtime_error("the host has no room for " + size_text(bytes()));
}

void Array::expect_like(const Array &reference, float tolerance) const {
    if (tolerance == 0) return expect([&](size_t i) { return reference.data()[i]; });
    const float *found = data<float>(), *expected = reference.data<float>();
    in_parallel(count_, grain, [&](size_t begin, size_t end) {
        for (size_t i = begin; i < end; i++)
            if (!(std::abs(found[i] - expected[i]) <= tolerance))
                wrong_result(i, found[i], expected[i]);
    });
}

Array noise_array(size_t count, uint32_t seed) {
    Array array(count);
    array.fill([=](size_t i) { return noise(i, seed); });
    return array;
}
