// Long runs of small launches, as lists of steps that oclw, raw OpenCL and the host all follow.
#pragma once
#include "contestants/workload.hpp"

// Words of one of a script's arrays.
struct Words {
    enum Passing { Whole, KeptSlice, NewSlice };
    size_t array = 0, offset = 0, count = 0;
    Passing passing = Whole;
};

// Every kernel takes (out, a, b, n), and work-item i writes out[i].
enum class Formula { Add, Scale, Rows, Columns };

struct Step {
    Formula formula;
    size_t items;
    Words out, a, b; // `a` is always whole
    cl_uint n = 0;
    size_t copy = 0; // which of the script's copies of that kernel
};

struct Script {
    std::vector<size_t> arrays; // their lengths; the first holds the result
    std::vector<Step> steps;
    size_t copies = 1;
};

// Raw OpenCL passes offsets as arguments, pads its ranges, and sets only what has changed.
Workload follow(const std::function<Script()> &write);
