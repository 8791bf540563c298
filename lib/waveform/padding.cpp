#include "waveform/padding.h"

#include <fmt/core.h>

#include <map>
#include <stdexcept>
#include <utility>

namespace pulsecomp {
namespace {

/// How many of the leading `powers` are near-silent padding. The first is not zero.
std::size_t leading_silence(const std::vector<double>& powers, double peak) {
    constexpr std::size_t shortest = 32;
    constexpr double faint = 1.0 / 256;
    // The stretch ends at four times the highest amplitude in its first eighth.
    double floor = 0;
    std::size_t end = 0;
    for (std::size_t probed = 0; end < powers.size(); ++end) {
        for (; probed < std::min(std::max(end, 2 * shortest) / 8, powers.size()); ++probed) {
            floor = std::max(floor, powers[probed]);
        }
        if (floor > faint * peak) {
            return 0;
        }
        if (powers[end] >= 16 * floor) {
            break;
        }
    }
    // A taper has passed twice that amplitude well before then.
    const bool level = std::ranges::all_of(std::span(powers).first(end - end / 8),
                                           [&](double power) { return power <= 4 * floor; });
    return level && end >= shortest ? end : 0;
}

template <class Value>
TapRange without_silence(std::span<const Value> values) {
    const TapRange held = unpadded(values);
    std::vector<double> powers(held.count);
    std::ranges::transform(values.subspan(held.first, held.count), powers.begin(),
                           [](std::complex<double> value) { return std::norm(value); });
    const double peak = std::ranges::max(powers);
    const std::size_t before = leading_silence(powers, peak);
    std::ranges::reverse(powers);
    const std::size_t after = leading_silence(powers, peak);
    return {held.first + before, held.count - before - after};
}

/// The taps of one row that answer its pulse. A designed filter rings on into its waveform's
/// padding, so it keeps only the margins that it would have round the pulse alone.
TapRange taps_of_pulse(const Filter& filter, std::size_t row) {
    const std::size_t length = filter.length();
    const auto taps = std::span(filter.taps).subspan(row * length, length);
    const TapRange held = unpadded(taps);
    if (filter.waveform.empty()) {
        return filter.lead == 0 ? pulse_within(taps) : held;
    }
    const std::size_t sent = filter.waveform.size() / (filter.cycle * filter.bank);
    const TapRange pulse = pulse_within(std::span(filter.waveform).subspan(row * sent, sent));
    const std::size_t margins = std::max(filter.lead, length - std::min(length, sent));
    const std::size_t first = std::max(held.first, pulse.first);
    const std::size_t end = std::min(held.first + held.count, pulse.first + pulse.count + margins);
    return first < end ? TapRange{first, end - first} : held;
}

/// Where custom weights go: on the pulse if they are as many, and otherwise from the first tap on.
TapRange place_for(std::size_t weights, TapRange pulse, std::size_t length) {
    if (weights == pulse.count) {
        return pulse;
    }
    if (weights < pulse.first + pulse.count || weights > length) {
        throw std::invalid_argument(fmt::format(
            "window has {} weights, but {} are needed{}", weights, length,
            pulse.count < length ? fmt::format(", or {} for the pulse alone", pulse.count) : ""));
    }
    return {0, weights};
}

} // namespace

TapRange pulse_within(std::span<const Sample> values) {
    return without_silence(values);
}

TapRange pulse_within(std::span<const std::complex<double>> values) {
    return without_silence(values);
}

std::vector<std::complex<double>> windowed_taps(const Filter& filter, const Window& window) {
    if (window.kind == Window::Kind::none && window.parameters.empty()) {
        return {filter.taps.begin(), filter.taps.end()};
    }
    const std::size_t length = filter.length();
    std::vector<std::complex<double>> taps(filter.taps.size());
    std::map<std::size_t, std::vector<double>> by_length;
    for (std::size_t row = 0; row < filter.cycle * filter.bank; ++row) {
        TapRange range = taps_of_pulse(filter, row);
        if (window.kind == Window::Kind::custom) {
            range = place_for(window.parameters.size(), range, length);
        }
        std::vector<double>& weights = by_length[range.count];
        if (weights.empty()) {
            weights = window.weights(range.count);
        }
        for (std::size_t n = 0, tap = row * length + range.first; n < range.count; ++n, ++tap) {
            taps[tap] = weights[n] * std::complex<double>(filter.taps[tap]);
        }
    }
    return taps;
}

} // namespace pulsecomp
