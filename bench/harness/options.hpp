// The command line, and the problem sizes that follow from it.
#pragma once
#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

struct Options {
    std::vector<std::string> only, skip, columns;
    double scale = 0;     // of the problem sizes; 0 until the device is known
    double budget = 0.15; // seconds of sampling for each row
    double learn = 1;     // seconds that a kernel runs before the column "later" is sampled
    unsigned limit = 120; // seconds after which a row counts as hung
    bool quick = false, thorough = false, list = false;
    std::string tsv, python;
    std::filesystem::path sources = "bench";
    std::filesystem::path self, scratch; // this program, and a folder that lasts for this run
};

extern Options options;
extern const char *const usage;

// Throws std::invalid_argument. Returns false if the user only asked for help.
bool parse_options(const std::vector<std::string> &words);
bool is_selected(const std::string &group, const std::string &row, bool opt_in);

constexpr size_t KiB = 1024, MiB = 1024 * KiB, GiB = 1024 * MiB;

size_t scaled(size_t count, size_t least = 1);
size_t scaled_side(size_t side); // of a square whose area scales
size_t power_of_two_within(size_t n);
size_t prime_below(size_t n);
