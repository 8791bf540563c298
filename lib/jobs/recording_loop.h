#pragma once

#include "jobs/reference_channel.h"

#include <functional>
#include <span>

namespace pulsecomp::io {

/// Takes a recording of any length through a job, a piece at a time and in constant memory. The
/// next piece is read, and its channels separated, on a second thread while the job works on this
/// one. Every count of samples here is for one channel. For one thread at a time.
class RecordingLoop {
public:
    /// What the next piece is to hold.
    struct Demand {
        std::size_t overlap = 0; ///< The last samples of the piece before, with which it begins.
        /// New samples. A file gives `most`. A pipe gives the whole pulses that have arrived, after
        /// waiting for `least`.
        std::size_t least = 0;
        std::size_t most = 0;
    };

    /// Consecutive samples of the recording.
    struct Piece {
        std::uint64_t first = 0; ///< The number of its first sample in the recording.
        std::size_t samples = 0;
        std::size_t overlap = 0; ///< Its first samples, which the piece before held too.
        bool last = false;
        const std::byte* interleaved = nullptr; ///< `[samples][channels]`, in the reader's format.
    };

    /// The part of a piece that one call of an operation takes. The job chooses `offset` and
    /// `samples`, which are whole pulses if there are pulses, and the loop fills in the rest.
    struct Batch {
        std::size_t offset = 0;
        std::size_t samples = 0;
        const std::byte* input = nullptr; ///< `[channels()][samples]`, in the reader's format.
        LiveReferences references = {};   ///< A row for each pulse, from the reference channel.
    };

    /// What a job makes of a piece.
    struct Plan {
        std::vector<Batch> batches;
        /// Does the work, on the thread that called run(). The samples last until it returns.
        std::function<void(std::span<const Batch>)> process;
        Demand next;
    };

    /// Plans each piece in order. It runs on the reading thread, at the same time as the `process`
    /// of the piece before, so the two must not change the same state.
    using Planner = std::function<Plan(const Piece&)>;
    /// Takes the number of samples that have been processed, on the thread that called run().
    using Progress = std::function<void(std::uint64_t samples)>;

    using Read = std::function<std::size_t(void* out, std::size_t count)>;

    /// `reader` must be unread, and outlive the loop. Without `samples_per_pulse` the recording is
    /// one stream. Throws std::invalid_argument if the reference or the calibration does not fit.
    RecordingLoop(RecordingReader& reader, std::optional<std::size_t> samples_per_pulse,
                  const RecordingReference& reference, Options options);

    /// Fills the recording's gaps, so that each pulse keeps its place in a cycle of references.
    void align_pulses() { reader_.align_pulses(pulse_samples_, reference_.period()); }
    /// Takes the samples from `read`, in place of the reader's read_native().
    void read_with(Read read) { read_ = std::move(read); }

    /// Reads to the end. Whatever the reader or a callback throws comes out here.
    void run(Demand first, const Planner& planner, const Progress& progress);

    const RecordingInfo& info() const { return reader_.info(); }
    /// The channels of a batch: those of the recording in order, less the reference channel.
    std::size_t channels() const { return info().channels - (rows_ ? 1 : 0); }
    // The operation that takes the batches is to be made with these two.
    const Reference& reference() const { return reference_; }
    const Options& options() const { return options_; }

    // These two must not be called during run().
    std::uint64_t samples_read() const { return samples_read_; }
    /// The reader's warnings, and the loop's own about the last pulse and the reference channel.
    std::vector<std::string> warnings() const;

private:
    struct Slot;

    void load(Slot& slot, const Slot& previous, const Planner& planner);
    void separate_channels(Slot& slot);

    RecordingReader& reader_;
    Read read_;
    std::size_t pulse_samples_; ///< 1 for a stream.
    std::size_t sample_bytes_;
    std::optional<ReferenceRows> rows_; ///< During run(), it belongs to the reading thread.
    Reference reference_;
    Options options_;
    std::uint64_t samples_read_ = 0;
};

} // namespace pulsecomp::io
