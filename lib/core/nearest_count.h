#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace pulsecomp {

/// The nearest whole number, held within 2^62 of zero so that a damaged file cannot overflow it.
inline std::int64_t nearest_count(long double value) {
    return std::llround(std::clamp(value, -0x1p62L, 0x1p62L));
}

} // namespace pulsecomp
