#pragma once

#include <pulsecomp/filter.h>
#include <pulsecomp/radio_time.h>
#include <pulsecomp/sample.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace pulsecomp {

inline constexpr std::size_t max_metadata_bytes = std::size_t{32} << 20;
/// The metadata of a SigMF pair may be as large as its data file, up to this size.
inline constexpr std::size_t max_long_metadata_bytes = std::size_t{1} << 30;
inline constexpr std::size_t max_metadata_depth = 64;
inline constexpr std::size_t max_text_bytes = std::size_t{256} << 20;

/// A file's content is not what its format requires. A file that cannot be opened, read or written
/// throws std::system_error instead.
class RecordingError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// What a file cannot say for itself. A value that contradicts the file is an error.
struct ReadOptions {
    /// The samples of a raw file or pipe: a SigMF datatype such as "ci16_le", or "cs16".
    /// "wav", "npy", "mat", "sdriq" and "text" stand in for an extension.
    std::string format = {};
    std::optional<double> sample_rate = std::nullopt;
    std::optional<std::size_t> channels = std::nullopt;
    /// Checks the samples against the recording's checksum, if it has one.
    bool verify = true;
    /// Takes `sample_rate` in place of the one that the file states.
    bool override_rate = false;
    /// Once this file descriptor is readable, a pipe ends with what has arrived. A signal handler
    /// can end a live recording by writing to it.
    int stop_descriptor = -1;
};

/// A run of samples with no gap or retune inside it.
struct Capture {
    std::uint64_t start = 0; ///< Its first sample in the file.
    /// Samples that are missing just before it; negative if the recording's clock went back.
    std::int64_t lost = 0;
    /// When its first sample arrived: on the radio's clock if the file holds that, and otherwise
    /// counted from the file's first sample. Unknown without a sample rate.
    std::optional<RadioTime> time;
    std::optional<double> frequency;
    /// Zeros that align_pulses() put just before `start`. They no longer count as `lost`.
    std::uint64_t filled = 0;
    /// False where `recording_sink` saw neither a timestamp nor a loss that it could count.
    bool stamped = true;
    /// Set where the radio ran at another rate than the recording's first.
    std::optional<double> sample_rate = std::nullopt;
    /// Channels that lost the whole of this capture while the first did not. They hold zeros.
    std::vector<std::size_t> absent = {};
    /// The flowgraph that recorded it had just been locked, or run again.
    bool restarted = false;
};

/// Framed pulses that follow one another evenly, and what the tags of the first of them said.
struct PulseRun {
    /// Pulse n of the run was sent `floor((n * numerator + offset) / denominator)` samples after
    /// the first. That is exact where the interval is not a whole number of samples.
    struct Grid {
        std::int64_t numerator = 0;
        std::int64_t denominator = 1;
        std::int64_t offset = 0;

        bool operator==(const Grid&) const = default;
    };

    std::uint64_t first = 0; ///< Its first pulse in the file.
    std::uint64_t index = 0; ///< That pulse's `pulse_index`.
    std::uint64_t index_step = 1;
    std::optional<RadioTime> time = std::nullopt; ///< When that pulse was sent.
    /// Seconds from one pulse to the next. It is 0 without a time, or for a run of one pulse.
    double pri = 0;
    std::optional<Grid> grid = std::nullopt; ///< If set, it gives the times in place of `pri`.
    std::optional<double> t0 = std::nullopt; ///< The round-trip time of each pulse's first sample.
    std::optional<double> sample_rate = std::nullopt;
    std::optional<double> frequency = std::nullopt;
    std::uint64_t missing_samples = 0; ///< In each pulse.
    /// In or just before the first pulse. If it has `missing_samples` too, the later pulses lie
    /// within the same gap, and each has lost its whole interval.
    std::uint64_t lost_samples = 0;
    std::string break_reason = {}; ///< Empty unless the first pulse follows a break.

    /// Pulse `number` of the file, which must belong to this run, as a run of its own.
    PulseRun pulse(std::uint64_t number) const;
};

/// When the pulses of a continuous recording were sent, as `pulse_framer` is told it.
struct PulseTiming {
    /// In seconds; by default the length of a pulse. It may be longer by a fraction of a sample.
    std::optional<double> pri = std::nullopt;
    /// Whether to go by the radio's time or count, if the file holds one. Otherwise the first
    /// sample begins a pulse.
    bool by_clock = true;
    /// The radio time of pulse 0; by default 0.
    std::optional<double> epoch = std::nullopt;
    /// Seconds from a transmission to the first sample of its pulse.
    double start_delay = 0;
};

struct RecordingInfo {
    std::string name;                         ///< For messages.
    std::vector<std::filesystem::path> files; ///< Every file that it is read from.
    std::string datatype;                     ///< As stored, in SigMF's spelling.
    std::optional<double> sample_rate;
    std::size_t channels = 1;
    /// Samples in each channel. Unknown for a pipe.
    std::optional<std::uint64_t> samples;
    /// Known for an array of pulses, a File Meta Sink of vectors, and what we wrote ourselves.
    std::optional<std::size_t> samples_per_pulse;
    /// The dimensions of a .npy or MATLAB array, with the samples last. Empty for the other
    /// formats.
    std::vector<std::size_t> shape;
    /// At least one, in order; the first starts at 0.
    std::vector<Capture> captures;
    /// Empty unless it holds framed pulses with their tags. In order; the first starts at 0.
    std::vector<PulseRun> runs;
    /// Whether `recording_sink` wrote it, so that it holds just what a flowgraph saw.
    bool from_flowgraph = false;
    /// SigMF metadata as JSON text. For the other formats it is made from what they hold.
    std::string metadata;
    /// Whether find_pulses() cut it on a grid, and the first pulse's number there.
    bool continuous = false;
    std::uint64_t first_pulse = 0;
    /// Whether the radio's clock placed that grid.
    bool on_clock = false;
    /// Whether two real tracks or columns were taken for I and Q, though nothing says that they
    /// are. ReadOptions::channels settles it: 1 for I and Q, or 2.
    bool iq_assumed = false;

    /// Pulse `number` as a run of its own. There must be `runs`.
    PulseRun pulse(std::uint64_t number) const;
    /// The longest of the `runs`, which shows best how far apart the pulses are.
    const PulseRun& longest_run() const;
};

/// What a reader's warning is about.
enum class WarningKind {
    cut_off,     ///< The file ends before its samples do.
    left_out,    ///< Some of what the file holds was not read.
    zero_filled, ///< Zeros stand for samples that the radio lost.
    doubtful,    ///< The rate, the tuning, the length or the times may be wrong.
};

/// Reads a recording from start to end in constant memory: SigMF pairs and archives, raw IQ, WAV,
/// .npy, MATLAB's FILE.mat or FILE.mat:NAME, .sdriq, File Meta Sink, text, or "-" for standard
/// input. One thread at a time may call it.
class RecordingReader {
public:
    explicit RecordingReader(const std::filesystem::path& path, const ReadOptions& options = {});
    ~RecordingReader();
    RecordingReader(RecordingReader&&) noexcept;
    RecordingReader& operator=(RecordingReader&&) noexcept;

    const RecordingInfo& info() const;

    /// The stored format if the engine takes that, and otherwise cf32 or rf32.
    InputFormat format() const;

    /// Reads `count` samples of each channel, interleaved as `[count][channels]`, and returns how
    /// many it read: fewer only at the end. The call that falls short throws if a checksum fails.
    std::size_t read(Sample* out, std::size_t count);
    /// The same in format(), which spares the conversion.
    std::size_t read_native(void* out, std::size_t count);
    /// The same as floats: two for each complex sample, and one for each real one.
    std::size_t read_floats(float* out, std::size_t count);
    /// Passes over samples, seeking if there is no checksum to verify.
    void skip(std::uint64_t count);

    /// Call before align_pulses(). A continuous recording then reads as back-to-back pulses, from
    /// the first that begins in it, and info() describes those. One that states its pulse length or
    /// holds receive windows is left as it is. Returns the round-trip time of a pulse's first
    /// sample, in seconds. Framed pulses have their own, unless `start_delay` takes its place.
    double find_pulses(std::size_t samples_per_pulse, const PulseTiming& timing = {});

    /// Call before reading a recording as back-to-back pulses. Each gap then reads as the zeros
    /// that keep later pulses, and their turns in a cycle, in place; info() counts those zeros. A
    /// recording of whole pulses, such as receive windows, is left as it is.
    void align_pulses(std::size_t samples_per_pulse, std::size_t cycle = 1);

    /// Samples that can be read without blocking, after waiting up to `seconds` for some.
    /// Only a pipe that is still open has a limit.
    std::size_t ready(double seconds) const;

    /// What was left out or looked wrong, one sentence each. Complete once a read has fallen short.
    const std::vector<std::string>& warnings() const;
    /// The first of those sentences that is of this kind, if there is one.
    std::optional<std::string> first_warning(WarningKind kind) const;

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
};

struct Recording {
    RecordingInfo info;
    std::vector<Sample> samples; ///< `[samples][channels]`.
    std::vector<std::string> warnings;
};

/// Reads a whole recording into memory.
Recording read(const std::filesystem::path& path, const ReadOptions& options = {});

/// The files that hold the recording that `path` names.
std::vector<std::filesystem::path> recording_files(const std::filesystem::path& path);

/// Reads a reference from any of those formats, or a filter that write_reference() stored.
/// It is an error if the file states a sample rate other than `sample_rate`.
Filter read_reference(const std::filesystem::path& path,
                      std::optional<double> sample_rate = std::nullopt, bool verify = true,
                      const std::string& format = {});

} // namespace pulsecomp
