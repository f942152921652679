#include "contestants/session.hpp"

#include "harness/options.hpp"
#include "harness/text.hpp"

#include <stdexcept>

namespace {

oclw_runtime *shared_runtime() {
    static oclw_runtime *rt = require(oclw_open(nullptr));
    return rt;
}

oclw_program *build(oclw_runtime *rt) {
    return oclw_program_from_source(rt, kernel_source().c_str(), nullptr);
}

} // namespace

const oclw_device_info &the_device() {
    return *require(oclw_device_query(oclw_device_at(shared_runtime(), 0)));
}

size_t platform_index() {
    size_t index = 0;
    while (require(oclw_platform_at(shared_runtime(), index))->id != the_device().platform->id)
        index++;
    return index;
}

size_t device_index() {
    size_t index = 0;
    while (the_device().platform->devices[index].id != the_device().id) index++;
    return index;
}

bool has_platform(const std::string &name) {
    for (size_t i = 0; i < oclw_platform_count(shared_runtime()); i++)
        if (name == oclw_platform_at(shared_runtime(), i)->name) return true;
    return false;
}

const std::string &kernel_source() {
    static const std::string source = read_file(options.sources / "kernels.cl");
    return source;
}

void require(oclw_status status) {
    if (status != OCLW_OK) throw std::runtime_error(oclw_error_message());
}

Session::Session(Setup setup) : setup_(setup) {
    if (setup.isolated) {
        std::string cache = fresh_folder();
        setup.desc.cache_dir = cache.c_str();
        rt = require(oclw_open(&setup.desc));
        program_ = build(rt);
    } else {
        rt = shared_runtime();
        static oclw_program *program = require(build(rt));
        program_ = program;
    }
}

Session::~Session() {
    if (setup_.isolated) {
        oclw_close(rt);
        return;
    }
    for (oclw_buffer *buffer : buffers_) oclw_buffer_free(buffer);
    oclw_wait(rt);
    oclw_clear_error(rt);
}

oclw_kernel *Session::kernel(const std::string &name) const {
    return require(oclw_program_kernel(program_, name.c_str()));
}

oclw_buffer *Session::wrap(const Array &array) {
    return buffers_.emplace_back(require(oclw_buffer_wrap(rt, array.data<void>(), array.bytes())));
}

oclw_buffer *Session::wrap_const(const Array &array) {
    return buffers_.emplace_back(
        require(oclw_buffer_wrap_const(rt, array.data<void>(), array.bytes())));
}

oclw_buffer *Session::alloc(size_t bytes) {
    return buffers_.emplace_back(require(oclw_buffer_alloc(rt, bytes)));
}

void Session::tune(oclw_kernel *kernel, oclw_range global, oclw_args args) const {
    if (!setup_.tuned) return;
    oclw_tune_desc desc = {};
    desc.launch.global = global;
    require(oclw_kernel_tune(kernel, &desc, args, nullptr));
}
