// Round trips from 4 KiB to 4 GiB, against the best of raw copying and raw CL_MEM_USE_HOST_PTR.
#include "groups/basics.hpp"
#include "groups/groups.hpp"
#include "harness/options.hpp"
#include "harness/text.hpp"

namespace {

const size_t sizes[] = {4 * KiB,      16 * KiB + 12, 64 * KiB,     256 * KiB + 4,  MiB,
                        4 * MiB + 28, 16 * MiB,      64 * MiB + 4, 512 * MiB + 12, 4 * GiB};

Workload one_shot(size_t items) {
    Workload work = round_trip(items);
    work.on_oclw = [=](Session &session, const Job &job) {
        oclw_kernel *kernel = session.kernel("increment");
        return Solver{[=, &job, rt = session.rt, &array = job.arrays[0]] {
            oclw_buffer *y = oclw_buffer_wrap(rt, array.data(), array.bytes());
            oclw_run(kernel, oclw_1d(items), y, items);
            require(oclw_buffer_free(y));
            take_host_turn(job);
        }};
    };
    work.on_peer = [=, kept = work.on_peer](const PeerPtr &peer, const Job &job) {
        // A device buffer can be kept from one array to the next; a wrap cannot.
        if (peer->style.transfer == Transfer::Copy) return kept(peer, job);
        KernelPtr kernel = peer->kernel("increment");
        return Solver{[=, &job] {
            Mirror y(peer, job.arrays[0], Flow::InOut);
            kernel->launch(oclw_1d(items), {y.buffer, items});
            y.to_host();
            take_host_turn(job);
        }};
    };
    return work;
}

Table sweep(const char *group, const char *title, Workload (*workload)(size_t)) {
    Table table = {group, title, raw_columns, {}};
    const oclw_device_info &device = the_device();
    for (size_t bytes : sizes) {
        if (bytes > scaled(4 * GiB, 4 * KiB) || bytes > device.max_allocation ||
            bytes > device.global_memory / 6)
            break;
        Row row = against_raw(size_text(bytes), workload(bytes / 4));
        // To save time, the largest wraps are only read and written, and not also mapped.
        if (bytes >= 512 * MiB) row.contestants.pop_back();
        table.rows.push_back(row);
    }
    return table;
}

} // namespace

Tables sweep_tables() {
    return {sweep("sweep-kept", "round trip of a kept wrap", round_trip),
            sweep("sweep-once", "wrap, launch, free", one_shot)};
}
