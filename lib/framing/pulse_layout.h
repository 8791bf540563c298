#pragma once

#include <pulsecomp/compressor.h>

#include <cstddef>
#include <optional>

namespace pulsecomp {

/// What is known of how pulses lie back to back in a packet.
struct PulseLayout {
    std::optional<double> pulses;
    std::optional<double> sample_rate;
    std::optional<double> prf;

    /// Splits a packet by the count, else by the interval, else not at all.
    /// Throws std::invalid_argument if that leaves samples over.
    Shape split(std::size_t samples) const;
};

} // namespace pulsecomp
