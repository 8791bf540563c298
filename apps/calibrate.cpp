#include "commands.h"
#include "common_options.h"
#include "suitability.h"
#include "units.h"

#include <pulsecomp/calibration.h>
#include <pulsecomp/limits.h>

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace pulsecomp::cli {
namespace {

struct CalibrateArguments {
    InputArguments input;
    ReferenceArguments reference;
    PulseArguments framing;
    double path_delay = 0;
    RadioSettings radio;
    std::string output;
    bool force = false;
};

/// Reads one pulse of each channel, or what is left if that is less.
std::vector<Sample> read_loopback_pulse(RecordingReader& reader, std::size_t samples) {
    constexpr std::size_t piece = std::size_t{1} << 16;
    const std::size_t channels = reader.info().channels;
    std::vector<Sample> pulse;
    for (std::size_t have = 0; have < samples;) {
        const std::size_t wanted = std::min(piece, samples - have);
        check_host_memory("a pulse", 2 * (have + wanted) * channels * sizeof(Sample));
        pulse.resize((have + wanted) * channels);
        const std::size_t got = reader.read(&pulse[have * channels], wanted);
        have += got;
        if (got < wanted) {
            pulse.resize(have * channels);
            break;
        }
    }
    return pulse;
}

void feed_calibrators(RecordingReader& reader, std::optional<std::size_t> samples_per_pulse,
                      std::vector<Calibrator>& calibrators) {
    const RecordingInfo& info = reader.info();
    // After a gap, counting samples no longer finds the pulses.
    const auto gap = std::ranges::find_if(info.captures, [](const Capture& c) { return c.lost; });
    const std::uint64_t end = gap == info.captures.end() ? UINT64_MAX : gap->start;
    if (!samples_per_pulse && info.samples > max_loopback_pulse) {
        throw std::invalid_argument(fmt::format("{} has {} samples, and one pulse may have {}; "
                                                "pass --samples-per-pulse",
                                                info.name, *info.samples, max_loopback_pulse));
    }
    const std::size_t length = samples_per_pulse.value_or(max_loopback_pulse + 1);
    std::uint64_t non_finite = 0;
    std::uint64_t spoiled = 0;
    for (std::uint64_t done = 0; !std::ranges::all_of(calibrators, &Calibrator::has_enough);) {
        const auto pulse = read_loopback_pulse(reader, std::min<std::uint64_t>(length, end - done));
        const std::size_t samples = pulse.size() / info.channels;
        if (samples == length || done == 0) {
            const auto found = std::ranges::count_if(pulse, [](Sample sample) {
                return !std::isfinite(sample.real()) || !std::isfinite(sample.imag());
            });
            non_finite += found;
            spoiled += found > 0 ? 1 : 0;
            for (std::size_t channel = 0; channel < info.channels && samples > 0; ++channel) {
                calibrators[channel].add(&pulse[channel], samples, info.channels);
            }
        }
        done += samples;
        if (samples < length) {
            if (done == end) {
                warn(fmt::format("samples were lost at sample {}, so the rest is not used", end));
            }
            break;
        }
    }
    std::ranges::for_each(reader.warnings(), warn);
    if (non_finite > 0) {
        warn(fmt::format("{}: {} of the samples read {} NaN or infinite, which spoiled {} pulse{}",
                         info.name, non_finite, non_finite == 1 ? "is" : "are", spoiled,
                         spoiled == 1 ? "" : "s"));
    }
}

std::string response_columns(std::size_t channel, const ChannelResponse& response) {
    return fmt::format("{:7}  {:15.3f}  {:9.2f}  {:11.1f}", channel, response.delay,
                       20 * std::log10(std::abs(response.gain)),
                       std::arg(response.gain) * 180 / std::numbers::pi);
}

constexpr const char* response_heading = "Channel  Delay (samples)  Gain (dB)  Phase (deg)";

/// Each of these two appends its table to `report`.
Calibration measure_loopback(const CalibrateArguments& arguments, RecordingReader& reader,
                             std::string& report) {
    const RecordingInfo& info = reader.info();
    const double path_delay =
        arguments.path_delay == 0
            ? 0
            : arguments.path_delay * require_sample_rate(info.sample_rate, "--path-delay");
    const Filter reference =
        arguments.reference.load(info.sample_rate, arguments.input.options.verify);
    check_suitability(arguments.input, info, arguments.reference, reference, arguments.framing);
    const PulseArguments::Pulses pulses = arguments.framing.find(reader);
    // Framed pulses may have been cut some time after they were sent.
    const double cut_late = info.runs.empty() ? 0 : pulses.t0 * info.sample_rate.value_or(0);
    std::vector<Calibrator> calibrators(info.channels, Calibrator(reference, path_delay));
    feed_calibrators(reader, pulses.samples, calibrators);

    Calibration calibration{info.sample_rate, {}};
    report += fmt::format("{}  SNR (dB)  Pulses  Spread (samples)\n", response_heading);
    for (ChannelMeasurement measured : results(calibrators, warn)) {
        measured.response.delay += cut_late;
        report += fmt::format("{}  {:8.1f}  {:6}  {:16.3f}\n",
                              response_columns(calibration.channels.size(), measured.response),
                              measured.snr_db, measured.pulses, measured.delay_spread);
        calibration.channels.push_back(measured.response);
    }
    return calibration;
}

Calibration convert_calibration(const CalibrateArguments& arguments, std::string& report) {
    RadioSettings settings = arguments.radio;
    settings.sample_rate = arguments.input.options.sample_rate;
    Calibration calibration = read_calibration(arguments.input.path, settings);
    report += fmt::format("{}\n", response_heading);
    for (std::size_t channel = 0; channel < calibration.channels.size(); ++channel) {
        report += response_columns(channel, calibration.channels[channel]) + '\n';
    }
    return calibration;
}

void run_calibrate(const CLI::App& command, const CalibrateArguments& arguments) {
    const std::filesystem::path path = arguments.input.path;
    const bool stored = strcasecmp(path.extension().c_str(), ".json") == 0;
    std::string report;
    Calibration calibration;
    Overwrite overwrite{arguments.force, {arguments.input.path}};
    if (stored) {
        refuse_options(command,
                       {"--bandwidth", "--reference", "--samples-per-pulse", "--pri", "--sync",
                        "--epoch", "--path-delay", "--format", "--channels", "--override-rate",
                        "--no-verify"},
                       "a .json file");
        calibration = convert_calibration(arguments, report);
    } else {
        refuse_options(command, {"--radio", "--master-clock-rate"}, "a recording");
        RecordingReader reader = arguments.input.open();
        overwrite = sparing_inputs(arguments.force, reader.info(), arguments.reference);
        calibration = measure_loopback(arguments, reader, report);
    }
    if (!arguments.output.empty()) {
        write_calibration(arguments.output, calibration, overwrite);
    }
    fmt::print(arguments.output == "-" ? stderr : stdout, "{}", report);
}

} // namespace

void add_calibrate(CLI::App& app) {
    const auto a = std::make_shared<CalibrateArguments>();
    CLI::App* command = app.add_subcommand(
        "calibrate", "Measure each channel's delay, gain and phase in a loopback recording");
    command->footer("An IN that ends in .json is a calibration file or gr-plasma's delay file, to "
                    "show or convert.");
    a->input.add_to(*command);
    a->reference.add_to(*command);
    a->framing.add_to(*command);
    command->add_option("--path-delay", a->path_delay, "The loopback cable's own delay")
        ->transform(quantity(Unit::seconds));
    command->add_option("--radio", a->radio.radio, "Picks from gr-plasma's file, such as B210")
        ->type_name("NAME");
    command->add_option("--master-clock-rate", a->radio.master_clock_rate, "So does this")
        ->transform(positive(Unit::hertz));
    command->add_option("-o,--output", a->output, "The calibration file to write")
        ->type_name("JSON");
    add_force(*command, a->force);
    command->callback([command, a] { run_calibrate(*command, *a); });
}

} // namespace pulsecomp::cli
