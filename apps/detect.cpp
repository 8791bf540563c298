#include "commands.h"
#include "common_options.h"
#include "map_plot.h"
#include "progress.h"
#include "suitability.h"
#include "units.h"

#include "jobs/detection_job.h"
#include "jobs/detection_table.h"

#include <fmt/format.h>

#include <chrono>

namespace pulsecomp::cli {
namespace {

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
        io::DetectionTable::check_name(out_, json_);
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
        io::DetectionTable table(out_, json_, overwrite);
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
    void search(io::DetectionJob& job, const RecordingInfo& info, io::DetectionTable& table,
                std::optional<MapPlot>& plot) {
        std::uint64_t dropped = 0;
        {
            Progress progress(info.samples);
            job.run(
                plot.has_value(),
                [&](const Interval& interval, const MapReport& report, std::span<const float> map) {
                    table.add(interval, job.axes(), report);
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
