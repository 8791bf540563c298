#include "framing/spacing_check.h"

#include <fmt/core.h>

#include <cmath>

namespace pulsecomp {
namespace {

/// Pulses whose spacing is within this share of `pri` are those that `pri` was meant to describe.
constexpr double spacing_tolerance = 0.01;
/// Samples by which rounding and a framer's search may move one pulse against the next.
constexpr double spacing_jitter = 4;
constexpr std::uint64_t conclusive_breaks = 16;
constexpr std::uint64_t patient_intervals = 4;

} // namespace

void SpacingCheck::screen(PulseFacts& pulse) {
    if (last_) {
        last_spacing_ = static_cast<double>(pulse.time.samples_since(last_->time, 1));
        const auto steps = static_cast<double>(pulse.index) - static_cast<double>(last_->index);
        pulse.uneven |= pulse.index <= last_->index;
        if (pace_) {
            pulse.uneven |= std::abs(last_spacing_ / steps - *pace_) >
                            spacing_tolerance * *pace_ + spacing_jitter / pulse.sample_rate;
        }
        pace_ = pulse.uneven ? std::nullopt : std::optional(last_spacing_ / steps);
    }
    last_ = pulse;
    in_a_row_ = pulse.uneven ? in_a_row_ + 1 : 0;
    if (in_a_row_ == conclusive_breaks && !made_interval_) {
        refusal_ = fmt::format(
            "no map can be made, since {} pulses in a row were not evenly spaced: the last came "
            "{:g} s after the one before, and pri is {:g} s. Give the transmitter's interval as "
            "pri, here and in pulse_framer. For bursts without timestamps, make the framer's "
            "samples_per_pulse their whole length",
            conclusive_breaks, last_spacing_, pri_);
    }
    if (++unmapped_ == patient_intervals * pulses_) {
        advise();
    }
}

std::optional<double> SpacingCheck::measure(const Interval& interval) {
    made_interval_ = true;
    advised_ = false;
    unmapped_ = 0;
    const long double span = last_->time.samples_since(interval.facts.time, 1);
    if (span == 0) {
        return pri_; // The pulses have no times, or there is only one.
    }
    const auto steps = static_cast<double>(pulses_ - 1);
    const double spacing = static_cast<double>(span) / steps;
    // Behind a presum or a decimator, pri may also be that of the pulses which were sent.
    const double decimated = pri_ * static_cast<double>(interval.stride);
    const double meant =
        std::abs(spacing - decimated) < std::abs(spacing - pri_) ? decimated : pri_;
    const double rounding = 1.001 / interval.facts.sample_rate / steps;
    const double error = std::abs(spacing - meant);
    if (error <= spacing_tolerance * meant || error <= std::min(rounding, meant / 2)) {
        return error <= rounding ? meant : spacing;
    }
    refusal_ = fmt::format("pri is {:g} s, but the pulse_time tags say that the pulses are {:g} s "
                           "apart, which would make every velocity wrong. Give the transmitter's "
                           "interval as pri, here and in pulse_framer",
                           pri_, spacing);
    return std::nullopt;
}

void SpacingCheck::finish() {
    if (!made_interval_ && unmapped_ >= pulses_) {
        advise();
    }
}

void SpacingCheck::advise() {
    if (!std::exchange(advised_, true)) {
        advice_ = fmt::format(
            "The last {} pulses made no map, since breaks or missing pulses never left {} in a "
            "row. Look at the framer's stats(), and use on_gap='zero' or fewer pulses.",
            unmapped_, pulses_);
    }
}

} // namespace pulsecomp
