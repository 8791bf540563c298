#pragma once

#include <pulsecomp/transpose.h>

#include <cstddef>
#include <span>

namespace pulsecomp::io {

/// Copies the first channels of `[count][channels]`, each to an array of its own.
void part_channels(const void* in, std::size_t count, std::size_t channels, std::size_t item,
                   std::span<void* const> out);

/// Copies `count` values from each channel's own array into `[count][channels]`.
void join_channels(std::span<const void* const> in, std::size_t count, std::size_t item, void* out);

/// Copies `count` values of `item` bytes. The strides are in bytes.
void copy_strided(const std::byte* in, std::size_t in_stride, std::size_t count, std::size_t item,
                  std::byte* out, std::size_t out_stride);

} // namespace pulsecomp::io
