// The benchmark's entry point. The rows run in a worker process, so that after a crash or a hang a
// new worker can go on with the next row.
#include "contestants/session.hpp"
#include "groups/groups.hpp"
#include "harness/options.hpp"
#include "harness/report.hpp"
#include "harness/text.hpp"

#include <algorithm>
#include <csignal>
#include <iostream>
#include <set>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

// Shared between the workers and their parent.
struct Progress {
    size_t started, failed; // counts of selected rows
    char running[256];      // the row in hand, or ""
};

template <class List, class Test> void keep_if(List &list, Test test) {
    list.erase(std::remove_if(list.begin(), list.end(), std::not_fn(test)), list.end());
}

// Leaves the contestants that the cells named by --column need, and the cells that they fill.
void select_columns(Table &table) {
    std::set<std::string> needed = {""};
    for (const Cell &cell : table.cells)
        if (std::count(options.columns.begin(), options.columns.end(), cell.title))
            needed.insert({column_of(cell.figure), column_of(cell.over)});
    if (needed.size() == 1) return;
    keep_if(table.cells, [&](const Cell &cell) {
        return needed.count(column_of(cell.figure)) && needed.count(column_of(cell.over));
    });
    for (Row &row : table.rows)
        keep_if(row.contestants, [&](const Contestant &one) { return needed.count(one.column); });
}

Tables selected_tables() {
    Tables selected;
    for (auto make : {textbook_tables, program_tables, job_tables, application_tables, sweep_tables,
                      transfer_tables, launch_tables, wait_tables, parts_tables, build_tables,
                      startup_tables, algorithm_tables}) {
        for (Table &table : make()) {
            select_columns(table);
            keep_if(table.rows, [&](const Row &row) {
                return !row.contestants.empty() && is_selected(table.group, row.name, table.opt_in);
            });
            if (!table.rows.empty()) selected.push_back(std::move(table));
        }
    }
    if (selected.empty()) throw std::runtime_error("no row is selected; --list names them all");
    return selected;
}

void run_table(const Table &table, size_t first_row, Progress &progress) {
    Report report(table);
    double spent = milliseconds([&] {
        for (size_t i = first_row; i < table.rows.size(); i++) {
            const Row &row = table.rows[i];
            progress.started++;
            (void)std::snprintf(progress.running, sizeof progress.running, "%s/%s",
                                table.group.c_str(), row.name.c_str());
            alarm(options.limit);
            if (!report.add(row, measure(row))) progress.failed++;
            alarm(0);
            progress.running[0] = '\0';
        }
    });
    report.finish(spent / 1000);
}

void work(Progress &progress) {
    // Winners of the user's own tuning must not reach the rows with default settings.
    setenv("OCLW_CACHE_DIR", fresh_folder().c_str(), 1);
    (void)std::signal(SIGPIPE, SIG_IGN);
    const oclw_device_info &device = the_device();
    if (options.scale == 0)
        options.scale = options.quick ? 1.0 / 1024 : device.type == OCLW_DEVICE_GPU ? 1 : 1.0 / 16;
    Tables tables = selected_tables();
    if (options.list) {
        for (const Table &table : tables)
            for (const Row &row : table.rows) print(table.group + "/" + row.name + "\n");
        return;
    }

    size_t to_skip = progress.started;
    if (to_skip == 0) {
        start_tsv();
        print(format("# oclw %s on %s (%s, driver %s), scale %g\n\nMedians. In brackets: that time "
                     "over oclw's. Raw is tuned, unless it is by the book; \"fast\" is a peer's "
                     "opt-in path.\n",
                     OCLW_VERSION_STRING, device.name, device.platform->name, device.driver_version,
                     options.scale));
    }
    for (const Table &table : tables) {
        if (to_skip < table.rows.size()) run_table(table, to_skip, progress);
        to_skip -= std::min(to_skip, table.rows.size());
    }
}

// Returns the worker's wait status. The parent never touches OpenCL, so it can fork.
int run_worker(Progress &progress) {
    pid_t worker = fork();
    if (worker < 0) throw std::runtime_error("cannot fork");
    if (worker == 0) {
        try {
            work(progress);
        } catch (const std::exception &error) {
            std::cerr << "bench: " << error.what() << '\n';
            std::_Exit(EXIT_FAILURE);
        }
        std::_Exit(EXIT_SUCCESS); // drivers may be gone by the time static objects are destroyed
    }
    int status = 0;
    waitpid(worker, &status, 0);
    return status;
}

int supervise() {
    void *shared =
        mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) throw std::runtime_error("cannot share memory");
    Progress &progress = *static_cast<Progress *>(shared);
    options.scratch = std::filesystem::temp_directory_path();
    options.scratch = fresh_folder();
    int status = 0;
    double spent = milliseconds([&] {
        while ((status = run_worker(progress)) != 0 && progress.running[0]) {
            print(format("\n- FAILED: %s %s\n", progress.running, describe_exit(status).c_str()));
            progress.running[0] = '\0';
            progress.failed++;
        }
    });
    std::filesystem::remove_all(options.scratch);
    if (WIFSIGNALED(status)) throw std::runtime_error("the worker " + describe_exit(status));
    if (progress.started)
        print(format("\n%zu rows, %zu failed, %.0f s.\n", progress.started, progress.failed,
                     spent / 1000));
    return status == 0 && progress.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_child_task(const std::string &name, const std::string &argument) {
    alarm(options.limit);
    for (const ChildTask &task : {build_with_oclw, build_and_adopt, build_with_driver,
                                  run_on_equal_devices, run_whole_program}) {
        if (name != task.name) continue;
        std::string line;
        for (double result : task.run(argument)) line += format("%.9g ", result);
        print(line + "\n");
        return EXIT_SUCCESS;
    }
    throw std::invalid_argument("no child task is named " + name);
}

} // namespace

int main(int argc, char **argv) try {
    std::vector<std::string> words(argv + 1, argv + argc);
    options.self = std::filesystem::read_symlink("/proc/self/exe");
    if (words.size() >= 3 && words[0] == "--child") {
        parse_options({words.begin() + 3, words.end()});
        return run_child_task(words[1], words[2]);
    }
    if (parse_options(words)) return supervise();
    print(usage);
    return EXIT_SUCCESS;
} catch (const std::exception &error) {
    std::cerr << "bench: " << error.what() << '\n';
    return EXIT_FAILURE;
}
