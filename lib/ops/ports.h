#pragma once

// The names of the ports that the operations' steps share, and the layout of each.

#include "device/batch.h"

namespace pulsecomp::backend::port {

/// Received samples: a part for each channel, and a row for each pulse.
inline constexpr PortName pulses{0, "pulses"};
/// A Live reference: one part, with a row for each pulse or one row for them all.
inline constexpr PortName references{1, "references"};
/// A table with one row: each pulse's number modulo TapShape::period(), as a uint32. If a batch
/// leaves it out, the pulses are numbered from its `first_pulse`.
inline constexpr PortName cycle_index{2, "cycle index"};
/// A table that lays a window on each row of `references`, as RowWindow describes. If a batch
/// leaves it out, every row takes Taps::window.
inline constexpr PortName window_weights{3, "window weights"};
/// `[channel][row][bank][bin]`, cut into equal parts. Each of the port's rows is one line of bins.
inline constexpr PortName compressed{4, "output"};
/// A uint64 for each pulse, or for each row of `references` if there is only one. It equals the
/// batch's `serial` if that pulse is lost.
inline constexpr PortName lost{5, "lost pulses"};
/// Range-Doppler maps of power, `[channel][interval][doppler][range]`.
inline constexpr PortName maps{6, "maps"};
/// What the detector found in each map.
inline constexpr PortName reports{7, "reports"};

} // namespace pulsecomp::backend::port
