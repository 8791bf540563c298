#pragma once

#include "framing/interval_cutter.h"

#include <pulsecomp/doppler.h>
#include <pulsecomp/recording.h>

#include <functional>
#include <span>

namespace pulsecomp::io {

/// Searches a recording of back-to-back pulses, in constant memory. The recording's gaps and
/// retunes break its intervals, as a stream's tags do.
class DetectionJob {
public:
    /// Takes a report, and its map if the maps were asked for.
    using Take = std::function<void(const Interval&, const MapReport&, std::span<const float>)>;

    /// `reader` must be unread, and outlive the job. It gives the input format, the channels and,
    /// unless `doppler` has one, the carrier.
    DetectionJob(RecordingReader& reader, const Filter& reference, std::size_t samples_per_pulse,
                 std::size_t pulses, double sample_rate, double pri, DopplerOptions doppler,
                 Options options);

    /// `progress` hears of the samples read so far, in each channel.
    void run(bool with_maps, const Take& take, const std::function<void(std::uint64_t)>& progress);

    /// With the carrier of the recording's start.
    const MapAxes& axes() const { return chain_.axes(); }
    std::uint64_t pulses_read() const { return cutter_.pushed(); }
    std::vector<std::string> warnings() const;
    Stats stats() const { return chain_.stats(); }

private:
    PulseFacts next_facts();
    void search(const std::byte* pulses, const std::deque<Interval>& intervals, std::size_t from,
                std::size_t count, bool with_maps, const Take& take);

    RecordingReader& reader_;
    std::size_t samples_;
    std::size_t step_;
    std::size_t channels_;
    std::size_t sample_bytes_;
    bool follows_tuning_;
    PulseDoppler chain_;
    IntervalCutter cutter_;

    std::size_t capture_ = 0; ///< The one that holds the last sample looked at.
    std::int64_t missed_ = 0; ///< Pulses of the grid that the recording has left out so far.
    std::uint64_t lost_pulses_ = 0;
    std::uint64_t maps_not_finite_ = 0;
    std::uint64_t skipped_pulses_ = 0;
    std::size_t loose_samples_ = 0;
    std::vector<std::byte> planes_;
    std::vector<float> maps_;
};

} // namespace pulsecomp::io
