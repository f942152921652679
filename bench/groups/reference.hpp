// Runs the chainable kernels of kernels.cl on the host, with no OpenCL involved.
#pragma once
#include "contestants/workload.hpp"

constexpr size_t graph_degree = 4; // as in kernels.cl
constexpr uint32_t unreached = 0xFFFFFFFF;

// Applies the problem's kernels to the input in order, `steps` times over.
Array reference_chain(const Problem &problem, Array input);
