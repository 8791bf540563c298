#pragma once

#include <pulsecomp/sample.h>

#include <gnuradio/block.h>

#include <filesystem>
#include <optional>

namespace gr::pulsecomp {

struct RecordOptions {
    /// The ports' samples, which are stored as they are.
    ::pulsecomp::InputFormat sample_type = ::pulsecomp::InputFormat::cf32;
    std::size_t channels = 1;
    /// These two are in hertz, and hold until the stream's tags say otherwise.
    std::optional<double> sample_rate = std::nullopt;
    std::optional<double> carrier = std::nullopt;
    /// Replaces a recording that exists, once the flowgraph starts.
    bool overwrite = false;
};

struct RecordStats {
    std::uint64_t samples = 0;      ///< Written for each channel.
    std::uint64_t lost_samples = 0; ///< Those that the tags show to have been lost upstream.
    std::uint64_t captures = 0;     ///< One at the start, and one for each gap or other event.
    std::string error;              ///< Why it ended the flowgraph; empty if it has not.
};

/// Records a stream, or framed pulses, as a SigMF pair, with what their tags say. The pair can be
/// opened at any moment, even if the process is killed.
class recording_sink : virtual public gr::block {
public:
    using sptr = std::shared_ptr<recording_sink>;

    /// Each item is a pulse of `samples_per_pulse` samples, or without that a single sample. Throws
    /// std::invalid_argument if an argument is wrong or the recording exists, and std::system_error
    /// if it cannot be written.
    static sptr make(const std::filesystem::path& path,
                     std::optional<std::size_t> samples_per_pulse = std::nullopt,
                     const RecordOptions& options = {});

    /// Any thread may call it.
    virtual RecordStats stats() const = 0;
};

} // namespace gr::pulsecomp
