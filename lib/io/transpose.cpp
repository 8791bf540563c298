#include "io/transpose.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace pulsecomp::io {
namespace {

/// Calls `copy(item)` with a constant for the usual sizes, which makes each copy one move.
template <class Copy>
void with_item_size(std::size_t item, const Copy& copy) {
    switch (item) {
    case 2: return copy(std::integral_constant<std::size_t, 2>());
    case 4: return copy(std::integral_constant<std::size_t, 4>());
    case 8: return copy(std::integral_constant<std::size_t, 8>());
    default: return copy(item);
    }
}

/// Copies the first `kept` columns, each to where `destination(column)` points.
template <class Destination>
void copy_columns(const void* in, std::size_t rows, std::size_t columns, std::size_t kept,
                  std::size_t item, const Destination& destination) {
    with_item_size(item, [=](auto size) {
        constexpr std::size_t tile = 128;
        const auto* const from = static_cast<const std::byte*>(in);
        for (std::size_t top = 0; top < rows; top += tile) {
            const std::size_t bottom = std::min(rows, top + tile);
            for (std::size_t column = 0; column < kept; ++column) {
                auto* const to = static_cast<std::byte*>(destination(column));
                for (std::size_t row = top; row < bottom; ++row) {
                    std::memcpy(to + row * size, from + (row * columns + column) * size, size);
                }
            }
        }
    });
}

} // namespace

void transpose(const void* in, std::size_t rows, std::size_t columns, std::size_t item, void* out,
               std::size_t out_stride) {
    copy_columns(in, rows, columns, columns, item, [=](std::size_t column) {
        return static_cast<std::byte*>(out) + column * out_stride * item;
    });
}

void part_channels(const void* in, std::size_t count, std::size_t channels, std::size_t item,
                   std::span<void* const> out) {
    copy_columns(in, count, channels, out.size(), item,
                 [=](std::size_t channel) { return out[channel]; });
}

void join_channels(std::span<const void* const> in, std::size_t count, std::size_t item,
                   void* out) {
    constexpr std::size_t tile = 256;
    for (std::size_t top = 0; top < count; top += tile) {
        for (std::size_t channel = 0; channel < in.size(); ++channel) {
            copy_strided(static_cast<const std::byte*>(in[channel]) + top * item, item,
                         std::min(tile, count - top), item,
                         static_cast<std::byte*>(out) + (top * in.size() + channel) * item,
                         in.size() * item);
        }
    }
}

void copy_strided(const std::byte* in, std::size_t in_stride, std::size_t count, std::size_t item,
                  std::byte* out, std::size_t out_stride) {
    with_item_size(item, [=](auto size) {
        for (std::size_t i = 0; i < count; ++i) {
            std::memcpy(out + i * out_stride, in + i * in_stride, size);
        }
    });
}

} // namespace pulsecomp::io
