#include "waveform/padding.h"

#include "waveform/silence.h"

#include <fmt/core.h>

#include <bit>
#include <map>
#include <ranges>
#include <stdexcept>
#include <utility>

namespace pulsecomp {
namespace {

template <class Value>
TapRange without_silence(std::span<const Value> values) {
    const TapRange held = unpadded(values);
    values = values.subspan(held.first, held.count);
    const auto power = [&](std::size_t n) { return std::norm(std::complex<double>(values[n])); };
    const auto power_from_end = [&](std::size_t n) { return power(held.count - 1 - n); };
    const double peak =
        std::ranges::max(std::views::iota(0UZ, held.count) | std::views::transform(power));
    const std::size_t before = leading_silence(power, held.count, peak);
    const std::size_t after = leading_silence(power_from_end, held.count, peak);
    return {held.first + before, held.count - before - after};
}

/// Whether both ends are too strong to be padding. It settles most rows of a Live reference in a
/// fraction of the time, since the compiler makes vector instructions of it.
bool has_strong_ends(std::span<const Sample> values) {
    std::int32_t largest = 0; // The bits of a float's magnitude sort as it does.
    for (const float part :
         std::span(reinterpret_cast<const float*>(values.data()), 2 * values.size())) {
        largest = std::max(largest, std::bit_cast<std::int32_t>(part) & INT32_MAX);
    }
    const double part = std::bit_cast<float>(largest);
    return std::min(std::norm(std::complex<double>(values.front())),
                    std::norm(std::complex<double>(values.back()))) > faint_share * 2 * part * part;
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
    return has_strong_ends(values) ? TapRange{0, values.size()} : without_silence(values);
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
