#include <pulsecomp/analytic.h>

#include "waveform/exact.h"
#include "waveform/padding.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace pulsecomp {
namespace {

bool lies_on_one_axis(const exact::Signal& x) {
    return std::abs(exact::sum_of_squares(x)) >= 0.99 * exact::energy(x);
}

exact::Signal part_of(const exact::Signal& x, TapRange range) {
    return {x.data() + range.first, x.data() + range.first + range.count};
}

/// Whether a real pulse's spectrum has a gap from 0 Hz up.
bool rides_on_carrier(const exact::Signal& pulse) {
    const std::size_t size = exact::padded_size(std::max<std::size_t>(2 * pulse.size(), 4096));
    const exact::Signal spectrum = exact::spectrum_of(pulse, size);
    std::vector<double> below(size / 2); // The energy up to each frequency.
    std::transform_inclusive_scan(spectrum.begin(), spectrum.begin() + std::ssize(below),
                                  below.begin(), std::plus{},
                                  [](exact::Value bin) { return std::norm(bin); });
    const auto median =
        static_cast<std::size_t>(std::ranges::lower_bound(below, below.back() / 2) - below.begin());

    // A code's spectrum is ragged, and only a gap of this many cycles in the pulse is no accident.
    const std::size_t sure_gap = 8 * size / pulse.size();
    const bool two_levels = std::ranges::all_of(pulse, [&](exact::Value sample) {
        return std::abs(std::abs(sample) / std::abs(pulse[0]) - 1) < 0.1;
    });
    if (two_levels && median / 2 < sure_gap) {
        return false;
    }
    const auto density = [&](std::size_t bin) { return below[bin] / static_cast<double>(bin + 1); };
    return density(std::min(sure_gap, median / 2)) < 0.2 * density(median);
}

/// The analytic signal of `range` of `x`, in place there. Its faint ringing outside is dropped, so
/// that padding stays padding.
exact::Signal analytic_over(const exact::Signal& x, TapRange range) {
    const std::size_t size = exact::padded_size(2 * range.count);
    exact::Signal spectrum = exact::spectrum_of(part_of(x, range), size);
    for (std::size_t k = 1; 2 * k < size; ++k) {
        spectrum[k] *= 2;
        spectrum[size - k] = 0;
    }
    exact::Signal result(x.size());
    std::copy_n(exact::signal_of(std::move(spectrum)).begin(), range.count, &result[range.first]);
    return result;
}

} // namespace

bool is_real_bandpass(const Filter& reference) {
    reference.validate();
    for (std::size_t row = 0; row < reference.cycle * reference.bank; ++row) {
        const exact::Signal padded = exact::pulse_of(reference, row);
        const exact::Signal pulse = part_of(padded, pulse_within(padded));
        if (!lies_on_one_axis(pulse) || !rides_on_carrier(pulse)) {
            return false;
        }
    }
    return true;
}

Filter analytic(const Filter& reference) {
    reference.validate();
    const bool plain = reference.waveform.empty() && reference.lead == 0;
    Filter result = reference;
    result.taps.clear();
    result.waveform.clear();
    for (std::size_t row = 0; row < reference.cycle * reference.bank; ++row) {
        const exact::Signal padded = exact::pulse_of(reference, row);
        const TapRange range = pulse_within(padded);
        const exact::Signal pulse = part_of(padded, range);
        if (!lies_on_one_axis(pulse)) {
            throw std::invalid_argument(
                "analytic applies to a real-valued reference, and this one is complex");
        }
        const exact::Signal whole = analytic_over(padded, range);
        const double half = exact::energy(pulse) / exact::energy(whole);
        for (const exact::Value sample : whole) {
            result.waveform.emplace_back(half * sample);
        }
        exact::Signal taps = plain ? whole : exact::taps_of(reference, row);
        // Spectral weighting may have left only one side already.
        if (!plain && lies_on_one_axis(taps)) {
            taps = analytic_over(taps, unpadded(std::span(std::as_const(taps))));
        }
        for (const exact::Value tap : taps) {
            result.taps.emplace_back(tap);
        }
    }
    return result;
}

} // namespace pulsecomp
