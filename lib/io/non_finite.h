#pragma once

#include <cstddef>

namespace pulsecomp::io {

/// How many of `count` samples, each `floats` floats long, hold a NaN or an infinity.
std::size_t count_non_finite(const void* samples, std::size_t count, std::size_t floats);

} // namespace pulsecomp::io
