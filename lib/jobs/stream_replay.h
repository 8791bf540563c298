#pragma once

#include <pulsecomp/recording.h>

#include <functional>

namespace pulsecomp::io {

/// What a radio says of one sample, as the tags `rx_time`, `rx_rate` and `rx_freq` do.
struct RadioNews {
    std::optional<RadioTime> time = std::nullopt;
    std::optional<double> sample_rate = std::nullopt;
    std::optional<double> frequency = std::nullopt;
    bool restarted = false; ///< As in Capture.
};

/// Follows a recorded stream as it is read, and says what the radio said along the way.
///
///     const std::size_t count = reader.read_native(samples, replay.span(wanted));
///     replay.pass(count, tell); // Each channel then sends its first sent(channel) samples.
///
/// For one thread at a time.
class StreamReplay {
public:
    /// Takes news of the sample that is `offset` into what this channel sends.
    using Tell = std::function<void(std::size_t channel, std::size_t offset, const RadioNews&)>;

    /// `info` must outlive it.
    explicit StreamReplay(const RecordingInfo& info) : info_(info) {}

    /// Goes back to the first sample.
    void rewind() { position_ = next_capture_ = 0; }
    /// Gives the next sample its time, rate and tuning, whether or not the radio did.
    void restate() { restating_ = true; }

    /// How many of the `wanted` samples may be passed at once.
    std::size_t span(std::size_t wanted) const;
    /// Moves past `count` samples, and returns how many were lost among them.
    std::uint64_t pass(std::size_t count, const Tell& tell);
    /// How many of those a channel sends. It is fewer where the channel lost them.
    std::size_t sent(std::size_t channel) const;

private:
    RadioNews news_of(const Capture& capture, std::uint64_t sample) const;
    bool is_absent(const Capture& capture, std::size_t channel) const;

    const RecordingInfo& info_;
    std::uint64_t position_ = 0;
    std::size_t next_capture_ = 0;
    bool restating_ = false;
    std::size_t passed_ = 0;
    std::size_t sent_if_absent_ = 0;
};

} // namespace pulsecomp::io
