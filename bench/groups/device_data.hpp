// Bytes in raw::context() that the device itself fills and compares, in far less time than they
// would take to cross the bus. Every call blocks.
#pragma once
#include "contestants/raw.hpp"

#include <optional>

class DeviceData {
  public:
    explicit DeviceData(size_t bytes) : bytes_(bytes), mem_(raw::buffer(bytes)) {}

    size_t bytes() const { return bytes_; }
    cl_mem mem() const { return mem_.get(); }

    void fill_with_bytes(cl_uint seed);
    void fill_with_floats(cl_uint seed); // from -1 to 1

    // The index of the first that is further than the tolerance from the other's.
    std::optional<size_t> first_other_byte(const DeviceData &other, cl_int tolerance) const;
    std::optional<size_t> first_other_float(const DeviceData &other, cl_float tolerance) const;

  private:
    size_t bytes_;
    raw::Owned<cl_mem> mem_;
};
