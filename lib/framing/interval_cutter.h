#pragma once

#include "core/pulse_facts.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

namespace pulsecomp {

/// A run of evenly spaced pulses that makes one map.
struct Interval {
    std::uint64_t number = 0;
    std::uint64_t first = 0; ///< Counts the pulses that came, whatever their index.
    PulseFacts facts;        ///< Of its first pulse.
    /// The pulses that came with samples missing, in order and counted from its first.
    std::vector<std::size_t> damaged;
    /// Pulses since the last interval that are in no map: dropped, or cut off by a break.
    std::uint64_t skipped_pulses = 0;

    /// Counts the pulses that came damaged or that a map `found` to be lost, each of them once.
    std::size_t lost_with(const std::vector<std::size_t>& found) const {
        const auto is_new = [&](std::size_t pulse) {
            return !std::ranges::binary_search(damaged, pulse);
        };
        return damaged.size() + static_cast<std::size_t>(std::ranges::count_if(found, is_new));
    }

    /// Seconds on the radio's clock at its middle, which is when a moving target is at its range.
    double middle(std::size_t pulses, double pri) const {
        return facts.time.after(static_cast<double>(pulses - 1) / 2 * pri).in_seconds();
    }
};

/// Cuts pulses into intervals, none of which spans a break or a missing pulse. Each interval has
/// `pulses` pulses, and begins `step` pulses after the last. For one thread at a time.
class IntervalCutter {
public:
    IntervalCutter(std::size_t pulses, std::size_t step) : pulses_(pulses), step_(step) {}

    /// Takes the next pulse, and returns the interval that it completes.
    std::optional<Interval> push(const PulseFacts& pulse) {
        if (pushed_ > 0 && (pulse.uneven || pulse.index != next_index_)) {
            skipped_ += pulse.index > next_index_ ? pulse.index - next_index_ : 0;
            restart();
        }
        next_index_ = pulse.index + 1;
        waiting_.push_back(pulse);
        ++pushed_;
        ++unused_;
        if (waiting_.size() < pulses_) {
            return std::nullopt;
        }
        Interval interval{
            made_++, first_waiting(), waiting_.front(), {}, std::exchange(skipped_, 0)};
        for (std::size_t n = 0; n < pulses_; ++n) {
            if (waiting_[n].damaged) {
                interval.damaged.push_back(n);
            }
        }
        waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(step_));
        unused_ = 0;
        return interval;
    }

    /// Gives up the pulses that wait for an interval to fill.
    void restart() {
        skipped_ += std::exchange(unused_, 0);
        waiting_.clear();
    }

    std::uint64_t pushed() const { return pushed_; }
    /// No later interval needs the pulses before this one.
    std::uint64_t first_waiting() const { return pushed_ - waiting_.size(); }
    /// Pulses that have been given up since the last interval.
    std::uint64_t skipped() const { return skipped_; }

private:
    std::size_t pulses_;
    std::size_t step_;
    std::deque<PulseFacts> waiting_;
    std::uint64_t pushed_ = 0;
    std::uint64_t made_ = 0;
    std::uint64_t next_index_ = 0;
    std::uint64_t skipped_ = 0;
    std::size_t unused_ = 0; ///< The latest pulses, which are in no interval yet.
};

/// How many of these intervals, from `from` on and at most `most`, lie `step` apart in the input
/// and on the grid, so that one batch can take them.
inline std::size_t even_run(const std::deque<Interval>& intervals, std::size_t from,
                            std::size_t step, std::size_t most) {
    const Interval& first = intervals[from];
    std::size_t count = 1;
    while (count < most && from + count < intervals.size() &&
           intervals[from + count].first == first.first + count * step &&
           intervals[from + count].facts.index == first.facts.index + count * step) {
        ++count;
    }
    return count;
}

} // namespace pulsecomp
