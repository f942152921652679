#include "harness/report.hpp"

#include "harness/options.hpp"
#include "harness/text.hpp"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <set>

namespace {

void write_tsv(const std::string &line, std::ios::openmode mode) {
    if (options.tsv.empty()) return;
    if (!(std::ofstream(options.tsv, mode) << line << std::endl))
        throw std::runtime_error("cannot write " + options.tsv);
}

void append_tsv(const Table &table, const Row &row, const Outcome &outcome) {
    const auto &samples = outcome.samples;
    std::string start = table.group + "\t" + row.name + "\t" + outcome.contestant->column;
    for (const auto &[name, value] : outcome.details)
        write_tsv(start + format(":%s\t\t\t%.6g\t\t\t", name.c_str(), value), std::ios::app);
    write_tsv(start + "\t" + outcome.contestant->variant + "\t" + table.unit +
                  format("\t%.6g\t%.6g\t%.6g\t%zu", outcome.median(), samples.front(),
                         samples.back(), samples.size()),
              std::ios::app);
}

std::string cell_text(const Cell &cell, const Figures &figures,
                      const std::set<std::string> &failed) {
    if (failed.count(column_of(cell.figure)) || failed.count(column_of(cell.over))) return "FAILED";
    if (!figures.count(cell.figure)) return "-";
    if (cell.over.empty()) return figure(figures.at(cell.figure));
    if (!figures.count(cell.over)) return "-";
    return figure(figures.at(cell.figure) / figures.at(cell.over)) + "x";
}

std::string line(const Table &table, const Row &row, const Figures &figures,
                 const std::set<std::string> &failed) {
    const auto &columns = table.columns;
    auto ratio = [&](size_t over, size_t under) -> std::string {
        if (!figures.count(columns[over]) || !figures.count(columns[under])) return "-";
        return figure(figures.at(columns[over]) / figures.at(columns[under])) + "x";
    };
    std::string text = "| " + row.name;
    for (const Cell &cell : table.cells) text += " | " + cell_text(cell, figures, failed);
    for (size_t i = 0; table.cells.empty() && i < columns.size(); i++) {
        bool known = figures.count(columns[i]);
        if (failed.count(columns[i]))
            text += " | FAILED";
        else
            text += " | " + (known ? figure(figures.at(columns[i])) : "-");
        if (i == 1) text += " | " + ratio(0, 1);
        if (i > 1 && known && figures.count(columns[0])) text += " (" + ratio(i, 0) + ")";
    }
    return text + " |\n";
}

} // namespace

void start_tsv() {
    write_tsv("group\trow\tcolumn\tvariant\tunit\tmedian\tmin\tmax\tsamples", std::ios::trunc);
}

void print(const std::string &text) { std::cout << text << std::flush; }

Report::Report(const Table &table) : table_(table) {
    std::string head = "| " + table.unit, rule = table.cells.empty() ? "|-|-:" : "|-";
    for (const Cell &cell : table.cells) {
        head += " | " + cell.title;
        rule += "|-:";
    }
    for (size_t i = 0; table.cells.empty() && i < table.columns.size(); i++) {
        head += " | " + table.columns[i];
        if (i == 1) head += " | " + table.columns[0] + " / " + table.columns[1];
        rule += "|-:";
    }
    print("\n## " + table.group + ": " + table.title + "\n\n" + head + " |\n" + rule + "|\n");
}

bool Report::add(const Row &row, const std::vector<Outcome> &outcomes) {
    Figures figures;
    std::set<std::string> failed;
    for (const Outcome &outcome : outcomes) {
        const std::string &column = outcome.contestant->column;
        if (outcome.failed) {
            failed.insert(column);
            notes_.push_back(format("FAILED: %s, %s %s: %.300s", row.name.c_str(), column.c_str(),
                                    outcome.contestant->variant.c_str(), outcome.problem.c_str()));
        } else if (outcome.samples.empty()) {
            static std::set<std::string> said;
            if (said.insert(outcome.problem).second)
                notes_.push_back("Not run: " + outcome.problem);
        } else {
            double &best = figures.emplace(column, outcome.median()).first->second;
            best = std::min(best, outcome.median());
            append_tsv(table_, row, outcome);
            for (const auto &[name, value] : outcome.details)
                figures[format("%s:%s", column.c_str(), name.c_str())] = value;
        }
    }
    print(line(table_, row, figures, failed));
    results_[row.name.substr(0, row.name.find(' '))] = figures;
    return failed.empty();
}

void Report::finish(double seconds) const {
    std::string text = "\n" + (table_.summary ? table_.summary(results_) : "");
    for (const std::string &note : notes_) text += "- " + note + "\n";
    print(text + format("(%.1f s)\n", seconds));
}
