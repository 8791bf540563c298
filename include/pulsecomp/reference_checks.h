#pragma once

#include <pulsecomp/filter.h>

#include <span>

/// For programs that take a reference from their user, and must judge what they were given.
namespace pulsecomp {

/// For a bank that was made from an array's shape. Throws std::invalid_argument if its references
/// are so many and so short that the array more likely holds them along its other axis.
void check_bank_axes(const Filter& bank);

/// The pulse within one reference, without the zeros or near-silence that pad it at either end.
std::span<const Sample> without_padding(std::span<const Sample> reference);

} // namespace pulsecomp
