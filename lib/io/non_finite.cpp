#include "io/non_finite.h"

#include <bit>
#include <cstdint>

namespace pulsecomp::io {
namespace {

/// Has no branch, so that it runs as fast as memory.
bool any_non_finite(const float* values, std::size_t count) {
    // Adding one to the exponent carries into the sign only if all its bits are set.
    std::uint32_t carries = 0;
    for (std::size_t i = 0; i < count; ++i) {
        carries |= (std::bit_cast<std::uint32_t>(values[i]) & 0x7f800000U) + 0x00800000U;
    }
    return carries >> 31 != 0;
}

} // namespace

std::size_t count_non_finite(const void* samples, std::size_t count, std::size_t floats) {
    const auto* const values = static_cast<const float*>(samples);
    std::size_t found = 0;
    if (any_non_finite(values, count * floats)) {
        for (std::size_t i = 0; i < count; ++i) {
            found += any_non_finite(values + i * floats, floats) ? 1 : 0;
        }
    }
    return found;
}

} // namespace pulsecomp::io
