#pragma once

// The outputs "magnitude" and "db", for both backends. Keep it to C++17.

#include "device/dft.h"
#include "device/same_bits.h"

#include <cfloat>
#include <cmath>
#include <cstdint>

namespace pulsecomp::backend {

/// Decibels for each doubling of a magnitude.
inline constexpr float decibels_per_bit = 6.02059991F;

/// The magnitude whose logarithm "db" takes. Silence gets that of the least normal power.
PULSECOMP_INLINE float above_zero(float magnitude) {
    return magnitude == 0 ? 0x1p-63F : magnitude < FLT_MIN ? FLT_MIN : magnitude;
}

/// |x + jy|. The squares alone would underflow below 1e-19 and overflow above 1e19, so the parts
/// are first divided by a power of two near the larger. That is exact, and takes no branch.
PULSECOMP_INLINE float magnitude(float x, float y) {
    // An exponent that is 1 more than a multiple of 4 keeps both the unit and its inverse normal.
    const auto unit_of = [](float part) {
        return (same_bits<std::int32_t>(part) & 0x7e000000) | 0x00800000;
    };
    const std::int32_t unit = unit_of(x) > unit_of(y) ? unit_of(x) : unit_of(y);
    const auto inverse = same_bits<float>(0x7f000000 - unit);
    x *= inverse;
    y *= inverse;
    float root = x * x + y * y;
#ifdef __CUDA_ARCH__
    // sqrtf() would spend three more instructions on subnormal numbers, which cannot come.
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(root));
#else
    root = std::sqrt(root);
#endif
    return root * same_bits<float>(unit);
}

} // namespace pulsecomp::backend
