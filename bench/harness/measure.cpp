#include "harness/measure.hpp"

#include "harness/options.hpp"

#include <algorithm>
#include <chrono>
#include <random>

namespace {

constexpr double batch_ms = 2;   // a sample lasts at least this long
constexpr double lead_in_ms = 5; // shorter runs would feel the switch from another context
constexpr double long_run_ms = 100;
constexpr size_t most_rounds = 999;

struct Entry {
    Outcome outcome;
    Trial trial;
    double estimate = lead_in_ms;
    bool sampling = true;

    void attempt(const std::function<void()> &step) {
        if (!outcome.problem.empty()) return;
        try {
            step();
        } catch (const std::exception &error) {
            outcome.problem = *error.what() ? error.what() : "no message";
            outcome.failed = !dynamic_cast<const Unavailable *>(&error);
            outcome.samples.clear();
            sampling = false;
        }
    }

    void add(double sample) {
        auto &samples = outcome.samples;
        samples.insert(std::upper_bound(samples.begin(), samples.end(), sample), sample);
    }

    void warm_up() {
        trial.sample(1);
        double sample = 0;
        estimate = milliseconds([&] { sample = trial.sample(1); });
        if (estimate >= long_run_ms) add(sample);
    }

    bool owes_samples() const { return sampling && trial.samples; }

    void take_sample() {
        if (trial.samples) {
            add(trial.sample(1));
            sampling = outcome.samples.size() < trial.samples;
            return;
        }
        if (estimate < lead_in_ms) trial.sample(1);
        add(trial.sample(1 + size_t(batch_ms / std::max(estimate, 0.001))));
    }
};

// A variant far behind another in its column will not be shown, so it need not use up the budget.
void retire_losers(std::vector<Entry> &entries) {
    for (Entry &entry : entries) {
        const Outcome &own = entry.outcome;
        for (const Entry &rival : entries) {
            const Outcome &other = rival.outcome;
            bool settled = own.samples.size() >= 3 || entry.estimate >= long_run_ms;
            if (settled && !own.samples.empty() && !other.samples.empty() &&
                own.contestant->column == other.contestant->column &&
                own.samples.front() > 1.5 * other.median())
                entry.sampling = false;
        }
    }
}

bool has_enough(Pace pace, size_t rounds, double spent_ms) {
    if (options.quick || pace == Pace::Once || rounds >= most_rounds) return true;
    bool slow = pace == Pace::Slow || (pace == Pace::Warm && spent_ms > 600 * double(rounds));
    size_t least = slow ? 2 : pace == Pace::Single ? 3 : 5;
    return rounds >= least && spent_ms >= 1000 * options.budget;
}

} // namespace

double Outcome::median() const {
    return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

std::vector<Outcome> measure(const Row &row) {
    std::vector<Entry> entries(row.contestants.size());
    for (size_t i = 0; i < entries.size(); i++) {
        Entry &entry = entries[i];
        entry.outcome.contestant = &row.contestants[i];
        entry.attempt([&] { entry.trial = row.contestants[i].prepare(); });
        if (row.pace == Pace::Warm && !entry.trial.samples) entry.attempt([&] { entry.warm_up(); });
    }

    // A turn is slower after some contestants than after others, so none may keep its place.
    std::vector<std::reference_wrapper<Entry>> turns(entries.begin(), entries.end());
    std::minstd_rand chance(std::random_device{}());
    size_t rounds = 0;
    double spent_ms = 0;
    auto goes_on = [&] {
        if (std::any_of(entries.begin(), entries.end(), std::mem_fn(&Entry::owes_samples)))
            return true;
        return std::any_of(entries.begin(), entries.end(), std::mem_fn(&Entry::sampling)) &&
               !has_enough(row.pace, rounds, spent_ms);
    };
    do {
        retire_losers(entries);
        std::shuffle(turns.begin(), turns.end(), chance);
        spent_ms += milliseconds([&] {
            for (Entry &entry : turns)
                if (entry.sampling) entry.attempt([&] { entry.take_sample(); });
        });
        rounds++;
    } while (goes_on());

    std::vector<Outcome> outcomes;
    for (Entry &entry : entries) {
        if (entry.trial.verify) entry.attempt(entry.trial.verify);
        if (entry.trial.details)
            entry.attempt([&] { entry.outcome.details = entry.trial.details(); });
        outcomes.push_back(entry.outcome);
    }
    return outcomes;
}

Row row_of(const std::string &name, const std::vector<std::string> &columns,
           const std::function<Trial(const std::string &)> &prepare) {
    Row row = {name, {}};
    for (const std::string &column : columns)
        row.contestants.push_back({column, "", [=] { return prepare(column); }});
    return row;
}

size_t few_samples(size_t usual) {
    if (options.quick) return 1;
    return options.thorough ? 2 * usual + 3 : usual;
}

double milliseconds(const std::function<void()> &work) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point start = Clock::now();
    work();
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

Trial timed(std::shared_ptr<void> state, std::function<void()> run,
            std::function<void(size_t)> verify) {
    auto total = std::make_shared<size_t>(0);
    auto sample = [total, run = std::move(run)](size_t runs) {
        *total += runs;
        double spent = milliseconds([&] {
            for (size_t i = 0; i < runs; i++) run();
        });
        return spent / double(runs);
    };
    return {std::move(state), sample, [total, verify = std::move(verify)] { verify(*total); }};
}

Trial self_measured(std::function<double()> run) {
    return {nullptr, [run = std::move(run)](size_t) { return run(); }, nullptr};
}
