#pragma once

#include <pulsecomp/filter.h>

#include <cstddef>
#include <vector>

namespace pulsecomp {

/// A linear sweep of `round(duration * sample_rate)` unit samples, which passes `center` hertz at
/// its middle. A negative bandwidth sweeps down. The sweep must lie within the sampled band.
std::vector<Sample> lfm(double bandwidth, double duration, double sample_rate, double center = 0);

/// The Barker code of 2, 3, 4, 5, 7, 11 or 13 chips.
std::vector<Sample> barker(std::size_t length, std::size_t samples_per_chip = 1);

/// A bank that holds `reference` shifted by each of `frequencies`, in hertz.
Filter doppler_bank(const std::vector<Sample>& reference, const std::vector<double>& frequencies,
                    double sample_rate);

} // namespace pulsecomp
