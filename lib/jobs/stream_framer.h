#pragma once

#include "framing/framer.h"
#include "jobs/reference_channel.h"
#include "jobs/stream_replay.h"

namespace pulsecomp::io {

/// Cuts a recorded stream into pulses with the very framer that a flowgraph has, so that each pulse
/// is what it was live. For one thread at a time.
class StreamFramer {
public:
    /// `reader` must be unread, have a sample rate, and outlive this. A `reference` channel is
    /// treated as the framer treats a loopback.
    StreamFramer(RecordingReader& reader, std::size_t samples_per_pulse, const PulseTiming& timing,
                 const ReferenceChannel* reference);

    /// Whether `recording_sink` took this from a radio that receives without pause.
    static bool suits(const RecordingInfo& info, std::size_t samples_per_pulse);

    /// As RecordingReader::read_native(), for whole pulses.
    std::size_t read(void* out, std::size_t count);
    /// The facts of the earliest pulse that was read and has not yet been asked about.
    PulseFacts next_facts();

private:
    /// The samples of one of the framer's inputs that it has not yet used.
    struct Waiting {
        std::vector<std::byte> bytes;
        std::uint64_t first = 0; ///< The item that they begin with.
    };

    /// Reads more of the recording, and returns false if there is none.
    bool refill();
    void note(std::size_t input, std::uint64_t item, const RadioNews& news);
    /// Writes up to `room` pulses of each input, and returns how many it finished.
    std::size_t frame(std::span<void* const> out, std::size_t room);

    RecordingReader& reader_;
    std::size_t length_;
    std::size_t sample_bytes_;
    std::size_t reference_channel_ = 0;
    Framer framer_;
    StreamReplay replay_;
    bool ended_ = false;
    std::vector<Waiting> waiting_;
    std::vector<std::byte> interleaved_;
    std::vector<std::vector<std::byte>> pulses_;           ///< For each input.
    std::deque<std::pair<std::uint64_t, double>> tunings_; ///< From an item of the first input on.
    std::optional<double> frequency_;
    std::deque<PulseFacts> facts_;
};

} // namespace pulsecomp::io
