#pragma once

#include "ops/detect/live_waveform.h"
#include "ops/detect/map_design.h"
#include "ops/detect/misfire_screen.h"

#include <list>

namespace pulsecomp {

/// Keeps a detector's tuning in step with its Live reference. It learns the waveform from the first
/// interval with a usable row, and again when that changes. Tuning takes long, so after several
/// changes in a row it waits ever longer before the next. It also finds the misfires.
/// live(), row_bytes() and placeholder() are for any thread, and one thread at a time calls the
/// rest.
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
    /// `rows` with that of `first_pulse`. Returns how many of them it serves, which is at least
    /// one. Its screen() then knows their misfires.
    std::size_t follow(const void* rows, std::uint64_t first_pulse, std::size_t intervals,
                       std::optional<CudaStream> stream);
    MisfireScreen& screen() { return screen_; }
    /// Takes the latest reports under this tuning, and gives the last its `advice` if the
    /// references seem to hold nothing that was sent.
    void advise(std::span<MapReport> reports);
    /// Tells it of intervals that have been processed.
    void pass(std::size_t intervals) { since_change_ += intervals; }

private:
    struct Known {
        LiveWaveform waveform;
        MapTuningPtr tuning;
        std::size_t empty_maps = 0; ///< The latest maps that showed no clear echo.
        bool has_echoed = false;
        bool has_advised = false;
    };

    RowRun interval_of(const RowRun& run, std::size_t interval) const;
    bool learn(const RowRun& references);
    bool switch_to(const RowRun& references);
    void follow_delay(const RowRun& references);
    std::size_t first_unserved(const RowRun& run, std::size_t first, std::size_t intervals) const;
    std::size_t patience() const;

    const MapDesign& design_;
    Live live_;
    bool returns_are_free_;
    MapTuningPtr placeholder_;
    MisfireScreen screen_;
    std::list<Known> known_; ///< The one in use first.
    std::size_t recent_changes_ = 0;
    /// In intervals. While it is 0, the next is the one that it has just learned from.
    std::size_t since_change_ = 0;
};

} // namespace pulsecomp
