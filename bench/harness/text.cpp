#include "harness/text.hpp"

#include "harness/options.hpp"

#include <algorithm>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

std::string format(const char *pattern, ...) {
    char text[512];
    va_list values;
    va_start(values, pattern);
    (void)std::vsnprintf(text, sizeof text, pattern, values);
    va_end(values);
    return text;
}

std::string figure(double value) {
    int decimals = value > 0 ? 2 - int(std::floor(std::log10(value))) : 0;
    return format("%.*f", std::max(decimals, 0), value);
}

std::string size_text(size_t bytes) {
    size_t unit = bytes >= GiB ? GiB : bytes >= MiB ? MiB : KiB;
    const char *name = unit == GiB ? "GiB" : unit == MiB ? "MiB" : "KiB";
    size_t rest = bytes % unit;
    if (rest >= 100) return format("%.1f %s", double(bytes) / double(unit), name);
    return format("%zu %s", bytes / unit, name) + (rest ? format("+%zu", rest) : "");
}

std::string read_file(const std::filesystem::path &path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("cannot read " + path.string());
    std::ostringstream text;
    text << file.rdbuf();
    return text.str();
}

void write_file(const std::filesystem::path &path, const void *data, size_t size) {
    std::ofstream file(path, std::ios::binary);
    if (!file.write(static_cast<const char *>(data), std::streamsize(size)).flush())
        throw std::runtime_error("cannot write " + path.string());
}

std::filesystem::path fresh_folder() {
    std::string path = options.scratch / "oclw-bench-XXXXXX";
    if (!mkdtemp(path.data())) throw std::runtime_error("cannot create " + path);
    return path;
}
