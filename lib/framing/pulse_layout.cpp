#include "framing/pulse_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace pulsecomp {

Shape PulseLayout::split(std::size_t samples) const {
    const auto total = static_cast<double>(samples);
    // A packet shorter than the interval is one receive window.
    const double count = pulses.value_or(
        sample_rate && prf ? std::max(1.0, std::round(total * *prf / *sample_rate)) : 1);
    const bool whole = count >= 1 && count <= total && std::floor(count) == count &&
                       samples % static_cast<std::size_t>(count) == 0;
    if (!whole) {
        throw std::invalid_argument(
            fmt::format("{} samples do not divide into {} pulses", samples, count));
    }
    if (!pulses && count > 1 && std::abs(total / count - *sample_rate / *prf) >= 1) {
        throw std::invalid_argument(fmt::format("{} samples are no whole number of intervals of {}",
                                                samples, *sample_rate / *prf));
    }
    const auto rows = static_cast<std::size_t>(count);
    return {.samples = samples / rows, .pulses = rows};
}

} // namespace pulsecomp
