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
    /// The step in index from each of its pulses to the next, which a presum or a decimator widens.
    std::uint64_t stride = 1;
    std::optional<double> pri = {}; ///< Seconds between its pulses, where their times have told.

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
/// `pulses` pulses, and begins `step` pulses after the last. Pulses are evenly spaced when their
/// indices rise by one stride, which is learnt from the stream. For one thread at a time.
class IntervalCutter {
public:
    /// Pulses from the index `due` up to the first that comes count as skipped.
    IntervalCutter(std::size_t pulses, std::size_t step, std::optional<std::uint64_t> due = {})
        : pulses_(pulses), step_(step), due_(due) {}

    /// Takes the next pulse, and returns the interval that it completes.
    std::optional<Interval> push(const PulseFacts& pulse) {
        if (pushed_ > 0) {
            follow(pulse);
        } else {
            due_ = std::min(due_.value_or(pulse.index), pulse.index);
        }
        last_index_ = pulse.index;
        waiting_.push_back(pulse);
        ++pushed_;
        ++unused_;
        if (waiting_.size() < pulses_) {
            return std::nullopt;
        }
        Interval interval{made_++, first_waiting(), waiting_.front(), {}, skipped(), stride()};
        for (std::size_t n = 0; n < pulses_; ++n) {
            if (waiting_[n].damaged) {
                interval.damaged.push_back(n);
            }
        }
        waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(step_));
        unused_ = given_up_ = carried_ = 0;
        due_ = last_index_ + stride();
        return interval;
    }

    /// Gives up the pulses that wait for an interval to fill.
    void restart() { keep_last(0); }

    std::uint64_t pushed() const { return pushed_; }
    /// No later interval needs the pulses before this one.
    std::uint64_t first_waiting() const { return pushed_ - waiting_.size(); }
    /// Pulses that have been given up since the last interval.
    std::uint64_t skipped() const {
        const std::uint64_t next = waiting_.empty() ? last_index_ + stride() : waiting_[0].index;
        const std::uint64_t passed = pushed_ > 0 ? next - std::min(next, *due_) : 0;
        return carried_ + std::max(given_up_, passed / stride());
    }

private:
    std::uint64_t stride() const { return std::max<std::uint64_t>(stride_, 1); }

    /// Gives up the pulses that this one does not follow evenly.
    void follow(const PulseFacts& pulse) {
        if (pulse.index <= last_index_) {
            restart();
            carried_ = skipped();
            given_up_ = 0;
            due_ = pulse.index;
            return;
        }
        // A longer step is a loss, unless it comes twice in a row.
        const std::uint64_t step = pulse.index - last_index_;
        const bool again = std::exchange(last_step_, step) == step;
        if (pulse.uneven || (stride_ != 0 && step > stride_ && !again)) {
            restart();
        } else if (std::exchange(stride_, step) != step) {
            keep_last(1);
        }
    }

    void keep_last(std::size_t pulses) {
        given_up_ += unused_ - std::min(unused_, pulses);
        unused_ = std::min(unused_, pulses);
        while (waiting_.size() > pulses) {
            waiting_.pop_front();
        }
    }

    std::size_t pulses_;
    std::size_t step_;
    std::optional<std::uint64_t> due_; ///< The index of the first pulse that is in no interval.
    std::deque<PulseFacts> waiting_;
    std::uint64_t pushed_ = 0;
    std::uint64_t made_ = 0;
    std::uint64_t last_index_ = 0;
    std::uint64_t last_step_ = 0;
    std::uint64_t stride_ = 0;   ///< 0 until two pulses have shown it.
    std::uint64_t given_up_ = 0; ///< Pulses that came from `due_` on, and will be in no interval.
    std::uint64_t carried_ = 0;  ///< Those that were skipped before the index last went back.
    std::size_t unused_ = 0;     ///< The latest pulses, which are in no interval yet.
};

/// How many of these intervals, from `from` on and at most `most`, lie `step` apart in the input
/// and on the grid, so that one batch can take them.
inline std::size_t even_run(const std::deque<Interval>& intervals, std::size_t from,
                            std::size_t step, std::size_t most) {
    const Interval& first = intervals[from];
    std::size_t count = 1;
    while (count < most && from + count < intervals.size() &&
           intervals[from + count].first == first.first + count * step &&
           intervals[from + count].stride == first.stride &&
           intervals[from + count].facts.index == first.facts.index + count * step * first.stride) {
        ++count;
    }
    return count;
}

} // namespace pulsecomp
