// The algorithms' jobs on Boost.Compute.
#include "contestants/algorithm.hpp"
#include "contestants/session.hpp"
#include "harness/measure.hpp"

#include <boost/compute/algorithm.hpp>
#include <boost/compute/container/vector.hpp>
#include <boost/compute/random/mersenne_twister_engine.hpp>
#include <boost/compute/random/uniform_real_distribution.hpp>

namespace compute = boost::compute;

namespace {

compute::command_queue &queue() {
    static const compute::device device(the_device().id);
    static compute::command_queue shared(compute::context(device), device);
    return shared;
}

// Boost.Compute knows segments by a number for each key.
std::vector<uint32_t> segment_numbers(const Keys &keys) {
    std::vector<uint32_t> numbers;
    for (size_t s = 1; s < keys.offsets.size(); s++) numbers.resize(keys.offsets[s], uint32_t(s));
    return numbers;
}

template <class T> class OnBoost {
  public:
    OnBoost(Algorithm job, const Keys &keys)
        : job_(job), input_(keys.as<T>(), keys.as<T>() + keys.count, queue()),
          output_(keys.has_outputs(job) ? keys.count : 0, queue().get_context()),
          indices_(keys.indices.begin(), keys.indices.end(), queue()),
          values_(std::max(keys.indices.size(), keys.offsets.size()), queue().get_context()),
          segments_(segment_numbers(keys), queue()), engine_(queue()) {}

    double run(size_t n) {
        if (sorts(job_)) compute::copy(input_.begin(), input_.end(), output_.begin(), queue());
        compute::copy(indices_.begin(), indices_.end(), values_.begin(), queue());
        queue().finish();
        return milliseconds([&] {
            work(std::ptrdiff_t(n));
            queue().finish();
        });
    }

    Answer answer() {
        Answer answer = {number_, std::vector<uint8_t>(output_.size() * sizeof(T)),
                         std::vector<uint32_t>(values_.size())};
        compute::copy(output_.begin(), output_.end(), reinterpret_cast<T *>(answer.keys.data()),
                      queue());
        compute::copy(values_.begin(), values_.end(), answer.values.begin(), queue());
        return answer;
    }

  private:
    void work(std::ptrdiff_t n) {
        BOOST_COMPUTE_FUNCTION(int, odd, (T x), { return x & 1; });
        BOOST_COMPUTE_FUNCTION(T, affine, (T x), { return 3 * x + 1; });
        auto from = input_.begin(), to = output_.begin();
        T sum = 0;
        switch (job_) {
        case Algorithm::Histogram: break;
        case Algorithm::Copy: compute::copy(from, from + n, to, queue()); break;
        case Algorithm::Map: compute::transform(from, from + n, to, affine, queue()); break;
        case Algorithm::Uniform: {
            auto floats = compute::make_buffer_iterator<float>(output_.get_buffer());
            compute::uniform_real_distribution<float>().generate(floats, floats + n, engine_,
                                                                 queue());
            break;
        }
        case Algorithm::Sum:
            if (!segments_.empty()) {
                compute::reduce_by_key(segments_.begin(), segments_.end(), from, values_.begin(),
                                       to, queue());
                break;
            }
            compute::reduce(from, from + n, &sum, queue());
            number_ = sum;
            break;
        case Algorithm::Argmax:
            number_ = compute::max_element(from, from + n, queue()).get_index();
            break;
        case Algorithm::Scan: compute::exclusive_scan(from, from + n, to, queue()); break;
        case Algorithm::Select:
            number_ = compute::copy_if(from, from + n, to, odd, queue()).get_index();
            break;
        case Algorithm::Sort: compute::sort(to, to + n, queue()); break;
        case Algorithm::Pairs: compute::sort_by_key(to, to + n, values_.begin(), queue());
        }
    }

    Algorithm job_;
    compute::vector<T> input_, output_;
    compute::vector<uint32_t> indices_, values_, segments_;
    compute::mt19937 engine_;
    uint64_t number_ = 0;
};

} // namespace

Runner boost_runner(Algorithm job, const KeysPtr &keys) {
    if (job == Algorithm::Histogram || keys->first ||
        (!keys->offsets.empty() && job != Algorithm::Sum))
        throw Unavailable("Boost.Compute has no such algorithm");
    return with_key_type(*keys, [&](auto zero) -> Runner {
        auto on = std::make_shared<OnBoost<decltype(zero)>>(job, *keys);
        return {[on](size_t n) { return on->run(n); }, [on] { return on->answer(); }};
    });
}
