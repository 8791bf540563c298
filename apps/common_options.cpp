#include "common_options.h"

#include "interrupt.h"
#include "units.h"

#include "core/choice.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/waveform.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace pulsecomp::cli {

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
    auto* length = command.add_option("--duration", duration, "The sweep's length")
                       ->transform(positive(Unit::seconds));
    sweep->needs(length);
    length->needs(sweep);
    command
        .add_option("--center", center, "The sweep's middle frequency in the samples; 0 by default")
        ->transform(quantity(Unit::hertz))
        ->needs(sweep);
    add_file_to(command, "The transmitted pulse: a recording, text or CSV")
        ->excludes(sweep, length);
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
    add_parsed(
        command, "--sync", "HOW", timing.by_clock,
        [this](const std::string& text) {
            sync_given = true;
            return parse_choice<bool>("--sync", text, {{"time", true}, {"count", false}});
        },
        "Find pulses by the recording's clock, if it has one (time, the default), or from its "
        "first sample (count)");
    command.add_option("--epoch", timing.epoch, "The radio time of pulse 0; 0 by default")
        ->transform(quantity(Unit::seconds));
}

PulseArguments::Pulses PulseArguments::find(RecordingReader& reader) const {
    const RecordingInfo& info = reader.info();
    const auto known = samples_per_pulse ? samples_per_pulse : info.samples_per_pulse;
    if (!timing.pri) {
        if (!known && (timing.epoch || sync_given)) {
            throw std::invalid_argument(fmt::format("{} needs --pri or --samples-per-pulse",
                                                    timing.epoch ? "--epoch" : "--sync"));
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
    if (!known || info.samples_per_pulse ||
        std::abs(interval - static_cast<double>(samples)) <= rounding) {
        return {samples, reader.find_pulses(samples, timing)};
    }
    if (timing.epoch) {
        throw std::invalid_argument(
            "--epoch does not apply to receive windows, which are already "
            "whole pulses; if the recording is continuous, give --pri without --samples-per-pulse");
    }
    const CaptureTime began = info.captures[0].time.value_or(CaptureTime());
    if (timing.by_clock && (began.seconds > 0 || began.fraction > 0) &&
        std::ranges::none_of(info.captures, &Capture::lost)) {
        warn(fmt::format("{} is taken for receive windows, though its clock shows no pauses; if "
                         "it is continuous, give --pri without --samples-per-pulse",
                         info.name));
    }
    return {samples, timing.start_delay};
}

void add_compression_options(CLI::App& command, Options& options) {
    add_parsed(command, "--window", "NAME", options.window, Window::parse,
               "none (default), hamming, hann, blackman, kaiser:6, taylor:4,35 or chebyshev:60");
    add_parsed(command, "--normalize", "HOW", options.normalize, parse_normalize,
               "peak (default), noise or none");
    add_parsed(command, "--device", "NAME", options.device, Device::parse,
               "auto (default), cpu, cuda or cuda:N");
    // CLI11 reads options in the order of their declaration, so the device is known here.
    const auto parse_gpu_method = [&options](const std::string& text) {
        const Method method = parse_method(text);
        if (method != Method::automatic && options.device.kind == Device::Kind::cpu) {
            throw CLI::ValidationError(
                fmt::format("--method {} does not apply to --device cpu", text));
        }
        return method;
    };
    add_parsed(command, "--method", "NAME", options.method, parse_gpu_method,
               "On a GPU: auto (default) or cufft");
    add_parsed(command, "--on-fault", "ACTION", options.on_fault, parse_on_fault,
               "When the GPU fails: cpu (default) carries on there, stop ends with an error");
    command.add_option("--threads", options.threads, "CPU threads; by default one for each core")
        ->transform(quantity(Unit::count));
}

void add_wave_speed(CLI::App& command, double& wave_speed) {
    wave_speed = 299'792'458;
    command.add_option("--wave-speed", wave_speed, "For ranges; by default the speed of light")
        ->transform(positive(Unit::speed));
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
