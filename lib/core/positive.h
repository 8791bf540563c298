#pragma once

#include <fmt/core.h>

#include <cmath>
#include <stdexcept>
#include <string_view>

namespace pulsecomp {

/// Throws std::invalid_argument, naming the value, unless it is finite and above zero.
inline void check_positive(std::string_view name, double value) {
    if (!(value > 0 && std::isfinite(value))) {
        throw std::invalid_argument(
            fmt::format("{} is {}, but must be finite and above zero", name, value));
    }
}

} // namespace pulsecomp
