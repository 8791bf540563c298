#pragma once

#include <cstddef>

namespace pulsecomp {

/// The bytes of a double-mapped ring for at least `items`. It must be a whole number of both items
/// and pages, so items of an odd size force it to hold hundreds of them.
std::size_t ring_bytes(std::size_t items, std::size_t item_bytes);

/// Throws std::invalid_argument if `ports` such rings pass max_ring_bytes or the memory there is.
/// Where an item's odd length, `item_length`, is to blame, it names a nearby one that fits.
void check_ring(const char* side, std::size_t ports, std::size_t items, std::size_t item_bytes,
                std::size_t item_length);

} // namespace pulsecomp
