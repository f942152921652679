// What a benchmark is made of: tables of rows, in which contestants run trials.
#pragma once
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

using Figures = std::map<std::string, double>;  // by column, or by "column:detail"
using Results = std::map<std::string, Figures>; // by the first word of the row's name

// A contestant that is set up and ready to be measured. Failures are exceptions.
struct Trial {
    std::shared_ptr<void> state;               // outlives the two functions
    std::function<double(size_t runs)> sample; // the mean of that many runs, in the table's unit
    std::function<void()> verify;              // optional; called once, after the last sample
    size_t samples = 0; // for costly runs: just so many, with no warm-up. Default: as the pace says
    std::function<Figures()> details = nullptr; // what else the samples showed
};

// Several contestants may share a column, which then shows the best of them.
struct Contestant {
    std::string column, variant;
    std::function<Trial()> prepare;
};

// Thrown by a contestant that cannot run on this machine. It is not a failure.
struct Unavailable : std::runtime_error {
    using std::runtime_error::runtime_error;
};

enum class Pace {
    Warm,   // warmed up first; short runs are sampled in batches
    Single, // each run is a sample
    Slow,   // the same, with fewer rounds
    Once
};

struct Row {
    std::string name; // its first word identifies it; the rest depends on the scale
    std::vector<Contestant> contestants;
    Pace pace = Pace::Warm;
};

// A row in which each column has one contestant.
Row row_of(const std::string &name, const std::vector<std::string> &columns,
           const std::function<Trial(const std::string &column)> &prepare);

// What a table shows in one place of each row: a figure, or its ratio to another.
struct Cell {
    std::string title, figure, over = {};
};

inline std::string column_of(const std::string &figure) {
    return figure.substr(0, figure.find(':'));
}

// With no cells, it shows the first column over the second, and each further one over the first.
struct Table {
    std::string group, title;
    std::vector<std::string> columns;
    std::vector<Row> rows;
    std::string unit = "ms";
    bool opt_in = false;
    std::function<std::string(const Results &)> summary = nullptr;
    std::vector<Cell> cells = {};
};

using Tables = std::vector<Table>;
