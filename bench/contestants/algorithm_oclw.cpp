// The algorithms' jobs on oclw.
#include "contestants/algorithm.hpp"
#include "contestants/session.hpp"
#include "harness/measure.hpp"

namespace {

class OnOclw {
  public:
    OnOclw(Algorithm job, const KeysPtr &keys)
        : job_(job), keys_(keys), type_(keys->width == 1   ? OCLW_TYPE_UCHAR
                                        : keys->width == 4 ? OCLW_TYPE_UINT
                                                           : OCLW_TYPE_ULONG),
          input_(upload(keys->bytes.data(), keys->bytes.size())),
          indices_(upload(keys->indices.data(), keys->indices.size() * 4)),
          output_(session_.alloc(job == Algorithm::Histogram ? 1024
                                 : keys->has_outputs(job)    ? keys->bytes.size()
                                                             : keys->width)),
          values_(session_.alloc(keys->indices.size() * 4)), word_(session_.alloc(8)),
          offsets_(keys->offsets.empty() || keys->row_length
                       ? nullptr
                       : upload(keys->offsets.data(), keys->offsets.size() * 4)) {}

    double run(size_t n) {
        if (sorts(job_)) restore(output_, input_);
        if (job_ == Algorithm::Pairs) restore(values_, indices_);
        return milliseconds([&] { work(n); });
    }

    Answer answer() {
        Answer answer = {number_, std::vector<uint8_t>(oclw_buffer_size(output_)),
                         std::vector<uint32_t>(keys_->indices.size())};
        require(oclw_buffer_read(output_, 0, answer.keys.size(), answer.keys.data()));
        require(oclw_buffer_read(values_, 0, answer.values.size() * 4, answer.values.data()));
        return answer;
    }

  private:
    using Slice = std::unique_ptr<oclw_buffer, oclw_status (*)(oclw_buffer *)>;

    static Slice first(oclw_buffer *buffer, size_t bytes) {
        if (bytes >= oclw_buffer_size(buffer)) return {buffer, [](auto *) { return OCLW_OK; }};
        return {require(oclw_buffer_slice(buffer, 0, bytes)), oclw_buffer_free};
    }

    oclw_buffer *upload(const void *data, size_t bytes) {
        oclw_buffer *buffer = session_.alloc(bytes);
        require(oclw_buffer_write(buffer, 0, bytes, data));
        return buffer;
    }

    void restore(oclw_buffer *to, oclw_buffer *from) const {
        oclw_buffer_copy(to, 0, from, 0, oclw_buffer_size(from), nullptr);
        require(oclw_wait(session_.rt));
    }

    template <class Desc> Desc by_segments() const {
        Desc desc = {};
        desc.row_length = keys_->row_length;
        desc.offsets = offsets_;
        return desc;
    }

    void work(size_t n) {
        Slice from = first(input_, n * keys_->width), to = first(output_, n * keys_->width);
        oclw_reduce_desc argmax = {};
        argmax.op = OCLW_MAX;
        argmax.where = word_;
        auto sum = by_segments<oclw_reduce_desc>();
        auto scan = by_segments<oclw_scan_desc>();
        auto sort = by_segments<oclw_sort_desc>();
        sort.first = keys_->first;
        switch (job_) {
        case Algorithm::Copy:
            oclw_buffer_copy(output_, 0, input_, 0, n * keys_->width, nullptr);
            break;
        case Algorithm::Map: oclw_map(output_, from.get(), type_, "3 * x + 1", nullptr); break;
        case Algorithm::Histogram:
            oclw_histogram(output_, from.get(), type_, "x & 255", nullptr);
            break;
        case Algorithm::Uniform:
            oclw_map(to.get(), nullptr, OCLW_TYPE_FLOAT, "oclw_uniform(1, i)", nullptr);
            break;
        case Algorithm::Sum: oclw_reduce(output_, from.get(), type_, &sum); break;
        case Algorithm::Argmax: oclw_reduce(output_, from.get(), type_, &argmax); break;
        case Algorithm::Scan: oclw_scan(to.get(), from.get(), type_, &scan); break;
        case Algorithm::Select:
            oclw_select(to.get(), word_, from.get(), type_, "x & 1", nullptr);
            break;
        case Algorithm::Sort: oclw_sort(to.get(), nullptr, type_, &sort); break;
        case Algorithm::Pairs: oclw_sort(to.get(), first(values_, n * 4).get(), type_, nullptr);
        }
        if (job_ == Algorithm::Sum && keys_->offsets.empty())
            require(oclw_buffer_read(output_, 0, keys_->width, &number_));
        else if (job_ == Algorithm::Argmax || job_ == Algorithm::Select)
            require(oclw_buffer_read(word_, 0, 8, &number_));
        else
            require(oclw_wait(session_.rt));
    }

    Session session_;
    Algorithm job_;
    KeysPtr keys_;
    oclw_type type_;
    oclw_buffer *input_, *indices_, *output_, *values_, *word_, *offsets_;
    uint64_t number_ = 0;
};

} // namespace

Runner oclw_runner(Algorithm job, const KeysPtr &keys) {
    auto on = std::make_shared<OnOclw>(job, keys);
    return {[on](size_t n) { return on->run(n); }, [on] { return on->answer(); }};
}
