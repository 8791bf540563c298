#include "ops/compress/cuda/planner.h"

#include "ops/compress/cuda/kernels.h"

#include <fmt/core.h>

#include <array>
#include <bit>

namespace pulsecomp::backend::cuda {
namespace {

// Costs are picoseconds for each FFT point, forward and back, as measured on an H100. Only their
// ratios matter, and those differ little from card to card.
constexpr double measured_multiprocessors = 132;

/// For 16 points, 32, and so on.
constexpr std::array fused_costs{3.6, 3.5, 3.3, 3.2, 3.1, 3.2, 3.4, 3.8, 4.1, 4.8, 5.5};

/// For 2^15 points, 2^16, and so on. The longer ones no longer fit the L2 cache.
constexpr std::array split_costs{5.8, 5.7, 5.9, 6.6, 8.1, 10.3, 11.8, 14.6, 16.7, 16.7};
/// The cache is the split kernel's limit, so each sample in and out adds to its time.
constexpr double split_sample_cost = 4.8;

/// A fused kernel that transforms its Live reference too takes this many times as long.
constexpr double live_in_kernel_factor = 1.55;
/// Writing a point of a Live reference's spectrum, and reading it back.
constexpr double stored_point_cost = 5;

constexpr double launch_cost = 4e6;
/// Smaller FFTs wait for memory, which a second launch would only read less well.
constexpr int least_for_a_tail = 4096;

double cost_per_point(const Choice& choice) {
    const auto steps_from = [&](int smallest) {
        return std::countr_zero(static_cast<unsigned>(choice.size / smallest));
    };
    switch (choice.kind) {
    case Choice::Kind::fused: return fused_costs.at(steps_from(smallest_fused));
    case Choice::Kind::split: return split_costs.at(steps_from(smallest_split));
    default: return choice.size <= 8192 ? 40 : choice.size <= 16384 ? 45 : 55; // an estimate
    }
}

double batch_time(const CompressPlan& plan, const Choice& choice, const Card& card) {
    const bool fused = choice.kind == Choice::Kind::fused;
    const auto bins = static_cast<double>(plan.bins);
    const std::size_t hop = choice.size - plan.taps.length + 1;
    const double segments_per_row = plan.stream
                                        ? std::max(1.0, bins / static_cast<double>(hop) + 0.5)
                                        : static_cast<double>(ceil_div(plan.bins, hop));
    const auto rows = static_cast<double>(plan.channels * plan.rows);
    const double points = rows * segments_per_row * choice.size;
    const double passes = (1.0 + static_cast<double>(plan.taps.bank)) / 2;
    const double busy =
        (points * cost_per_point(choice) + (fused ? 0 : rows * bins * split_sample_cost)) * passes *
        measured_multiprocessors / card.multiprocessors;
    // A small batch takes as long as its launches and one thread block do.
    const double launches = !fused && plan.low_latency ? 30e6 : launch_cost;
    const double one_block = std::min(choice.size, largest_fused) * 600.0;
    // On the mailbox path, the overlap between segments crosses the link again, and each further
    // thread block slows the others' signals.
    const double link = plan.low_latency && !plan.live
                            ? points * 100 + std::min(points / choice.size, 8.0) * 8e5
                            : 0;
    if (choice.live_in_kernel) {
        return (busy + one_block) * live_in_kernel_factor + launches;
    }
    const double references = static_cast<double>(live_spectra(plan)) * choice.size *
                              (cost_per_point(choice) / 2 + stored_point_cost) *
                              measured_multiprocessors / card.multiprocessors;
    return busy + link + references + (launches + one_block) * (plan.live ? (fused ? 2 : 3) : 1);
}

bool fits(const CompressPlan& plan, const Choice& choice, const Card& card) {
    const Fused variant = choice.live_in_kernel ? Fused::live
                          : plan.taps.bank > 1  ? Fused::bank
                                                : Fused::single;
    switch (choice.kind) {
    case Choice::Kind::fused: return fit(fused_kernel(choice.size, variant), card) > 0;
    case Choice::Kind::split: return fit(split_kernel(choice.size), card) > 0;
    default: return true;
    }
}

/// Each way to do `plan` with FFTs of one size.
std::vector<Choice> candidates(const CompressPlan& plan) {
    std::vector<Choice> choices;
    const std::size_t most = std::min(plan.span(), 32 * plan.taps.length + pass_points);
    for (int size = pass_points; size <= 1 << 26; size *= 2) {
        if (size == pass_points || static_cast<std::size_t>(size) / 2 < most) {
            choices.push_back({Choice::Kind::cufft, size});
        }
    }
    for (int size = smallest_fused; plan.method != Method::cufft && size <= largest_split;
         size *= 2) {
        choices.push_back(
            {size <= largest_fused ? Choice::Kind::fused : Choice::Kind::split, size});
        if (plan.live && size <= largest_fused_live) {
            choices.push_back({Choice::Kind::fused, size, true});
        }
    }
    std::erase_if(choices, [&](const Choice& choice) {
        return static_cast<std::size_t>(choice.size) < plan.taps.length;
    });
    return choices;
}

} // namespace

std::string Choice::name() const {
    return fmt::format("{} {}{}",
                       kind == Kind::fused   ? "fused"
                       : kind == Kind::split ? "split"
                                             : "cufft",
                       size, live_in_kernel ? " with its reference" : "");
}

CompressPlan tail_plan(CompressPlan plan, const Choice& body) {
    plan.bins = (plan.bins - 1) % hop_for(plan, body.size) + 1;
    plan.taps.length = std::min(plan.taps.length, plan.samples());
    return plan;
}

Choices choose(const CompressPlan& plan, const Card& card) {
    std::vector<std::pair<double, Choices>> timed;
    for (const Choice& body : candidates(plan)) {
        timed.emplace_back(batch_time(plan, body, card), Choices{body, std::nullopt});
        const CompressPlan rest = tail_plan(plan, body);
        if (plan.stream || plan.low_latency || plan.live || body.size < least_for_a_tail ||
            rest.bins == plan.bins) {
            continue;
        }
        CompressPlan most = plan;
        most.bins -= rest.bins;
        for (const Choice& tail : candidates(rest)) {
            // The costs are too rough to trust a small saving, and batches may be half as large.
            const double time = batch_time(most, body, card) + batch_time(rest, tail, card);
            timed.emplace_back(1.02 * time + launch_cost, Choices{body, tail});
        }
    }
    std::ranges::stable_sort(timed, {}, &std::pair<double, Choices>::first);
    return std::ranges::find_if(timed,
                                [&](const auto& entry) {
                                    const auto& [body, tail] = entry.second;
                                    return fits(plan, body, card) &&
                                           (!tail || fits(plan, *tail, card));
                                })
        ->second;
}

} // namespace pulsecomp::backend::cuda
