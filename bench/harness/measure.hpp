// Runs a row's contestants in turn, within the time budget.
#pragma once
#include "harness/table.hpp"

struct Outcome {
    const Contestant *contestant = nullptr;
    std::vector<double> samples; // sorted; none if it failed or is unavailable
    Figures details;
    std::string problem;
    bool failed = false;

    double median() const;
};

std::vector<Outcome> measure(const Row &row);

size_t few_samples(size_t usual); // for Trial::samples, as the options have it
double milliseconds(const std::function<void()> &work);
// A trial that times `run`. `verify` learns how often it ran in all.
Trial timed(std::shared_ptr<void> state, std::function<void()> run,
            std::function<void(size_t runs)> verify);
// A trial whose function measures and checks one run by itself.
Trial self_measured(std::function<double()> run);
