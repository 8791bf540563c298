#pragma once

#include <pulsecomp/sample.h>

#include <cstdint>
#include <span>

namespace pulsecomp {

/// Random numbers that can be read in any order: each is a function of the seed and its position.
class Noise {
public:
    /// Streams of one seed are independent of each other.
    Noise(std::uint64_t seed, std::uint64_t stream);

    /// Above 0 and up to 1.
    double uniform(std::uint64_t position) const;

    /// Adds white complex Gaussian noise, from sample `position` on, to `samples`.
    void add_to(std::span<Sample> samples, std::uint64_t position, float rms) const;

private:
    std::uint64_t key_;
};

} // namespace pulsecomp
