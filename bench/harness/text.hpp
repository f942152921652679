// Strings and files.
#pragma once
#include <filesystem>
#include <string>

__attribute__((format(printf, 1, 2))) std::string format(const char *pattern, ...);
std::string figure(double value);    // to three digits, with no exponent
std::string size_text(size_t bytes); // "4 KiB", or "4 KiB+12" just above that

std::string read_file(const std::filesystem::path &path);
void write_file(const std::filesystem::path &path, const void *data, size_t size);
// A new, empty and private folder that lasts for this run.
std::filesystem::path fresh_folder();
