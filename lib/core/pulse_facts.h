#pragma once

#include <pulsecomp/radio_time.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace pulsecomp {

/// What is known of one pulse besides its samples. The framer makes this record from a radio's
/// stream and the detection job from a file, stream tags carry it, and the detector reads it.
struct PulseFacts {
    std::uint64_t index = 0; ///< Its number on the pulse grid.
    RadioTime time = {};     ///< When it was sent.
    bool damaged = false;    ///< Zeros stand in for some of its samples.
    bool uneven = false;     ///< It does not follow evenly on the one before.
    double t0 = 0;           ///< The round-trip time of its first sample, in seconds.
    double sample_rate = 1;
    std::optional<double> frequency = std::nullopt; ///< The carrier in hertz, if it is known.

    // The framer can say more. Other sources may leave these as they are.
    std::uint64_t missing_samples = 0;  ///< How many of a damaged pulse's samples are zeros.
    std::uint64_t lost_samples = 0;     ///< Samples that were lost since the last pulse ended.
    std::string_view break_reason = {}; ///< Why it is uneven. The text must be a literal.
};

} // namespace pulsecomp
