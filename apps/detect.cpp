#include "commands.h"
#include "common_options.h"
#include "map_plot.h"
#include "progress.h"
#include "suitability.h"
#include "units.h"

#include "io/layout.h"
#include "io/output_name.h"
#include "jobs/detection_job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <cmath>

namespace pulsecomp::cli {
namespace {

/// Writes detections as CSV, TSV or JSON Lines, with the same fields in each.
class DetectionTable {
public:
    DetectionTable(const std::string& path, bool json, const Overwrite& overwrite)
        : file_(path, overwrite), json_(json), separator_(separator_for(path)) {}

    void add(const Interval& interval, const MapReport& report, const MapAxes& axes) {
        const auto real = [&](double value, int decimals) -> std::string {
            if (!std::isfinite(value) && (json_ || std::isnan(value))) {
                return json_ ? "null" : "";
            }
            return decimals > 0 ? fmt::format("{:.{}f}", value, decimals)
                                : fmt::format("{:.8g}", value);
        };
        std::string text = json_ || std::exchange(begun_, true)
                               ? ""
                               : fmt::format("{}\n", fmt::join(names, separator_));
        for (const TargetDetection& target : report.targets) {
            const std::array<std::string, names.size()> values{
                real(interval.middle(axes.pulses, axes.pri), 7),
                real(target.range, 0),
                real(target.velocity, 0),
                real(target.doppler, 0),
                real(target.snr_db, 2),
                real(target.power, 0),
                real(target.range_bin, 3),
                real(target.doppler_bin, 3),
                fmt::to_string(report.interval),
                fmt::to_string(report.channel),
                fmt::to_string(interval.lost_with(report.lost_pulses, axes.pulses))};
            if (!json_) {
                text += fmt::format("{}\n", fmt::join(values, separator_));
                continue;
            }
            text += R"({"version":1)";
            for (std::size_t field = 0; field < names.size(); ++field) {
                text += fmt::format(R"(,"{}":{})", names[field], values[field]);
            }
            text += "}\n";
        }
        file_.write(text);
    }

    void commit() { file_.commit(); }

private:
    static std::string_view separator_for(const std::string& path) {
        const std::string extension = io::extension_of(path);
        return extension == ".tsv" || extension == ".txt" ? "\t" : ",";
    }

    static constexpr std::array names{"time",     "range",   "velocity",   "doppler",
                                      "snr_db",   "power",   "range_bin",  "doppler_bin",
                                      "interval", "channel", "lost_pulses"};

    OutputFile file_;
    bool json_;
    std::string_view separator_;
    bool begun_ = false;
};

class DetectCommand {
public:
    explicit DetectCommand(CLI::App& command) {
        input_.add_to(command);
        command
            .add_option("-o,--out", out_,
                        "Output: .csv, .tsv or .jsonl; by default standard output")
            ->type_name("FILE");
        command.add_flag("--json", json_, "Write JSON Lines, whatever the output's name");
        reference_.add_to(command);
        framing_.add_to(command);
        command.add_option("--pulses", pulses_, "Pulses in each interval; 64 by default")
            ->transform(positive(Unit::count));
        chosen_.add_to(command, in_detect);
        command.add_option("--plot", plot_, "Also draw the range-Doppler map: .png, .svg or .pdf")
            ->type_name("FILE");
        add_force(command, force_);
        command.add_flag("-q,--quiet", quiet_, "Print only warnings and errors");
    }

    void run() {
        const auto began = std::chrono::steady_clock::now();
        io::check_output_name(out_, {".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json"},
                              ".csv, .tsv or .jsonl");
        RecordingReader reader = input_.open();
        const RecordingInfo& info = reader.info();
        const double rate = require_sample_rate(info.sample_rate, "detection");
        const Filter reference = reference_.load(rate, input_.options.verify);
        check_suitability(input_, info, reference_, reference, framing_);
        Overwrite overwrite = sparing_inputs(force_, info, reference_);
        chosen_.load_calibration(rate, overwrite);
        framing_.timing.start_delay = chosen_.doppler.t0;
        const auto [samples, t0] = framing_.find(reader);
        if (!samples) {
            throw std::invalid_argument(
                fmt::format("{} does not say how long a pulse is; give --pri, and "
                            "--samples-per-pulse too if it holds only receive windows",
                            info.name));
        }
        chosen_.doppler.t0 = t0;
        DetectionTable table(out_, wants_json(), overwrite);
        std::optional<PlotFile> plot_file;
        if (!plot_.empty()) {
            plot_file.emplace(plot_, overwrite);
        }
        io::DetectionJob job(reader, reference, *samples, pulses_, rate,
                             framing_.timing.pri.value_or(static_cast<double>(*samples) / rate),
                             chosen_.doppler, chosen_.options);

        std::optional<MapPlot> plot;
        if (plot_file) {
            plot.emplace(job.axes());
        }
        search(job, info, table, plot);
        if (plot) {
            plot_file->draw(plot->figure(info.name));
        }
        table.commit();
        if (!quiet_) {
            const std::chrono::duration<double> time = std::chrono::steady_clock::now() - began;
            fmt::print(stderr, "{}: {} detection{} in {} interval{} on {}, {:.2f} s\n",
                       out_ == "-" ? "standard output" : out_, found_, found_ == 1 ? "" : "s",
                       intervals_, intervals_ == 1 ? "" : "s", job.stats().device, time.count());
        }
    }

private:
    bool wants_json() const {
        const std::string extension = io::extension_of(out_);
        if (extension == ".json" && !json_) {
            throw std::invalid_argument(fmt::format(
                "{} would hold JSON Lines, not one JSON document; name it .jsonl, or add --json",
                out_));
        }
        return json_ || extension == ".jsonl" || extension == ".ndjson";
    }

    void search(io::DetectionJob& job, const RecordingInfo& info, DetectionTable& table,
                std::optional<MapPlot>& plot) {
        std::uint64_t dropped = 0;
        {
            Progress progress(info.samples);
            job.run(
                plot.has_value(),
                [&](const Interval& interval, const MapReport& report, std::span<const float> map) {
                    table.add(interval, report, job.axes());
                    if (plot) {
                        plot->add(map, report);
                    }
                    intervals_ = interval.number + 1;
                    found_ += report.targets.size();
                    dropped += report.dropped;
                },
                [&](std::uint64_t samples) { progress.show(quiet_ || out_ == "-" ? 0 : samples); });
        }
        if (intervals_ == 0) {
            std::ranges::for_each(job.warnings(), warn);
            throw std::invalid_argument(
                fmt::format("{} has {} pulses, and no run of the {} that an interval needs; check "
                            "--pulses and the pulse's length",
                            info.name, job.pulses_read(), pulses_));
        }
        for (const std::string& warning : job.warnings()) {
            warn(warning);
        }
        if (dropped > 0) {
            warn(fmt::format("{} weaker detections were past --max-detections", dropped));
        }
        if (const Stats stats = job.stats(); stats.faults > 0) {
            warn(fmt::format("the CPU redid work after a GPU fault: {}", stats.last_fault));
        }
    }

    InputArguments input_;
    ReferenceArguments reference_;
    TableArguments chosen_;
    std::string out_ = "-";
    std::string plot_;
    PulseArguments framing_;
    std::size_t pulses_ = 64;
    bool json_ = false;
    bool force_ = false;
    bool quiet_ = false;

    std::uint64_t intervals_ = 0;
    std::uint64_t found_ = 0;
};

} // namespace

void add_detect(CLI::App& app) {
    CLI::App& command = *app.add_subcommand("detect", "Find targets in a recording or a pipe");
    command.callback([detect = std::make_shared<DetectCommand>(command)] { detect->run(); });
}

} // namespace pulsecomp::cli
