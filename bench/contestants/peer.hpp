// What the jobs need of raw OpenCL or of a C++ wrapper. Each job is written once against this, and
// each peer implements it with the calls that its own tutorial uses.
#pragma once
#include "harness/array.hpp"
#include "oclw.h"

#include <initializer_list>
#include <string>

struct Buffer {
    virtual ~Buffer() = default;
};
using BufferPtr = std::shared_ptr<Buffer>;

// A buffer or a uint.
struct Arg {
    Arg(const BufferPtr &memory) : buffer(memory.get()) {}
    Arg(size_t value) : number(cl_uint(value)) {}
    const Buffer *buffer = nullptr;
    cl_uint number = 0;
};
using Args = std::initializer_list<Arg>;

class Kernel {
  public:
    virtual ~Kernel() = default;
    virtual void set(Args args) = 0;
    virtual void enqueue(const oclw_range &global) = 0;

    void launch(const oclw_range &global, Args args) {
        set(args);
        enqueue(global);
    }
};
using KernelPtr = std::shared_ptr<Kernel>;

// How host arrays reach the device.
enum class Transfer {
    Copy, // read and write a kept buffer
    Wrap, // CL_MEM_USE_HOST_PTR, read and written with the wrapped pointer
    Map   // CL_MEM_USE_HOST_PTR, mapped and unmapped
};

struct Style {
    Transfer transfer = Transfer::Copy;
    bool fast = false; // goes beyond the tutorial
};

enum class Wait { No, Yes };

// One in-order queue, in the context that all peers of its kind share.
class Peer {
  public:
    explicit Peer(Style chosen) : style(chosen) {}
    virtual ~Peer() = default;

    virtual std::shared_ptr<Peer> another_queue() const = 0;
    virtual KernelPtr kernel(const std::string &name) = 0;
    virtual BufferPtr alloc(size_t bytes) = 0;
    virtual BufferPtr temporary(size_t bytes) { return alloc(bytes); }
    virtual BufferPtr wrap(const Array &array) = 0;

    virtual void write(const Buffer &buffer, const Array &from, Wait wait) = 0;
    virtual void read(const Buffer &buffer, const Array &to, Wait wait) = 0;
    virtual cl_uint read_word(const Buffer &buffer);
    virtual void map(const Buffer &buffer, cl_map_flags flags, size_t bytes, Wait wait) = 0;
    virtual void unmap(const Buffer &buffer, void *mapped) = 0;
    virtual void flush() = 0;
    virtual void finish() = 0;

    const Style style;
};
using PeerPtr = std::shared_ptr<Peer>;

PeerPtr raw_peer(Style style);
PeerPtr opencl_hpp_peer(Style style);
PeerPtr boost_compute_peer(Style style);

enum class Flow { In, Out, InOut }; // as the kernels see it

// A host array and its buffer, kept in step in the peer's style. It starts out on the device.
class Mirror {
  public:
    Mirror(PeerPtr peer, const Array &array, Flow flow);
    Mirror(const Mirror &) = delete;
    Mirror &operator=(const Mirror &) = delete;
    ~Mirror();

    void to_device(Wait wait = Wait::Yes);
    void to_host(Wait wait = Wait::Yes);

    BufferPtr buffer;

  private:
    PeerPtr peer_;
    const Array &array_;
    Flow flow_;
    bool on_host_ = false;
};

std::shared_ptr<Mirror> mirror(const PeerPtr &peer, const Array &array, Flow flow = Flow::InOut);
