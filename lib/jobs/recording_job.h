#pragma once

#include <pulsecomp/compressor.h>
#include <pulsecomp/recording.h>

#include <functional>

namespace pulsecomp::io {

/// Compresses a recording of any length in constant memory. One piece is read and another handed
/// on, each on a thread of its own, while a third is compressed.
class RecordingJob {
public:
    /// Takes `count` values of each output channel, interleaved. Calls come one at a time, in
    /// order.
    using Sink = std::function<void(const void* values, std::size_t count)>;
    /// Takes the number of samples that have been read from each channel.
    using Observer = std::function<void(std::uint64_t samples)>;

    /// Without `samples_per_pulse` the recording is one stream, and the gate counts from its start.
    RecordingJob(RecordingReader& reader, const Filter& reference, Options options,
                 std::optional<std::size_t> samples_per_pulse);

    void run(const Sink& sink, const Observer& observer);

    /// One for each channel and reference of a bank, the references changing fastest.
    std::size_t output_channels() const { return channels_ * bank_; }
    /// Output values of a pulse. A stream has no such number.
    std::optional<std::size_t> bins() const;
    /// Where input sample `index` comes out, or the next that does.
    std::uint64_t output_index(std::uint64_t index) const;
    /// Values that each output channel will have; 0 for a pipe.
    std::uint64_t expected_output() const;

    std::uint64_t samples_read() const { return samples_read_; }
    /// Values of each output channel.
    std::uint64_t samples_written() const { return samples_written_; }
    /// The reader's warnings, what was left at the end, and what samples that are not finite
    /// spoiled.
    std::vector<std::string> warnings() const;
    Stats stats() const { return compressor_.stats(); }

private:
    /// Input for one call of the compressor.
    struct Piece {
        std::vector<std::byte> interleaved;
        std::vector<std::byte> parted; ///< Used if there are several channels.
        std::size_t held = 0;          ///< Samples of each channel in `interleaved`.
        std::size_t fresh = 0;         ///< The last of those, which no earlier piece held.
        Shape shape;                   ///< Has no pulses if there is nothing to compress.
        bool last = false;
    };

    void read_pulses(Piece& piece);
    void read_stream(Piece& piece, const Piece& previous);
    void read_into(Piece& piece, std::size_t count);
    void read_piece(Piece& piece, const Piece& previous);
    void count_spoiled(const Piece& piece, const std::vector<std::byte>& output);
    void deliver(const Sink& sink, const std::vector<std::byte>& values, const Shape& shape);

    RecordingReader& reader_;
    std::optional<std::size_t> samples_per_pulse_;
    std::optional<Gate> gate_;
    std::size_t channels_;
    std::size_t bank_;
    std::size_t presum_;
    std::size_t input_item_;
    std::size_t output_item_;
    Compressor compressor_;
    std::size_t piece_samples_ = 0; ///< New samples of each channel in a piece.

    std::uint64_t samples_read_ = 0;
    std::uint64_t stream_done_ = 0; ///< Samples of a stream whose output has been planned.
    std::uint64_t samples_written_ = 0;
    std::uint64_t non_finite_samples_ = 0;
    std::uint64_t spoiled_values_ = 0;
    std::uint64_t spoiled_pulses_ = 0;
    std::vector<std::byte> interleaved_output_;
};

} // namespace pulsecomp::io
