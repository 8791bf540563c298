#pragma once

#include "device/stage.h"

namespace pulsecomp::backend::cuda {

/// Copies an input's rows, their head included, to `[part][row][value]` on up to `threads`.
void pack_input(const Rows& input, std::size_t value_bytes, std::byte* to, std::size_t threads);

/// Copies bytes on up to `threads`. One core cannot keep up with the link.
void copy_bytes(void* to, const std::byte* from, std::size_t bytes, std::size_t threads);

} // namespace pulsecomp::backend::cuda
