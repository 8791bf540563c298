#pragma once

#include <pulsecomp/filter.h>

namespace pulsecomp {

/// For a bank that was made from an array's shape. Throws std::invalid_argument if its references
/// are so many and so short that the array more likely holds them along its other axis.
void check_bank_axes(const Filter& bank);

} // namespace pulsecomp
