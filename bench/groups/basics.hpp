// Workloads of one kernel, which several groups use.
#pragma once
#include "contestants/workload.hpp"

Workload round_trip(size_t items); // a host array goes up, is incremented, and comes back
Workload launches(size_t count);   // tiny launches with four unchanging arguments
Workload temporaries(size_t count, size_t result_bytes);

// These work on data that stays on the device.
Workload increment(size_t items);
Workload transpose(size_t side);
Workload churn(size_t items, size_t rounds);

constexpr size_t axpy_factor = 3, churn_multiplier = 1664525;

// Ends a round trip. The host changes the array too, so a skipped upload fails the check.
inline void take_host_turn(const Job &job) { ++*job.arrays[0].data(); }

// A solver for oclw whose result stays on the device, in `result`, until it is collected.
Solver resident(const Session &session, oclw_buffer *result, std::function<void()> enqueue);
