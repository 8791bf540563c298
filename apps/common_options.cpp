#include "common_options.h"

#include "interrupt.h"
#include "suitability.h"
#include "units.h"

#include "jobs/stream_framer.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/calibration.h>
#include <pulsecomp/waveform.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace pulsecomp::cli {
namespace {

/// Reads "2,8" or "2:8". For cells, one number stands for both.
CountPair parse_count_pair(const OptionRow& row, std::string_view text) {
    const std::size_t separator = text.find_first_of(",:");
    if (separator == std::string_view::npos && row.storage.kind == OptionKind::gate) {
        throw std::invalid_argument(
            fmt::format("{} is '{}', but must be START:STOP", row.flag.name, text));
    }
    const auto count = [](std::string_view number) {
        return static_cast<std::size_t>(parse_quantity(number, Unit::count));
    };
    return {count(text.substr(0, separator)), count(text.substr(separator + 1))};
}

/// Adds the flag of one row of the table, which sets its member of `chosen`.
void add_table_flag(CLI::App& command, const OptionRow& row, TableArguments& chosen) {
    const auto set = [row, &options = chosen.options](const OptionValue& value) {
        row.storage.set(value);
        if (options.method == Method::cufft && options.device.kind == Device::Kind::cpu) {
            throw CLI::ValidationError("--method cufft does not apply to --device cpu");
        }
    };
    const auto set_pair = [row, set](const std::string& text) { set(parse_count_pair(row, text)); };
    const std::string name = row.flag.name;
    const std::string help = row.flag.help;
    const auto add_text = [&](const std::function<void(const std::string&)>& take) {
        return command.add_option_function<std::string>(name, take, help);
    };
    const auto add_count = [&] {
        return command.add_option_function<std::size_t>(name, set, help);
    };
    const auto add_number = [&] { return command.add_option_function<double>(name, set, help); };

    switch (row.storage.kind) {
    case OptionKind::name:
    case OptionKind::window: add_text(set)->type_name(row.flag.placeholder); break;
    case OptionKind::flag:
        command.add_flag_callback(name, std::bind_front(set, row.storage.flagged), help);
        break;
    case OptionKind::count: add_count()->transform(quantity(Unit::count)); break;
    case OptionKind::positive_count: add_count()->transform(positive(Unit::count)); break;
    case OptionKind::number: add_number(); break;
    case OptionKind::seconds: add_number()->transform(quantity(Unit::seconds)); break;
    case OptionKind::hertz: add_number()->transform(positive(Unit::hertz)); break;
    case OptionKind::speed: add_number()->transform(positive(Unit::speed)); break;
    case OptionKind::gate: add_text(set_pair)->type_name("START:STOP"); break;
    case OptionKind::cells: add_text(set_pair)->type_name("DOPPLER,RANGE"); break;
    case OptionKind::calibration: // The file is read once the recording's sample rate is known.
        command.add_option(name, chosen.calibration_file, help)->type_name("FILE");
        break;
    }
}

} // namespace

void InputArguments::add_to(CLI::App& command) {
    command
        .add_option("IN", path,
                    "SigMF, raw IQ, WAV, .npy, FILE.mat[:NAME], .sdriq or File Meta Sink; - is "
                    "standard input")
        ->type_name("FILE")
        ->required();
    command
        .add_option("--format", options.format,
                    "Samples of a raw file or pipe: cf32_le, ci16_le, ci8, cu8, ...")
        ->type_name("TYPE");
    command.add_option("--sample-rate", options.sample_rate, "For a recording that states none")
        ->transform(positive(Unit::hertz));
    command
        .add_flag("--override-rate", options.override_rate,
                  "Take --sample-rate in place of a wrong one in the file")
        ->needs("--sample-rate");
    command
        .add_option("--channels", options.channels,
                    "Channels in a raw recording, or in a WAV file's tracks or an array's columns")
        ->transform(positive(Unit::count));
    command.add_flag_callback(
        "--no-verify", [this] { options.verify = false; }, "Ignore checksums");
}

RecordingReader InputArguments::open() const {
    ReadOptions chosen = options;
    std::error_code ignored;
    if (is_other(std::filesystem::status(path == "-" ? "/dev/stdin" : path, ignored))) {
        chosen.stop_descriptor = catch_interrupts();
    }
    return RecordingReader(path, chosen);
}

CLI::Option* ReferenceArguments::add_file_to(CLI::App& command, const std::string& description) {
    auto* file = command.add_option("--reference", path, description)->type_name("FILE");
    command
        .add_option("--reference-format", format, "How a raw reference is stored, such as cf32_le")
        ->type_name("TYPE")
        ->needs(file);
    command
        .add_flag("--override-reference-rate", override_rate,
                  "Ignore the sample rate that the reference's file states")
        ->needs(file);
    command
        .add_flag("--analytic", analytic,
                  "Take a real reference's analytic signal, for the envelope")
        ->needs(file);
    return file;
}

void ReferenceArguments::add_to(CLI::App& command) {
    auto* sweep = command
                      .add_option("--bandwidth", bandwidth,
                                  "The reference is a linear sweep this wide; negative sweeps down")
                      ->transform(quantity(Unit::hertz));
    auto* lasting = command.add_option("--duration", duration, "The sweep's length")
                        ->transform(positive(Unit::seconds));
    sweep->needs(lasting);
    lasting->needs(sweep);
    command
        .add_option("--center", center, "The sweep's middle frequency in the samples; 0 by default")
        ->transform(quantity(Unit::hertz))
        ->needs(sweep);
    add_file_to(command, "The transmitted pulse: a recording, text or CSV")
        ->excludes(sweep, lasting);
}

void ReferenceArguments::add_with_channel_to(CLI::App& command) {
    add_to(command);
    auto* live = command
                     .add_option("--reference-channel", channel,
                                 "This channel, counted from 0, holds each pulse as it was sent")
                     ->transform(quantity(Unit::count))
                     ->excludes("--reference", "--bandwidth", "--duration");
    command
        .add_option("--reference-length", length,
                    "The samples of each pulse to take from it; by default all")
        ->transform(positive(Unit::count))
        ->needs(live);
    // A channel can be made analytic too, so JobArguments::prepare() makes this check.
    command.get_option("--analytic")->remove_needs(command.get_option("--reference"));
}

Filter ReferenceArguments::load(std::optional<double> sample_rate, bool verify) const {
    if (!path.empty()) {
        const Filter stored =
            read_reference(path, override_rate ? std::nullopt : sample_rate, verify, format);
        return analytic ? pulsecomp::analytic(stored) : stored;
    }
    if (!bandwidth || !duration) {
        throw std::invalid_argument(
            "no reference: pass --bandwidth and --duration, or --reference");
    }
    return lfm(*bandwidth, *duration, require_sample_rate(sample_rate, "--bandwidth"), center);
}

void PulseArguments::add_to(CLI::App& command) {
    command
        .add_option("--samples-per-pulse", samples_per_pulse,
                    "Of the recording's pulses, which lie back to back; by default --pri's")
        ->transform(positive(Unit::count));
    command
        .add_option("--pri", timing.pri,
                    "From one pulse to the next; by default the length of a recorded pulse")
        ->transform(positive(Unit::seconds));
    const auto choose_sync = [this](const std::string& text) {
        if (text != "time" && text != "count") {
            throw std::invalid_argument(
                fmt::format("unknown --sync '{}'; choose from time, count", text));
        }
        sync_given = true;
        timing.by_clock = text == "time";
    };
    command
        .add_option_function<std::string>("--sync", choose_sync,
                                          "Find pulses by the recording's clock, if it has one "
                                          "(time, the default), or from its first sample (count)")
        ->type_name("HOW");
    command.add_option("--epoch", timing.epoch, "The radio time of pulse 0; 0 by default")
        ->transform(quantity(Unit::seconds));
}

PulseArguments::Pulses PulseArguments::find(RecordingReader& reader) const {
    const RecordingInfo& info = reader.info();
    const auto known = samples_per_pulse ? samples_per_pulse : info.samples_per_pulse;
    const auto is_live = [&](std::size_t samples) {
        return frames_as_live && io::StreamFramer::suits(info, samples);
    };
    if (!timing.pri) {
        if (!known && (timing.epoch || sync_given)) {
            throw std::invalid_argument(fmt::format("{} needs --pri or --samples-per-pulse",
                                                    timing.epoch ? "--epoch" : "--sync"));
        }
        if (known && is_live(*known)) {
            return {known, timing.start_delay, timing};
        }
        return {known, known ? reader.find_pulses(*known, timing) : timing.start_delay};
    }
    const double interval = *timing.pri * require_sample_rate(info.sample_rate, "--pri");
    constexpr double rounding = 1e-6;
    const auto samples = known.value_or(std::clamp(interval + rounding, 1.0, 1e15));
    if (interval < static_cast<double>(samples) - 0.5) {
        throw std::invalid_argument(
            fmt::format("--pri is {:.7g} samples, less than the {} of a pulse", interval, samples));
    }
    if (is_live(samples)) {
        return {samples, timing.start_delay, timing};
    }
    if (!known || info.samples_per_pulse ||
        std::abs(interval - static_cast<double>(samples)) <= rounding) {
        return {samples, reader.find_pulses(samples, timing)};
    }
    if (timing.epoch) {
        throw std::invalid_argument(
            "--epoch does not apply to receive windows, which are already "
            "whole pulses; if the recording is continuous, give --pri without --samples-per-pulse");
    }
    const RadioTime began = info.captures[0].time.value_or(RadioTime());
    if (timing.by_clock && (began.seconds > 0 || began.fraction > 0) &&
        std::ranges::none_of(info.captures, &Capture::lost)) {
        warn(fmt::format("{} is taken for receive windows, though its clock shows no pauses; if "
                         "it is continuous, give --pri without --samples-per-pulse",
                         info.name));
    }
    return {samples, timing.start_delay};
}

void TableArguments::add_to(CLI::App& command, Subcommand subcommand) {
    for (const OptionRow& row : option_table(options, doppler)) {
        if ((row.flag.subcommands & subcommand) != 0) {
            add_table_flag(command, row, *this);
        }
    }
}

void TableArguments::load_calibration(std::optional<double> sample_rate, Overwrite& overwrite) {
    if (!calibration_file.empty()) {
        options.calibration = read_calibration(calibration_file, {sample_rate}).channels;
        overwrite.inputs.emplace_back(calibration_file);
    }
}

void JobArguments::add_to(CLI::App& command, Subcommand subcommand) {
    input.add_to(command);
    reference.add_with_channel_to(command);
    framing.add_to(command);
    chosen.add_to(command, subcommand);
    add_force(command, force);
    command.add_flag("-q,--quiet", quiet, "Print only warnings and errors");
}

JobArguments::Prepared JobArguments::prepare(RecordingReader& reader) {
    const RecordingInfo& info = reader.info();
    Overwrite overwrite = sparing_inputs(force, info, reference);
    chosen.load_calibration(info.sample_rate, overwrite);
    if (reference.channel) {
        // Bin 0 is an echo that arrives with its reference, wherever the pulses are cut. A start
        // delay must not move the cut, or the pulse would be sent before it.
        PulseArguments::Pulses pulses = framing.find(reader);
        pulses.t0 = info.runs.empty() || chosen.doppler.t0 != 0 ? chosen.doppler.t0 : pulses.t0;
        return {io::ReferenceChannel{*reference.channel, reference.length, reference.analytic},
                pulses, overwrite};
    }
    if (reference.analytic && reference.path.empty()) {
        throw CLI::RequiresError("--analytic", "--reference or --reference-channel");
    }
    Filter stored = reference.load(info.sample_rate, input.options.verify);
    check_suitability(input, info, reference, stored, framing);
    framing.timing.start_delay = chosen.doppler.t0;
    return {std::move(stored), framing.find(reader), overwrite};
}

void JobArguments::tell_of_faults(const Stats& stats) {
    if (std::exchange(faults_told_, stats.faults) < stats.faults) {
        warn(fmt::format("the CPU redid work after GPU fault {}: {}", stats.faults,
                         stats.last_fault));
    }
}

void JobArguments::watch(const Stats& stats) {
    if (stats.faults >= 2 * faults_told_) {
        tell_of_faults(stats);
    }
}

void JobArguments::report(const RecordingInfo& info, const std::vector<std::string>& warnings,
                          const Stats& stats, bool lost_everything) {
    std::ranges::for_each(warnings, warn);
    tell_of_faults(stats);
    if (reference.channel && lost_everything) {
        throw std::invalid_argument(
            fmt::format("every pulse of {} was lost; check that --reference-channel {}, counted "
                        "from 0, holds what was sent",
                        info.name, *reference.channel));
    }
}

void add_force(CLI::App& command, bool& force) {
    command.add_flag("-f,--force", force, "Replace output files that exist");
}

Overwrite sparing_inputs(bool force, const RecordingInfo& input,
                         const ReferenceArguments& reference) {
    Overwrite overwrite{force, input.files};
    if (!reference.path.empty()) {
        const auto files = recording_files(reference.path);
        overwrite.inputs.insert(overwrite.inputs.end(), files.begin(), files.end());
    }
    return overwrite;
}

double require_sample_rate(std::optional<double> sample_rate, std::string_view purpose) {
    if (!sample_rate) {
        throw std::invalid_argument(fmt::format(
            "{} needs a sample rate, and the recording states none; pass --sample-rate", purpose));
    }
    return *sample_rate;
}

void refuse_options(const CLI::App& command, std::initializer_list<const char*> names,
                    std::string_view subject) {
    for (const char* name : names) {
        if (command.count(name) > 0) {
            throw CLI::ValidationError(fmt::format("{} does not apply to {}", name, subject));
        }
    }
}

void warn(std::string_view message) {
    std::fputs(fmt::format("pulsecomp: warning: {}\n", message).c_str(), stderr);
}

} // namespace pulsecomp::cli
