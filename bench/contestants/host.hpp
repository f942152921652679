// One plain host program for two contestants: oclw with its defaults, and raw OpenCL by the book.
// The book builds with no options, sets the arguments that change, and pads each range to groups
// of 256 or 32 x 8.
#pragma once
#include "oclw.h"

#include <memory>
#include <string>
#include <variant>
#include <vector>

class Host {
  public:
    // Each of these is the host's, and lasts as long.
    struct Object {
        virtual ~Object() = default;
    };
    struct Program : Object {};
    struct Kernel : Object {};
    struct Memory : Object {
        size_t bytes = 0;
        size_t side = 0; // of a square image of RGBA bytes; 0 for a buffer
    };

    using Argument = std::variant<Memory *, cl_int, cl_float>;

    struct Launch {
        Kernel *kernel;
        oclw_range global;
        std::vector<Argument> arguments;
        oclw_range local = {};    // raw's groups, if not the usual ones
        bool needs_local = false; // the kernel works in no others, so oclw is told them too
    };

    struct Queue : Object {
        virtual void launch(const Launch &launch) = 0;
        // Waits for the launch's event. On a profiling queue, returns its time on the device in ms.
        virtual double launch_and_wait(const Launch &launch) = 0;
        virtual void tune(const Launch &) {} // the book does not

        // These all block. The last two copy from and to a buffer of the host's context.
        virtual void finish() = 0;
        virtual void write(Memory *buffer, const void *from) = 0;
        virtual void read(Memory *buffer, void *to, size_t bytes) = 0;
        virtual void load(Memory *memory, cl_mem from) = 0;
        virtual void store(Memory *memory, cl_mem to) = 0;
    };

    virtual ~Host() = default;
    virtual Program *build(const std::string &source) = 0;
    virtual Kernel *kernel(Program *program, const std::string &name) = 0; // one for each thread
    virtual Memory *buffer(size_t bytes) = 0;
    virtual Memory *image(size_t side) = 0;
    virtual Queue *new_queue(bool profiling = false) = 0;

    Queue *queue = nullptr; // the default one

  protected:
    template <class Made> Made *keep(Made made) {
        return static_cast<Made *>(
            objects_.emplace_back(std::make_unique<Made>(std::move(made))).get());
    }

  private:
    std::vector<std::unique_ptr<Object>> objects_;
};

std::unique_ptr<Host> oclw_host(const oclw_desc &desc = {});
std::unique_ptr<Host> book_host(); // in raw::context()
// In a context of its own, for a process that opens no runtime of oclw's.
std::unique_ptr<Host> book_host(size_t platform, size_t device);

// For "oclw" or "raw": a host that lasts for the whole run.
Host &shared_host(const std::string &column);
