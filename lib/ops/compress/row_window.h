#pragma once

#include <cstdint>

namespace pulsecomp::backend {

/// Where the window lies on one row of a Live reference. The `window_weights` table holds one of
/// these for each row, and then the weights, which rows with pulses of one length share.
struct RowWindow {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    std::uint32_t offset = 0; ///< Of its weights, in floats from the start of the table.
};

inline constexpr unsigned floats_in_row_window = sizeof(RowWindow) / sizeof(float);

} // namespace pulsecomp::backend
