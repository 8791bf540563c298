#pragma once

#include "core/pulse_facts.h"

#include <pulsecomp/recording.h>

namespace pulsecomp::io {

/// Gathers pulses into as few runs as describe them, so that a recording's metadata grows with
/// what happens and not with its length. For one thread at a time.
class RunFinder {
public:
    /// Takes the next pulse, as a run of its own. It either joins the last of `runs`, or is
    /// appended. Returns whether `runs` changed. The caller may remove all but the last.
    bool add(const PulseRun& pulse, std::vector<PulseRun>& runs);

private:
    /// Pulse `x` of the run was sent `y` samples after the first.
    struct Point {
        std::int64_t x = 0;
        std::int64_t y = 0;
    };

    /// The simplest grid that passes through every point so far, by the method of Debled-Rennesson
    /// and Reveillès for digital straight lines. It remembers only the first and last points on
    /// each edge of the strip that the line covers.
    struct ExactLine {
        /// Takes the next point, and returns false if no grid passes through them all.
        bool extend(Point point);

        PulseRun::Grid grid;
        Point first_upper, last_upper, first_lower, last_lower;
    };

    /// Fits the run's timing to one more pulse, or returns false and leaves it as it was.
    bool fit_time(RadioTime time, std::uint64_t count, PulseRun& run);

    std::uint64_t last_index_ = 0;
    std::uint64_t last_step_ = 0;
    std::optional<ExactLine> line_;
    // Any interval between these, in seconds, comes near enough to every time of the run.
    double least_pri_ = 0;
    double greatest_pri_ = 0;
    std::uint64_t strays_ = 0; ///< Runs that began only because a time did not fit.
};

/// The facts of a run's first pulse, with their defaults where the run has none. Their
/// `break_reason` lasts as long as the run does.
PulseFacts facts_of(const PulseRun& run);

/// The captures of a recording of framed pulses. Only pulses that are absent count as lost.
std::vector<Capture> captures_of(const std::vector<PulseRun>& runs, std::size_t samples_per_pulse);

} // namespace pulsecomp::io
