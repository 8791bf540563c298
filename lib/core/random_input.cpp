#include "core/random_input.h"

#include <pulsecomp/limits.h>

#include <cmath>
#include <cstring>

namespace pulsecomp {

std::vector<Sample> random_samples(std::size_t count, std::mt19937_64& random) {
    std::vector<Sample> samples(count);
    for (Sample& sample : samples) {
        const std::uint64_t bits = random();
        sample = Sample(static_cast<float>(static_cast<std::int32_t>(bits)),
                        static_cast<float>(static_cast<std::int32_t>(bits >> 32))) *
                 0x1p-31F;
    }
    return samples;
}

std::vector<std::byte> random_input(InputFormat format, std::size_t count,
                                    std::mt19937_64& random) {
    check_host_memory("the test data", count * size_of(format));
    std::vector<std::byte> bytes(count * size_of(format));
    const bool floats = format == InputFormat::cf32 || format == InputFormat::rf32;
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::uint64_t)) {
        // Any bits make an integer; these make two floats of either sign between 0.5 and 1.
        const std::uint64_t bits =
            floats ? (random() & 0x807fffff807fffff) | 0x3f0000003f000000 : random();
        std::memcpy(&bytes[at], &bits, std::min(sizeof bits, bytes.size() - at));
    }
    return bytes;
}

double relative_error(std::span<const float> got, std::span<const float> right) {
    double error = 0;
    double energy = 0;
    for (std::size_t i = 0; i < right.size(); ++i) {
        error += std::pow(static_cast<double>(got[i]) - right[i], 2);
        energy += std::pow(right[i], 2);
    }
    return std::sqrt(error / energy);
}

} // namespace pulsecomp
