#pragma once

#include <pulsecomp/recording.h>

#include <gnuradio/sync_block.h>

namespace gr::pulsecomp {

struct ReplayOptions {
    ::pulsecomp::ReadOptions read;
    /// Starts again at the end, with the same timestamps.
    bool repeat = false;
    /// The ports' items: cf32, or the format that the recording is stored in.
    ::pulsecomp::InputFormat sample_type = ::pulsecomp::InputFormat::cf32;
    /// The samples in each item: 1, or the recording's pulse length. By default the items are those
    /// that `recording_sink` took, and for any other recording single samples.
    std::optional<std::size_t> samples_per_pulse = std::nullopt;
};

struct ReplayStats {
    std::uint64_t samples = 0; ///< Sent on each port.
    std::uint64_t lost_samples = 0;
    std::vector<std::string> warnings;
    std::string error; ///< Why it stopped early; empty if it has not.
};

/// Replays a recording as a radio would deliver it: one port for each channel, with `rx_time`,
/// `rx_rate` and `rx_freq` on the first sample and after each gap or retune. Framed pulses have
/// the tags that `pulse_framer` gave them.
class recording_source : virtual public gr::sync_block {
public:
    using sptr = std::shared_ptr<recording_source>;

    /// A recording up to this many samples is checked against its checksum by make(). A longer one
    /// is checked as it plays, and a failure is then in stats().
    static constexpr std::uint64_t checked_in_advance = std::uint64_t{1} << 25;

    /// Throws as RecordingReader does.
    static sptr make(const std::filesystem::path& path, ReplayOptions options = {});

    virtual const ::pulsecomp::RecordingInfo& info() const = 0;
    /// Any thread may call it.
    virtual ReplayStats stats() const = 0;
};

} // namespace gr::pulsecomp
