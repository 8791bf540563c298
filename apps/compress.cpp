#include "commands.h"
#include "common_options.h"
#include "progress.h"
#include "range_plot.h"

#include "jobs/recording_job.h"

#include <pulsecomp/recording_writer.h>
#include <pulsecomp/sigmf_metadata.h>

#include <fmt/format.h>

#include <unistd.h>

#include <chrono>

namespace pulsecomp::cli {
namespace {

class CompressCommand {
public:
    explicit CompressCommand(CLI::App& command) : command_(command) {
        command
            .add_option("-o,--out", out_,
                        "Output: .sigmf-meta, .npy, .wav, .csv or raw; - is standard output")
            ->type_name("FILE")
            ->required();
        given_.add_to(command, in_compress);
        command.add_option("--plot", plot_, "Also draw power against range: .png, .svg or .pdf")
            ->type_name("FILE");
        command.add_flag("--checksum", checksum_, "Store a SHA-512 in SigMF output");
    }

    void run() {
        const auto began = std::chrono::steady_clock::now();
        if (out_ == "-" && ::isatty(STDOUT_FILENO) == 1) {
            throw std::invalid_argument(
                "standard output is a terminal; give -o a file, or pipe it");
        }
        if (!io::names_sigmf_pair(out_)) {
            refuse_options(command_, {"--checksum"}, "this output; end -o in .sigmf-meta");
        }
        RecordingReader reader = given_.input.open();
        const RecordingInfo& info = reader.info();
        const auto [reference, pulses, overwrite] = given_.prepare(reader);
        start_delay_ = pulses.t0;
        refuse_unused_range_options(info);
        io::RecordingJob job(reader, reference, given_.chosen.options, pulses.samples);

        RecordingWriter writer(out_, {given_.chosen.options.output == Output::complex,
                                      job.output_channels(), info.sample_rate, job.bins(),
                                      checksum_, overwrite, job.expected_output()});
        std::optional<PlotFile> plot_file;
        std::optional<RangePlot> plot;
        if (!plot_.empty()) {
            plot_file.emplace(plot_, overwrite);
            plot.emplace(given_.chosen.options.output, job.output_channels(), job.bins());
        }
        compress_all(job, info, writer, plot);

        writer.commit(io::names_sigmf_pair(out_) ? describe(job, info) : "{}");
        if (plot) {
            plot_file->draw(plot->figure(info.name, range_axis(info)));
        }
        if (!given_.quiet) {
            summarise(job, std::chrono::steady_clock::now() - began);
        }
    }

private:
    void refuse_unused_range_options(const RecordingInfo& info) const {
        std::string_view subject =
            "an output with no range axis; end -o in .sigmf-meta, or add --plot";
        if (io::names_sigmf_pair(out_) || !plot_.empty()) {
            if (info.sample_rate) {
                return;
            }
            subject = "a recording with no sample rate; pass --sample-rate";
        }
        refuse_options(command_, {"--wave-speed"}, subject);
        // On the radio's clock it also moves the cut between pulses, for a stored reference.
        if (!info.on_clock || given_.reference.channel) {
            refuse_options(command_, {"--start-delay"}, subject);
        }
    }

    void compress_all(io::RecordingJob& job, const RecordingInfo& info, RecordingWriter& writer,
                      std::optional<RangePlot>& plot) {
        {
            Progress progress(info.samples);
            job.run(
                [&](const void* values, std::size_t count) {
                    writer.write(values, count);
                    if (plot) {
                        plot->add(values, count);
                    }
                },
                [&](std::uint64_t samples) {
                    given_.watch(job.stats());
                    progress.show(given_.quiet ? 0 : samples);
                });
        }
        if (job.samples_written() == 0 && job.samples_read() > 0) {
            throw std::invalid_argument(fmt::format(
                "{} has {} samples{}, too few for one output pulse; check --samples-per-pulse{}",
                info.name, job.samples_read(), info.continuous ? " from its first pulse on" : "",
                given_.chosen.options.presum > 1 ? " and --presum" : ""));
        }
        if (job.samples_read() == 0) {
            throw std::invalid_argument(
                fmt::format("{} holds no {}", info.name, info.continuous ? "pulses" : "samples"));
        }
        const Stats stats = job.stats();
        given_.report(info, job.warnings(), stats, stats.lost_pulses >= job.pulses_used());
    }

    double first_bin() const {
        return static_cast<double>(given_.chosen.options.gate.value_or(Gate()).start);
    }

    double t0(double sample_rate) const { return start_delay_ + first_bin() / sample_rate; }

    RangeAxis range_axis(const RecordingInfo& info) const {
        if (const auto rate = info.sample_rate) {
            const double speed = given_.chosen.doppler.wave_speed;
            return {speed / 2 * t0(*rate), speed / 2 / *rate, true};
        }
        return {first_bin(), 1, false};
    }

    std::string typed(const std::string& option, const std::string& otherwise) const {
        return command_.count(option) > 0 ? command_[option]->results().back() : otherwise;
    }

    std::string describe(const io::RecordingJob& job, const RecordingInfo& info) const {
        const Reference& reference = job.reference();
        io::ExtensionFields fields = {{"output", typed("--output", "complex")},
                                      {"normalize", typed("--normalize", "peak")},
                                      {"window", typed("--window", "none")},
                                      {"presum", std::uint64_t{given_.chosen.options.presum}},
                                      {"bank", std::uint64_t{reference.bank()}},
                                      {"waveform_length", std::uint64_t{reference.length()}},
                                      {"first_bin", static_cast<std::uint64_t>(first_bin())}};
        if (given_.reference.channel) {
            fields.insert({{"waveform", "live"},
                           {"reference_channel", std::uint64_t{*given_.reference.channel}},
                           {"lost_pulses", job.stats().lost_pulses}});
        } else if (given_.reference.path.empty()) {
            fields.insert({{"waveform", "lfm"},
                           {"bandwidth", *given_.reference.bandwidth},
                           {"center", given_.reference.center},
                           {"duration", *given_.reference.duration}});
        } else {
            const std::string name =
                std::filesystem::path(given_.reference.path).filename().string();
            fields.insert({{"waveform", "file"}, {"waveform_file", name}});
        }
        if (!given_.chosen.calibration_file.empty()) {
            fields["calibration_file"] =
                std::filesystem::path(given_.chosen.calibration_file).filename().string();
        }
        if (job.bins()) {
            fields["samples_per_pulse"] = std::uint64_t{*job.bins()};
        }
        if (const RangeAxis axis = range_axis(info); axis.metres) {
            fields.insert({{"t0", t0(*info.sample_rate)},
                           {"wave_speed", given_.chosen.doppler.wave_speed},
                           {"range_start", axis.start},
                           {"range_step", axis.step}});
        }
        return io::move_sigmf_indices(
            io::set_extension_fields(info.metadata, fields), [&](std::uint64_t index) {
                return std::min(job.output_index(index), job.samples_written());
            });
    }

    void summarise(const io::RecordingJob& job, std::chrono::duration<double> time) const {
        const auto counted = [](std::uint64_t count, std::string_view noun) {
            return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
        };
        std::string size = counted(job.samples_written(), "sample");
        if (const auto bins = job.bins()) {
            size = counted(job.samples_written() / *bins, "pulse") + " of " + counted(*bins, "bin");
        }
        if (job.output_channels() > 1) {
            size += " in " + counted(job.output_channels(), "channel");
        }
        fmt::print(stderr, "{}: {}{}, {:.2f} s\n", out_ == "-" ? "standard output" : out_, size,
                   job.samples_written() > 0 ? " on " + job.stats().device : "", time.count());
    }

    const CLI::App& command_;
    JobArguments given_;
    std::string out_;
    std::string plot_;
    double start_delay_ = 0;
    bool checksum_ = false;
};

} // namespace

void add_compress(CLI::App& app) {
    CLI::App& command = *app.add_subcommand("compress", "Compress a recording or a pipe");
    command.callback([compress = std::make_shared<CompressCommand>(command)] { compress->run(); });
}

} // namespace pulsecomp::cli
