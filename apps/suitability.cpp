#include "suitability.h"

#include "dsp/padding.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/design.h>

#include <fmt/format.h>

#include <algorithm>

namespace pulsecomp::cli {
namespace {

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

void check_suitability(const RecordingInfo& info, const ReferenceArguments& arguments,
                       const Filter& reference, const PulseArguments& framing) {
    const Filter pulses = transmitted(reference);
    const auto padded = std::span(pulses.taps).first(pulses.length());
    const auto [first, count] = pulse_within(padded);
    check_real_samples(info, arguments, padded.subspan(first, count));
    if (info.iq_assumed && !info.sample_rate && is_real_bandpass(reference)) {
        throw std::invalid_argument(
            fmt::format("the reference is real-valued, so the two columns of {} may be two real "
                        "channels; pass --channels 2 if so, or --channels 1 for I and Q",
                        info.name));
    }
    if (!framing.samples_per_pulse) {
        check_axis_order(info, count);
    }
}

} // namespace pulsecomp::cli
