#pragma once

#include <cstddef>

namespace pulsecomp::io {

/// Copies the dense `[rows][columns]` array of `item`-byte values to `[columns][rows]`, whose rows
/// are `out_stride` values apart. It parts interleaved channels, and interleaves them again.
void transpose(const void* in, std::size_t rows, std::size_t columns, std::size_t item, void* out,
               std::size_t out_stride);

} // namespace pulsecomp::io
