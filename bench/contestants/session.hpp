// oclw's side of a trial: a runtime, the kernels, and buffers that are freed when it ends.
#pragma once
#include "harness/array.hpp"
#include "oclw.h"

#include <string>
#include <vector>

const oclw_device_info &the_device(); // oclw's device 0, which every contestant uses
size_t platform_index();              // of that device, in the loader's order
size_t device_index();                // within its platform
bool has_platform(const std::string &name);
const std::string &kernel_source();

// These throw oclw's message.
void require(oclw_status status);
template <class T> T *require(T *handle) {
    if (!handle) require(OCLW_ERROR_NULL_HANDLE);
    return handle;
}

struct Setup {
    // Opens a runtime of its own, with an empty cache. Otherwise trials share a default one.
    bool isolated = false;
    bool tuned = false; // needs isolation, or the winners would reach other rows
    oclw_desc desc = {};
};

inline const Setup isolated = {true}, tuned = {true, true};

class Session {
  public:
    explicit Session(Setup setup = {});
    Session(const Session &) = delete;
    Session &operator=(const Session &) = delete;
    ~Session();

    oclw_kernel *kernel(const std::string &name) const;
    oclw_buffer *wrap(const Array &array);
    oclw_buffer *wrap_const(const Array &array);
    oclw_buffer *alloc(size_t bytes);
    // Does nothing unless the session is a tuned one.
    void tune(oclw_kernel *kernel, oclw_range global, oclw_args args) const;

    oclw_runtime *rt = nullptr;

  private:
    Setup setup_;
    oclw_program *program_ = nullptr;
    std::vector<oclw_buffer *> buffers_;
};
