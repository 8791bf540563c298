#include "commands.h"
#include "common_options.h"
#include "map_plot.h"
#include "progress.h"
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
        command
            .add_option("-o,--out", out_,
                        "Output: .csv, .tsv or .jsonl; by default standard output")
            ->type_name("FILE");
        command.add_flag("--json", json_, "Write JSON Lines, whatever the output's name");
        given_.add_to(command, in_detect);
        given_.framing.frames_as_live = true;
        command.add_option("--pulses", pulses_, "Pulses in each interval; 64 by default")
            ->transform(positive(Unit::count));
        command.add_option("--plot", plot_, "Also draw the range-Doppler map: .png, .svg or .pdf")
            ->type_name("FILE");
    }

    void run() {
        const auto began = std::chrono::steady_clock::now();
        io::DetectionTable::check_name(out_, json_);
        RecordingReader reader = given_.input.open();
        const RecordingInfo& info = reader.info();
        const double rate = require_sample_rate(info.sample_rate, "detection");
        const auto [reference, pulses, overwrite] = given_.prepare(reader);
        const auto [samples, t0, framing] = pulses;
        if (!samples) {
            throw std::invalid_argument(
                fmt::format("{} does not say how long a pulse is; give --pri, and "
                            "--samples-per-pulse too if it holds only receive windows",
                            info.name));
        }
        given_.chosen.doppler.t0 = t0;
        io::DetectionTable table(out_, json_, overwrite);
        std::optional<PlotFile> plot_file;
        if (!plot_.empty()) {
            plot_file.emplace(plot_, overwrite);
        }
        const double recorded = info.runs.empty() ? 0 : info.longest_run().pri;
        const double pri = given_.framing.timing.pri.value_or(
            recorded > 0 ? recorded : static_cast<double>(*samples) / rate);
        io::DetectionJob job(reader, reference, *samples, pulses_, rate, pri, given_.chosen.doppler,
                             given_.chosen.options, framing);

        std::optional<MapPlot> plot;
        if (plot_file) {
            plot.emplace(job.axes());
        }
        search(job, info, table, plot);
        if (plot) {
            plot_file->draw(plot->figure(info.name));
        }
        table.commit();
        if (!given_.quiet) {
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
                [&](std::uint64_t samples) {
                    given_.watch(job.stats());
                    progress.show(given_.quiet || out_ == "-" ? 0 : samples);
                });
        }
        if (intervals_ == 0) {
            std::ranges::for_each(job.warnings(), warn);
            throw std::invalid_argument(
                fmt::format("{} has {} pulses, and no run of the {} that an interval needs; check "
                            "--pulses and the pulse's length",
                            info.name, job.pulses_read(), pulses_));
        }
        given_.report(info, job.warnings(), job.stats(), job.lost_everything());
        if (dropped > 0) {
            warn(fmt::format("{} weaker detections were past --max-detections", dropped));
        }
    }

    JobArguments given_;
    std::string out_ = "-";
    std::string plot_;
    std::size_t pulses_ = 64;
    bool json_ = false;

    std::uint64_t intervals_ = 0;
    std::uint64_t found_ = 0;
};

} // namespace

void add_detect(CLI::App& app) {
    CLI::App& command = *app.add_subcommand("detect", "Find targets in a recording or a pipe");
    command.callback([detect = std::make_shared<DetectCommand>(command)] { detect->run(); });
}

} // namespace pulsecomp::cli
