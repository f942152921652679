// Host arrays of 32-bit words, filled and checked on all cores.
#pragma once
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>

// Calls work(begin, end) on shares of [0, count) of at least `grain`. Rethrows what work throws.
void in_parallel(size_t count, size_t grain, const std::function<void(size_t, size_t)> &work);

// The inputs: words that look random, and differ for each seed.
inline uint32_t noise(size_t index, uint32_t seed = 0) {
    uint64_t mixed = (index + 1 + (uint64_t{seed} << 40)) * 0x9E3779B97F4A7C15;
    return uint32_t((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 >> 32);
}

[[noreturn]] void wrong_result(size_t index, double found, double expected);

class Array {
  public:
    explicit Array(size_t count); // from malloc, as most programs' arrays are
    Array(void *borrowed, size_t count) : memory_(borrowed, [](void *) {}), count_(count) {}

    template <class T = uint32_t> T *data() const { return static_cast<T *>(memory_.get()); }
    size_t count() const { return count_; }
    size_t bytes() const { return count_ * sizeof(uint32_t); }

    template <class Formula> void fill(Formula value) {
        auto *words = data<decltype(value(0))>();
        in_parallel(count_, grain, [&](size_t begin, size_t end) {
            for (size_t i = begin; i < end; i++) words[i] = value(i);
        });
    }

    template <class Formula> void expect(Formula value) const {
        const uint32_t *words = data();
        in_parallel(count_, grain, [&](size_t begin, size_t end) {
            for (size_t i = begin; i < end; i++)
                if (words[i] != value(i)) wrong_result(i, words[i], value(i));
        });
    }

    // With a tolerance, the words are compared as floats.
    void expect_like(const Array &reference, float tolerance = 0) const;

  private:
    static constexpr size_t grain = 1 << 18;
    std::unique_ptr<void, void (*)(void *)> memory_;
    size_t count_;
};

Array noise_array(size_t count, uint32_t seed = 0);
