#pragma once

#include "jobs/recording_loop.h"

#include <pulsecomp/compressor.h>

namespace pulsecomp::io {

/// Compresses a recording of any length in constant memory. One piece is read and another handed
/// on, each on a thread of its own, while a third is compressed. For one thread at a time.
class RecordingJob {
public:
    /// Takes `count` values of each output channel, interleaved. Calls come one at a time, in
    /// order, on a thread of their own.
    using Sink = std::function<void(const void* values, std::size_t count)>;

    /// Without `samples_per_pulse` the recording is one stream, and the gate counts from its start.
    RecordingJob(RecordingReader& reader, const RecordingReference& reference,
                 const Options& options, std::optional<std::size_t> samples_per_pulse);

    void run(const Sink& sink, const RecordingLoop::Progress& progress);

    /// One for each channel and reference of a bank, the references changing fastest.
    std::size_t output_channels() const { return loop_.channels() * bank_; }
    const Reference& reference() const { return loop_.reference(); }
    /// Output values of a pulse. A stream has no such number.
    std::optional<std::size_t> bins() const;
    /// Where input sample `index` comes out, or the next that does.
    std::uint64_t output_index(std::uint64_t index) const;
    /// Values that each output channel will have; 0 for a pipe.
    std::uint64_t expected_output() const;

    std::uint64_t samples_read() const { return loop_.samples_read(); }
    /// Values of each output channel.
    std::uint64_t samples_written() const { return samples_written_; }
    /// The loop's warnings, what was left at the end, the lost references, and what samples that
    /// are not finite spoiled.
    std::vector<std::string> warnings() const;
    /// The pulses that went into the output, before any presumming.
    std::uint64_t pulses_used() const { return samples_written_ / bins().value_or(1) * presum_; }
    Stats stats() const { return compressor_.stats(); }

private:
    using Piece = RecordingLoop::Piece;

    /// Each gives the compressor's input within a piece. It has no pulses if there is none.
    Shape shape_of_pulses(const Piece& piece) const;
    Shape shape_of_stream(const Piece& piece) const;
    void count_spoiled(const Piece& piece, const RecordingLoop::Batch& batch, std::size_t pulses,
                       const std::vector<std::byte>& output);
    void deliver(const Sink& sink, const std::vector<std::byte>& values, const Shape& shape);

    RecordingLoop loop_;
    std::optional<std::size_t> samples_per_pulse_;
    std::optional<Gate> gate_;
    std::size_t bank_;
    std::size_t presum_;
    std::size_t output_item_;
    Compressor compressor_;
    std::size_t piece_samples_ = 0; ///< New samples of each channel in a piece.
    std::size_t overlap_ = 0;       ///< Samples that the pieces of a stream share.
    std::size_t look_ahead_ = 0;    ///< The last of those, whose outputs the later piece gives.

    std::uint64_t samples_written_ = 0;
    std::uint64_t non_finite_samples_ = 0;
    std::uint64_t spoiled_values_ = 0;
    std::uint64_t spoiled_pulses_ = 0;
    std::vector<std::byte> interleaved_output_;
};

} // namespace pulsecomp::io
