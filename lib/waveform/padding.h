#pragma once

#include <pulsecomp/filter.h>
#include <pulsecomp/window.h>

#include <algorithm>
#include <span>

/// Transmit files and gr-plasma pad a pulse with silence, and so does a cycle of unequal
/// references. That is no part of the pulse.
namespace pulsecomp {

struct TapRange {
    std::size_t first = 0;
    std::size_t count = 0;
};

/// From the first value that is not zero to the last, or all of them if each is zero.
template <class Value>
TapRange unpadded(std::span<const Value> values) {
    const auto held = [](const Value& value) { return value != Value(); };
    const auto first = std::find_if(values.begin(), values.end(), held);
    if (first == values.end()) {
        return {0, values.size()};
    }
    const auto end = std::find_if(values.rbegin(), values.rend(), held).base();
    return {static_cast<std::size_t>(first - values.begin()),
            static_cast<std::size_t>(end - first)};
}

/// The pulse among `values`, without zeros or near-silence at either end. Dither, and the 127 that
/// stands for zero in cu8, are faint and level, whereas a pulse's own tapered end rises.
TapRange pulse_within(std::span<const Sample> values);
TapRange pulse_within(std::span<const std::complex<double>> values);

/// The taps of a valid `filter`, with `window` laid over each row's pulse. Custom weights may
/// instead cover the padding too.
std::vector<std::complex<double>> windowed_taps(const Filter& filter, const Window& window);

} // namespace pulsecomp
