#pragma once

#include "framing/channel_aligner.h"
#include "io/pulse_runs.h"
#include "jobs/stream_replay.h"

#include <pulsecomp/recording_writer.h>

namespace pulsecomp::io {

/// Stores what a flowgraph delivers as a SigMF pair. The kinds below put what is said of the
/// samples into the metadata, but only where it could not have been foreseen. For one thread at a
/// time.
class Recorder {
public:
    /// The `sample_rate` of `options`, and `carrier`, hold until the stream says otherwise. Throws
    /// if the files cannot be made, or may not be replaced.
    Recorder(const std::filesystem::path& path, const WriteOptions& options,
             std::optional<double> carrier);

    /// Makes the files appear, if they have not yet.
    void start();
    /// Leaves the files tidy. The recording may go on afterwards.
    void settle();

    /// Samples written to each channel.
    std::uint64_t samples() const { return samples_; }
    std::uint64_t lost_samples() const { return lost_samples_; }
    std::uint64_t captures() const { return captures_; }

protected:
    const WriteOptions& options() const { return options_; }
    std::optional<double> carrier() const { return carrier_; }
    std::size_t sample_bytes() const {
        return size_of(options_.format.value_or(InputFormat::cf32));
    }

    /// Settles the rate and the date of the recording, at its first sample.
    void begin(std::optional<double> sample_rate);
    void add_capture(const Capture& capture);
    /// Adds the capture of a run if it `is_new`, and otherwise replaces the last.
    void set_capture(const PulseRun& run, bool is_new);
    /// Appends `count` samples from each channel's own array, and zeros where that is null.
    void append(std::span<const void* const> channels, std::size_t count);
    void count_lost(std::uint64_t samples) { lost_samples_ += samples; }

private:
    WriteOptions options_;
    std::optional<double> carrier_;
    RecordingWriter writer_;
    bool started_ = false;
    std::string datetime_; ///< Of the first sample, by the host's clock.
    std::uint64_t samples_ = 0;
    std::uint64_t lost_samples_ = 0;
    std::uint64_t captures_ = 0;
    std::vector<std::byte> interleaved_;
    std::vector<std::byte> zeros_;
};

/// Records framed pulses. Its options must have `samples_per_pulse`.
class PulseRecorder final : public Recorder {
public:
    using Recorder::Recorder;

    /// Takes the tags of the next pulse. Every pulse needs this before it is written.
    void note(PulseRun pulse);
    /// Appends pulses from each channel's own array.
    void write(std::span<const void* const> channels, std::size_t pulses);

private:
    RunFinder finder_;
    std::vector<PulseRun> runs_; ///< Only the last.
    std::uint64_t pulses_ = 0;
};

/// Records a stream. Its channels stay side by side as a framer would keep them, whatever each of
/// them loses.
class StreamRecorder final : public Recorder {
public:
    using Recorder::Recorder;

    /// Takes what the radio says of an item, in order, before write() is given that item.
    void note(std::size_t channel, std::uint64_t item, const RadioNews& news);
    /// Takes up to `available` items of each channel. Those from item() on must come again.
    void write(std::span<const void* const> channels, std::span<const int> available);
    /// The items of a channel that have been used.
    std::uint64_t item(std::size_t channel) const { return aligner_ ? aligner_->item(channel) : 0; }
    /// Goes on after the flowgraph has stood still, and forgets the news of items not yet used.
    /// `discarded` has the items that each channel lost meanwhile, or is empty if nobody knows.
    void resume(std::span<const std::uint64_t> discarded);

private:
    struct Note {
        std::size_t channel = 0;
        std::uint64_t item = 0;
        RadioNews news;
    };

    void make_aligner();
    /// Passes the notes on: the first channel's to `lead_notes_`, and the others' to the aligner.
    void sort_notes();
    /// Begins a capture at the next sample, unless the last one foresaw all this.
    void apply(const RadioNews& news, std::vector<std::size_t> absent);

    std::optional<ChannelAligner> aligner_; ///< It is made once the rate is known.
    std::vector<Note> notes_;
    std::deque<Note> lead_notes_;
    /// The last capture. Once there has been a timestamp, it always has a time.
    Capture capture_;
    std::uint64_t discarded_ = 0; ///< Before the next sample.
    bool broken_ = false;         ///< An unknown number of samples is missing there.
    bool restarted_ = false;      ///< The flowgraph stood still there.
};

} // namespace pulsecomp::io
