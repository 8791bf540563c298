#pragma once

// Bounds on an echo's response along each axis of a map, for the vetting.

#include "ops/cfar/vetting/vetting.h"
#include "ops/detect/range_response.h"

#include <span>

namespace pulsecomp {

/// The lengths, from the longest down, that part the echoes which are cut short into classes. An
/// echo with fewer than `lengths[k]` samples, and no fewer than `lengths[k + 1]`, has the table
/// `Sidelobes::cut + k`. The last is the first that is no more than `shortest`.
std::vector<std::int64_t> cut_lengths(std::int64_t whole, std::int64_t shortest);

/// Appends the tables for range, at every `stride`th bin, and returns where they lie. They bound
/// all of `forms`: an echo as it is, or each of its traces in other rows.
backend::Sidelobes add_range_sidelobes(const RangeResponse& response, int stride, int columns,
                                       std::span<const RangeResponse::Echo> forms,
                                       std::span<const std::int64_t> cut_lengths,
                                       std::vector<float>& tables);

/// The same for RangeResponse::spread().
backend::Sidelobes add_spread(const RangeResponse& response, int stride, int columns,
                              std::span<const std::int64_t> cut_lengths,
                              std::vector<float>& tables);

/// The same for the Doppler transform of `rows` points after `window`.
backend::Sidelobes add_doppler_sidelobes(const std::vector<double>& window, int rows,
                                         std::vector<float>& tables);

} // namespace pulsecomp
