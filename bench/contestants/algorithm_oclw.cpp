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
          output_(session_.alloc(job >= Algorithm::Scan ? keys->bytes.size() : keys->width)),
          values_(session_.alloc(keys->indices.size() * 4)), word_(session_.alloc(8)) {}

    double run(size_t n) {
        if (job_ >= Algorithm::Sort) restore(output_, input_);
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

    void work(size_t n) {
        Slice from = first(input_, n * keys_->width), to = first(output_, n * keys_->width);
        oclw_reduce_desc argmax = {};
        argmax.op = OCLW_MAX;
        argmax.where = word_;
        switch (job_) {
        case Algorithm::Sum: oclw_reduce(output_, from.get(), type_, nullptr); break;
        case Algorithm::Argmax: oclw_reduce(output_, from.get(), type_, &argmax); break;
        case Algorithm::Scan: oclw_scan(to.get(), from.get(), type_, nullptr); break;
        case Algorithm::Select:
            oclw_select(to.get(), word_, from.get(), type_, "x & 1", nullptr);
            break;
        case Algorithm::Sort: oclw_sort(to.get(), nullptr, type_, nullptr); break;
        case Algorithm::Pairs: oclw_sort(to.get(), first(values_, n * 4).get(), type_, nullptr);
        }
        if (job_ == Algorithm::Sum)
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
    oclw_buffer *input_, *indices_, *output_, *values_, *word_;
    uint64_t number_ = 0;
};

} // namespace

Runner oclw_runner(Algorithm job, const KeysPtr &keys) {
    auto on = std::make_shared<OnOclw>(job, keys);
    return {[on](size_t n) { return on->run(n); }, [on] { return on->answer(); }};
}
