#pragma once

#include "framing/interval_cutter.h"
#include "framing/spacing_check.h"
#include "jobs/recording_loop.h"
#include "jobs/stream_framer.h"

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
    /// analytic. With `framing`, a StreamFramer cuts the recording into pulses.
    DetectionJob(RecordingReader& reader, RecordingReference reference,
                 std::size_t samples_per_pulse, std::size_t pulses, double sample_rate, double pri,
                 DopplerOptions doppler, Options options,
                 const std::optional<PulseTiming>& framing = {});

    void run(bool with_maps, const Take& take, const RecordingLoop::Progress& progress);

    /// With the carrier of the recording's start.
    const MapAxes& axes() const { return axes_; }
    std::uint64_t pulses_read() const { return cutter_.pushed(); }
    /// Whether every pulse of every map so far was lost.
    bool lost_everything() const { return !found_usable_pulse_; }
    std::vector<std::string> warnings() const;
    Stats stats() const { return chain_.stats(); }

private:
    /// The facts of the next pulse. Their `t0` counts from that of axes().
    PulseFacts next_facts();
    // These two find them from the recording's captures, or from its runs of framed pulses.
    PulseFacts facts_from_captures();
    PulseFacts facts_from_runs();
    /// Puts a map's targets where its interval's own rate, delay, spacing and tuning say.
    void locate(const Interval& interval, MapReport& report) const;
    /// Finds the intervals that a piece completes.
    std::deque<Interval> cut(const RecordingLoop::Piece& piece);
    /// Searches a batch whose first interval is number `from`, and returns how many it held.
    std::size_t search(const RecordingLoop::Batch& batch, const std::deque<Interval>& intervals,
                       std::size_t from, bool with_maps, const Take& take);

    RecordingLoop loop_;
    std::size_t samples_;
    std::size_t step_;
    bool follows_tuning_;
    double start_delay_;
    double framed_delay_; ///< The part of it that the framer counts in each pulse's `t0`.
    PulseDoppler chain_;
    MapAxes axes_;

    // During run(), these belong to the reading thread.
    std::optional<StreamFramer> framer_;
    IntervalCutter cutter_;
    /// Only pulses that a framer has timed are held against `pri`.
    std::optional<SpacingCheck> spacing_;
    PulseFacts last_;
    std::size_t capture_ = 0; ///< The one that holds the last sample looked at.
    std::int64_t missed_ = 0; ///< Pulses of the grid that the recording has left out so far.
    std::uint64_t lost_pulses_ = 0;
    std::uint64_t skipped_pulses_ = 0;

    // These belong to the thread that called it.
    std::uint64_t maps_with_losses_ = 0;
    bool found_usable_pulse_ = false;
    std::string advice_; ///< The first that a report gave.
    std::vector<float> maps_;
};

} // namespace pulsecomp::io
