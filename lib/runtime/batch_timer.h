#pragma once

#include "core/timing.h"

#include <cstdint>
#include <utility>

namespace pulsecomp {

/// Decides when a batch that is not full has waited long enough.
class BatchTimer {
public:
    using Time = Clock::time_point;

    explicit BatchTimer(Seconds max_latency)
        // The rest of the budget is for polling and for the work itself.
        : longest_(0.7 * max_latency),
          // Input that stops coming may be held up by our own silence, in a flowgraph whose
          // branches meet again; waiting longer would gain nothing.
          quiet_(std::max(Seconds(1e-3), max_latency / 10)) {}

    /// `arrived` counts all the input so far; `waiting` says whether some could be submitted.
    void observe(std::uint64_t arrived, bool waiting, Time now) {
        if (std::exchange(arrived_, arrived) != arrived) {
            latest_ = now;
        }
        if (waiting && !waiting_) {
            oldest_ = latest_;
        }
        waiting_ = waiting;
    }

    /// What a batch leaves behind came with the latest arrival.
    void submitted() { waiting_ = false; }

    /// How much longer the waiting input may wait; not above zero once it is due.
    Seconds left(Time now) const {
        return waiting_ ? std::min<Seconds>(longest_ - (now - oldest_), quiet_ - (now - latest_))
                        : Seconds::max();
    }

private:
    Seconds longest_;
    Seconds quiet_;
    std::uint64_t arrived_ = 0;
    bool waiting_ = false;
    Time oldest_;
    Time latest_;
};

} // namespace pulsecomp
