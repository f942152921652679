// Prints a table as Markdown and appends it to the TSV file, row by row.
#pragma once
#include "harness/measure.hpp"

void start_tsv();
void print(const std::string &text); // to stdout, at once

class Report {
  public:
    explicit Report(const Table &table);
    bool add(const Row &row, const std::vector<Outcome> &outcomes); // false if any failed
    void finish(double seconds) const;

  private:
    const Table &table_;
    Results results_;
    std::vector<std::string> notes_;
};
