#pragma once

#include "framing/interval_cutter.h"
#include "jobs/recording_loop.h"

#include <pulsecomp/doppler.h>

namespace pulsecomp::io {

/// Searches a recording of back-to-back pulses, in constant memory. The recording's gaps and
/// retunes break its intervals, as a stream's tags do. For one thread at a time.
class DetectionJob {
public:
    /// Takes a report, and its map if the maps were asked for, on the thread that called run().
    using Take = std::function<void(const Interval&, const MapReport&, std::span<const float>)>;

    /// `reader` must be unread, and outlive the job. It gives the input format, the channels and,
    /// unless `doppler` has one, the carrier. A real-valued reference channel is always made
    /// analytic.
    DetectionJob(RecordingReader& reader, RecordingReference reference,
                 std::size_t samples_per_pulse, std::size_t pulses, double sample_rate, double pri,
                 DopplerOptions doppler, Options options);

    void run(bool with_maps, const Take& take, const RecordingLoop::Progress& progress);

    /// With the carrier of the recording's start.
    const MapAxes& axes() const { return axes_; }
    std::uint64_t pulses_read() const { return cutter_.pushed(); }
    /// Whether every pulse of every map so far was lost.
    bool lost_everything() const { return !found_usable_pulse_; }
    std::vector<std::string> warnings() const;
    Stats stats() const { return chain_.stats(); }

private:
    PulseFacts next_facts();
    /// Finds the intervals that a piece completes.
    std::deque<Interval> cut(const RecordingLoop::Piece& piece);
    /// Searches a batch whose first interval is number `from`, and returns how many it held.
    std::size_t search(const RecordingLoop::Batch& batch, const std::deque<Interval>& intervals,
                       std::size_t from, bool with_maps, const Take& take);

    RecordingLoop loop_;
    std::size_t samples_;
    std::size_t step_;
    bool follows_tuning_;
    PulseDoppler chain_;
    MapAxes axes_;

    // During run(), these belong to the reading thread.
    IntervalCutter cutter_;
    std::size_t capture_ = 0; ///< The one that holds the last sample looked at.
    std::int64_t missed_ = 0; ///< Pulses of the grid that the recording has left out so far.
    std::uint64_t lost_pulses_ = 0;
    std::uint64_t skipped_pulses_ = 0;

    // These belong to the thread that called it.
    std::uint64_t maps_with_losses_ = 0;
    bool found_usable_pulse_ = false;
    std::vector<float> maps_;
};

} // namespace pulsecomp::io
