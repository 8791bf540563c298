#include <pulsecomp/diagnosis.h>

#include "diagnose/workloads.h"

#include <fmt/core.h>

#include <cmath>
#include <random>

namespace pulsecomp {
namespace {

/// Each backend may be off by 2e-6, in opposite directions.
constexpr double largest_difference = 4e-6;
/// Calls on the card for each random job, so that the card does more of the work than the CPU.
constexpr int soak_repeats = 8;

JobSizes random_sizes(const WorkloadKind& kind, std::mt19937_64& random) {
    const auto up_to = [&](double bits) {
        return static_cast<std::size_t>(
            std::exp2(std::uniform_real_distribution(0.0, bits)(random)));
    };
    JobSizes sizes;
    sizes.array_samples = up_to(23);
    if (kind.makes_maps) {
        sizes.reference_length = 32 + up_to(11);
        sizes.samples_per_pulse = 4 * sizes.reference_length + up_to(12);
        sizes.interval = 16 + up_to(8);
    } else {
        sizes.reference_length = up_to(17);
        sizes.samples_per_pulse = 16 + up_to(20);
        // A live reference has a row for each pulse, which may be longer than the pulse.
        sizes.pulses =
            1 + sizes.array_samples / (*sizes.samples_per_pulse + sizes.reference_length);
    }
    return sizes;
}

/// Runs one job on the CPU, and `repeats` times on the card. Throws DeviceError if they differ.
void compare(const WorkloadKind& kind, const WorkloadKind::SelfTest& job, std::uint64_t seed,
             int card, int repeats, SoakReport& report) {
    Options options;
    options.on_fault = OnFault::stop;
    options.deadline = 10;
    options.method = job.method;
    options.device = {Device::Kind::cpu};
    const std::vector<float> right = kind.make(job.sizes, options, seed)->result();

    options.device = {Device::Kind::cuda, card};
    const auto on_card = kind.make(job.sizes, options, seed);
    for (int repeat = 0; repeat < repeats; ++repeat) {
        const double error = difference(on_card->result(), right);
        if (!(error <= largest_difference)) {
            throw DeviceError(
                {"comparison with the CPU",
                 fmt::format("{} differs by {:.1e}", on_card->stats().method, error),
                 "The card computes wrong results. Check its cooling, power and clocks."});
        }
        report.worst_error = std::max(report.worst_error, error);
        report.samples += on_card->samples();
    }
}

} // namespace

SoakReport soak(int card, double seconds) {
    SoakReport report;
    std::mt19937_64 random;
    const auto began = Clock::now();
    const std::vector<WorkloadKind>& kinds = workload_kinds();
    const auto kind = [&](std::size_t turn) -> auto& { return kinds[turn % kinds.size()]; };
    std::size_t turn = 0;
    try {
        for (; turn < kinds.size(); ++turn) {
            for (const WorkloadKind::SelfTest& job : kind(turn).self_tests) {
                compare(kind(turn), job, random(), card, 1, report);
            }
            report.operations.emplace_back(kind(turn).name);
        }
        for (; Clock::now() - began < Seconds(seconds); ++turn) {
            const JobSizes sizes = random_sizes(kind(turn), random);
            compare(kind(turn), {sizes}, random(), card, soak_repeats, report);
        }
    } catch (const DeviceError& error) {
        report.fault = error.fault();
        report.fault->stage += fmt::format(" in {}", kind(turn).name);
    }
    return report;
}

Diagnosis diagnose() {
    Diagnosis diagnosis = backend::cuda::inspect();
    for (CardReport& card : diagnosis.cards) {
        if (!card.fault) {
            const SoakReport tested = soak(card.index, 0);
            card.fault = tested.fault;
            card.self_test_passed = !tested.fault;
            card.operations_passed = tested.operations;
        }
    }
    return diagnosis;
}

} // namespace pulsecomp
