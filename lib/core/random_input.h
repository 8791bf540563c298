#pragma once

#include <pulsecomp/sample.h>

#include <random>
#include <span>
#include <vector>

namespace pulsecomp {

/// White noise, for checks and timings.
std::vector<Sample> random_samples(std::size_t count, std::mt19937_64& random);
std::vector<std::byte> random_input(InputFormat format, std::size_t count, std::mt19937_64& random);

inline std::span<const float> floats_of(const std::vector<Sample>& samples) {
    return {reinterpret_cast<const float*>(samples.data()), 2 * samples.size()};
}

/// `|got - right| / |right|`, as vectors.
double relative_error(std::span<const float> got, std::span<const float> right);

} // namespace pulsecomp
