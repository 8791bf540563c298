#include "suitability.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/compressor.h>
#include <pulsecomp/design.h>
#include <pulsecomp/reference_checks.h>

#include <fmt/format.h>

#include <algorithm>

namespace pulsecomp::cli {
namespace {

/// Whether the recording's start shows that its two tracks are I and Q. Those tell a sweep from its
/// mirror image in frequency, whereas a real track holds both alike. A pipe is taken on trust.
bool tracks_act_as_iq(const InputArguments& input, const RecordingInfo& info,
                      std::vector<Sample> pulse) {
    std::error_code ignored;
    if (input.path == "-" || !is_regular_file(info.files.front(), ignored)) {
        return true;
    }
    constexpr std::uint64_t most_samples = std::uint64_t{1} << 20;
    std::vector<Sample> start(std::min(info.samples.value_or(0), most_samples) + 1);
    RecordingReader(input.path, input.options).read(start.data(), start.size());
    const auto strongest_echo = [&] {
        Options options;
        options.device.kind = Device::Kind::cpu;
        float power = 0;
        for (const Sample value : compress(start, pulse, options)) {
            power = std::max(power, std::norm(value));
        }
        return power;
    };
    const float direct = strongest_echo();
    std::ranges::transform(pulse, pulse.begin(), [](Sample tap) { return std::conj(tap); });
    const float mirrored = strongest_echo();
    // A radio that swaps I and Q favours the mirror image.
    return std::max(direct, mirrored) > 4 * std::min(direct, mirrored);
}

/// Whether the pulse's frequency moves steadily from one side of 0 Hz to as far on the other.
bool sweeps_about_zero(std::span<const Sample> pulse) {
    constexpr std::size_t fewest_points = 8;
    std::vector<float> frequencies;
    for (std::size_t n = 1; n < pulse.size(); n += pulse.size() / 256 + 1) {
        if (const Sample turn = pulse[n] * std::conj(pulse[n - 1]); turn != Sample()) {
            frequencies.push_back(std::arg(turn));
        }
    }
    if (frequencies.size() < fewest_points) {
        return false;
    }
    const float span = frequencies.back() - frequencies.front();
    const auto stalls = [span](float from, float to) { return !((to - from) * span > 0); };
    return std::ranges::adjacent_find(frequencies, stalls) == frequencies.end() &&
           std::abs(frequencies.back() + frequencies.front()) < 0.25F * std::abs(span);
}

void check_real_samples(const RecordingInfo& info, const ReferenceArguments& arguments,
                        std::span<const Sample> pulse) {
    if (info.datatype.starts_with('r') &&
        (arguments.bandwidth ? arguments.center == 0 : sweeps_about_zero(pulse))) {
        throw std::invalid_argument(fmt::format(
            "{} is real-valued, so its sweep cannot be centred on 0 Hz; {} with --center, such as "
            "12k for 8 to 16 kHz",
            info.name,
            arguments.bandwidth ? "give the middle of the sweep" : "make the reference again"));
    }
}

/// Two real tracks read as I and Q, but at a sound card's rate they may be two microphones. With a
/// ping off 0 Hz the samples cannot settle that: two that are a quarter of a wave apart are I and
/// Q.
void check_two_tracks(const InputArguments& input, const RecordingInfo& info,
                      const ReferenceArguments& arguments, const Filter& reference,
                      std::span<const Sample> pulse) {
    constexpr double fastest_sound_card = 384e3;
    if (!info.iq_assumed || info.sample_rate > fastest_sound_card) {
        return;
    }
    const std::string remedy =
        fmt::format("the two tracks of {} may be a sound card's two real channels or a radio's I "
                    "and Q; pass --channels 2 for the first, or --channels 1 for the second",
                    info.name);
    const bool centred = arguments.bandwidth ? arguments.center == 0 : sweeps_about_zero(pulse);
    if (arguments.center != 0 || is_real_bandpass(reference)) {
        throw std::invalid_argument(remedy);
    }
    if (!info.sample_rate) {
        return;
    }
    if (!centred) {
        warn(remedy + ", which it is taken for");
    } else if (!tracks_act_as_iq(input, info, {pulse.begin(), pulse.end()})) {
        throw std::invalid_argument(remedy + ". A sound card's sweep also needs --center");
    }
}

/// No echo fits in a pulse that is shorter than the reference, so the other axis must be time.
void check_axis_order(const RecordingInfo& info, std::size_t reference_length) {
    const auto& shape = info.shape;
    if (info.samples_per_pulse && shape.size() > 1 && shape.back() < reference_length &&
        shape[shape.size() - 2] >= reference_length) {
        throw std::invalid_argument(fmt::format(
            "{} reads as {} pulses of {} samples, but the reference has {}. Pulses are rows in "
            ".npy and columns in .mat, so transpose it; or if it is right, pass "
            "--samples-per-pulse {}",
            info.name, shape[shape.size() - 2], shape.back(), reference_length, shape.back()));
    }
}

} // namespace

void check_suitability(const InputArguments& input, const RecordingInfo& info,
                       const ReferenceArguments& arguments, const Filter& reference,
                       const PulseArguments& framing) {
    const Filter pulses = transmitted(reference);
    const auto pulse = without_padding(std::span(pulses.taps).first(pulses.length()));
    check_real_samples(info, arguments, pulse);
    check_two_tracks(input, info, arguments, reference, pulse);
    if (!framing.samples_per_pulse) {
        check_axis_order(info, pulse.size());
    }
}

} // namespace pulsecomp::cli
