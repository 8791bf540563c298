#pragma once

#include "ops/compress/row_window.h"

#include <pulsecomp/window.h>

#include <span>

namespace pulsecomp::backend {

/// The `window_weights` table that lays `window` over these pulses, whose offsets it fills in. It
/// is empty if every pulse fills its row of `length`. Any thread may call it.
std::vector<float> window_table(const Window& window, std::span<RowWindow> pulses,
                                std::size_t length);

} // namespace pulsecomp::backend
