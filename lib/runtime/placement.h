#pragma once

// Which device an array's work goes to.

#include "runtime/monitor.h"

#include <functional>

namespace pulsecomp {

/// Settles "auto" with `time_on` each device, and notes why if the CPU wins. A GPU that fails
/// loses.
Device::Kind faster_device(Monitor& monitor,
                           const std::function<backend::Seconds(Device::Kind)>& time_on);

/// Throws std::invalid_argument unless `asked` allows the card that holds an array.
void check_holder(const Device& asked, int card);

} // namespace pulsecomp
