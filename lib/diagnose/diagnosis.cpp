#include <pulsecomp/compressor.h>
#include <pulsecomp/diagnosis.h>

#include "core/random_input.h"
#include "device/stage.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace pulsecomp {
namespace {

struct SoakJob {
    std::size_t length;
    Shape shape;
    Method method = Method::automatic;
};

/// One for each way that a card computes: in one launch, fused, split, and with cuFFT.
const std::array<SoakJob, 4> standard_jobs{
    {{1000, {4096}}, {1024, {3072, 100}}, {30'000, {200'000}}, {1000, {50'000}, Method::cufft}}};

SoakJob random_job(std::mt19937_64& random) {
    const auto up_to = [&](double bits) {
        return static_cast<std::size_t>(
            std::exp2(std::uniform_real_distribution(0.0, bits)(random)));
    };
    const std::size_t samples = 16 + up_to(20);
    return {up_to(17), {samples, std::max<std::size_t>(1, up_to(23) / samples)}};
}

/// Each backend may be off by 2e-6, in opposite directions.
constexpr double largest_difference = 4e-6;

void soak_once(const SoakJob& job, int card, int repeats, std::mt19937_64& random,
               SoakReport& report) {
    const Filter reference(random_samples(job.length, random));
    const std::vector<Sample> x = random_samples(job.shape.samples * job.shape.pulses, random);
    Options options;
    options.on_fault = OnFault::stop;
    options.deadline = 10;
    options.method = job.method;
    options.device = {Device::Kind::cpu};
    std::vector<float> right(2 * x.size());
    Compressor(reference, options)(x.data(), job.shape, right.data());

    options.device = {Device::Kind::cuda, card};
    Compressor on_card(reference, options);
    for (int repeat = 0; repeat < repeats; ++repeat) {
        std::vector<float> got(right.size(), NAN);
        on_card(x.data(), job.shape, got.data());
        const double error = relative_error(got, right);
        if (!(error <= largest_difference)) {
            throw DeviceError(
                {"comparison with the CPU",
                 fmt::format("{} differs by {:.1e}", on_card.stats().method, error),
                 "The card computes wrong results. Check its cooling, power and clocks."});
        }
        report.worst_error = std::max(report.worst_error, error);
        report.samples += x.size();
    }
}

} // namespace

SoakReport soak(int card, double seconds) {
    SoakReport report;
    std::mt19937_64 random;
    const auto began = backend::Clock::now();
    try {
        for (const SoakJob& job : standard_jobs) {
            soak_once(job, card, 1, random, report);
        }
        while (backend::Clock::now() - began < backend::Seconds(seconds)) {
            soak_once(random_job(random), card, 8, random, report);
        }
    } catch (const DeviceError& error) {
        report.fault = error.fault();
    }
    return report;
}

Diagnosis diagnose() {
    Diagnosis diagnosis = backend::cuda::inspect();
    for (CardReport& card : diagnosis.cards) {
        if (!card.fault) {
            card.fault = soak(card.index, 0).fault;
            card.self_test_passed = !card.fault;
        }
    }
    return diagnosis;
}

} // namespace pulsecomp
