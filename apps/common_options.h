#pragma once

#include "jobs/reference_channel.h"

#include <pulsecomp/option_table.h>
#include <pulsecomp/output_file.h>
#include <pulsecomp/recording.h>

#include <CLI/CLI.hpp>

#include <optional>
#include <string>
#include <string_view>

/// Options that several subcommands share. What add_to() binds must outlive the command.
namespace pulsecomp::cli {

/// IN, --format, --sample-rate, --override-rate, --channels and --no-verify.
struct InputArguments {
    std::string path;
    ReadOptions options;

    void add_to(CLI::App& command);
    /// If the recording is a pipe, Ctrl-C from now on ends it and not the program.
    RecordingReader open() const;
};

/// The ways to name a reference: --bandwidth, --duration and --center; --reference and the options
/// that say how to read it; or --reference-channel and --reference-length.
struct ReferenceArguments {
    std::optional<double> bandwidth;
    std::optional<double> duration;
    double center = 0;
    std::string path;
    std::string format;
    bool override_rate = false;
    bool analytic = false;
    std::optional<std::size_t> channel;
    std::optional<std::size_t> length;

    /// All but the reference channel.
    void add_to(CLI::App& command);
    /// The reference channel too.
    void add_with_channel_to(CLI::App& command);
    /// Only --reference and the options that say how to read it.
    CLI::Option* add_file_to(CLI::App& command, const std::string& description);
    /// The reference for a recording at `sample_rate`. Throws unless the options name one.
    Filter load(std::optional<double> sample_rate, bool verify = true) const;
};

/// --samples-per-pulse, --pri, --sync and --epoch.
struct PulseArguments {
    std::optional<std::size_t> samples_per_pulse;
    PulseTiming timing;
    bool sync_given = false;
    /// Leaves a stream from `recording_sink` for a framer to cut, as one did while it was live.
    bool frames_as_live = false;

    struct Pulses {
        std::optional<std::size_t> samples; ///< Empty if nothing says that there are pulses.
        double t0 = 0;                      ///< The round-trip time of each one's first sample.
        /// Set if the recording is still a stream, which a framer is to cut so.
        std::optional<PulseTiming> framing = std::nullopt;
    };

    void add_to(CLI::App& command);
    /// Cuts an unread recording into pulses.
    Pulses find(RecordingReader& reader) const;
};

/// The flags of option_table().
struct TableArguments {
    Options options;
    DopplerOptions doppler;
    std::string calibration_file;

    /// Adds the flags that the table gives to `subcommand`.
    void add_to(CLI::App& command, Subcommand subcommand);
    /// Reads any --calibration into `options`, and keeps the job's outputs from replacing its file.
    void load_calibration(std::optional<double> sample_rate, Overwrite& overwrite);
};

/// What `compress` and `detect` share: a recording, its reference, its pulses and the options.
class JobArguments {
public:
    InputArguments input;
    ReferenceArguments reference;
    PulseArguments framing;
    TableArguments chosen;
    bool force = false;
    bool quiet = false;

    struct Prepared {
        io::RecordingReference reference;
        PulseArguments::Pulses pulses; ///< Their `t0` is the round-trip time of an ungated bin 0.
        Overwrite overwrite;
    };

    void add_to(CLI::App& command, Subcommand subcommand);
    /// Loads the reference and any calibration, checks them against the unread recording, and
    /// finds its pulses.
    Prepared prepare(RecordingReader& reader);
    /// Call it as the job goes. It tells of the first GPU fault at once, and then ever more rarely.
    void watch(const Stats& stats);
    /// Prints a finished job's warnings. Throws if it was to take its references from a channel,
    /// and `lost_everything`.
    void report(const RecordingInfo& info, const std::vector<std::string>& warnings,
                const Stats& stats, bool lost_everything);

private:
    void tell_of_faults(const Stats& stats);

    std::uint64_t faults_told_ = 0;
};

void add_force(CLI::App& command, bool& force);

/// Lets an output replace a file only if `force`, and never the recording or the reference.
Overwrite sparing_inputs(bool force, const RecordingInfo& input,
                         const ReferenceArguments& reference);

/// The recording's sample rate. Throws, naming `purpose` and --sample-rate, if it has none.
double require_sample_rate(std::optional<double> sample_rate, std::string_view purpose);

/// Throws a usage error, which says that it `does not apply to` that, if one of the options is
/// given.
void refuse_options(const CLI::App& command, std::initializer_list<const char*> names,
                    std::string_view subject);

/// Prints one line on standard error. Failing to does not cost the job its output.
void warn(std::string_view message);

} // namespace pulsecomp::cli
