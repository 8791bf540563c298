#pragma once

#include "ops/detect/live_waveform.h"
#include "ops/detect/map_design.h"

#include <list>

namespace pulsecomp {

/// Keeps a detector's tuning in step with its Live reference. It learns the waveform from the first
/// interval with a usable row, and again when that changes. Tuning takes long, so after several
/// changes in a row it waits ever longer before the next. live(), row_bytes() and placeholder() are
/// for any thread, and one thread at a time calls the rest.
class LiveTuner {
public:
    /// With `returns_are_free`, going back to a recent waveform does not count as a change.
    /// `design` must outlive it.
    LiveTuner(const MapDesign& design, const Live& live, bool returns_are_free);

    /// Its `format` is filled in.
    const Live& live() const { return live_; }
    std::size_t row_bytes() const { return live_.length * size_of(*live_.format); }
    /// The tuning until it has learned one.
    const MapTuningPtr& placeholder() const { return placeholder_; }
    const MapTuningPtr& tuning() const {
        return known_.empty() ? placeholder_ : known_.front().tuning;
    }

    /// Sets tuning() for the first of some evenly spaced `intervals`, whose references begin at
    /// `rows`. Returns how many of them it serves, which is at least one.
    std::size_t follow(const void* rows, std::size_t intervals, std::optional<CudaStream> stream);
    /// Tells it of intervals that have been processed.
    void pass(std::size_t intervals) { since_change_ += intervals; }

private:
    struct Known {
        LiveWaveform waveform;
        MapTuningPtr tuning;
    };

    bool learn(const IntervalReferences& references);
    bool switch_to(const IntervalReferences& references);
    std::size_t patience() const;

    const MapDesign& design_;
    Live live_;
    bool returns_are_free_;
    MapTuningPtr placeholder_;
    std::list<Known> known_; ///< The one in use first.
    std::size_t recent_changes_ = 0;
    /// In intervals. While it is 0, the next is the one that it has just learned from.
    std::size_t since_change_ = 0;
};

} // namespace pulsecomp
