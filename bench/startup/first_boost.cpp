#include "first.h"

#include <boost/compute/algorithm/copy.hpp>
#include <boost/compute/container/vector.hpp>
#include <boost/compute/core.hpp>

namespace compute = boost::compute;

int main(int argc, char **argv) try {
    if (argc != 4) return EXIT_FAILURE;
    compute::device device =
        compute::system::platforms().at(platform_index(argv)).devices().at(device_index(argv));
    if (only_opens(argv)) return EXIT_SUCCESS;

    std::vector<int> y(ITEMS);
    compute::context context(device);
    compute::command_queue queue(context, device);
    compute::kernel kernel(compute::program::build_with_source(source, context), "increment");
    compute::vector<int> buffer(y.begin(), y.end(), queue);
    kernel.set_arg(0, buffer);
    queue.enqueue_1d_range_kernel(kernel, 0, ITEMS, 0);
    compute::copy(buffer.begin(), buffer.end(), y.begin(), queue);
    return exit_status(y.data());
} catch (const std::exception &) {
    return EXIT_FAILURE;
}
