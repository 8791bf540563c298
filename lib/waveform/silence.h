#pragma once

// The rule for the near-silence that pads a pulse, for both the host and the GPU.

#include "device/dft.h"

#include <cstddef>

namespace pulsecomp {

/// Padding has at most this share of the pulse's highest power.
inline constexpr double faint_share = 1.0 / 256;

/// Padding has at least this many samples.
inline constexpr std::size_t shortest_silence = 32;

/// Where a pulse begins that rises steeply out of near-silence, or else 0. The pulse's own level
/// places the edge, so that noise does not move it among the measured copies of one pulse. A window
/// that moved from pulse to pulse would give each echo false copies in Doppler.
template <class Power>
PULSECOMP_ANYWHERE std::size_t steep_edge(Power power, std::size_t count, double peak) {
    constexpr std::size_t rise = 4;    // Samples from a quarter of the peak's amplitude to half.
    constexpr std::size_t ringing = 8; // Samples beside the edge that a radio's filters disturb.
    const auto highest = [&](std::size_t from, std::size_t until) {
        double most = 0;
        for (std::size_t n = from; n < until; ++n) {
            most = power(n) > most ? power(n) : most;
        }
        return most;
    };
    std::size_t edge = 0;
    while (edge < count && power(edge) < peak / 16) {
        ++edge;
    }
    if (edge < shortest_silence || edge + rise + ringing > count) {
        return 0;
    }
    // Silence is faint and level, unlike a Gaussian's tail. The pulse lasts, unlike a short sinc.
    const double floor = highest(0, edge - ringing);
    if (floor > faint_share * peak || highest(edge / 4, edge / 2) > 64 * highest(0, edge / 4) ||
        highest(edge, edge + rise + 1) < peak / 4 ||
        highest(edge + rise, edge + rise + ringing) < peak / 16) {
        return 0;
    }
    // A pulse whose amplitude varies may begin with a sample as weak as its others.
    double weakest = peak;
    for (std::size_t n = edge + rise; n < edge + rise + ringing; ++n) {
        weakest = power(n) < weakest ? power(n) : weakest;
    }
    while (power(edge - 1) > weakest / 16 && power(edge - 1) > 4 * floor) {
        --edge;
    }
    return edge >= shortest_silence ? edge : 0;
}

/// How many of `count` samples, from the first on, are near-silent padding. `power(n)` is that of
/// sample n. The first is not zero, and `peak` is the highest.
template <class Power>
PULSECOMP_ANYWHERE std::size_t leading_silence(Power power, std::size_t count, double peak) {
    if (const std::size_t edge = steep_edge(power, count, peak); edge != 0) {
        return edge;
    }
    // The stretch ends at four times the highest amplitude in its first eighth.
    double floor = 0;
    std::size_t end = 0;
    for (std::size_t probed = 0; end < count; ++end) {
        for (; probed < (end > 2 * shortest_silence ? end : 2 * shortest_silence) / 8 &&
               probed < count;
             ++probed) {
            floor = power(probed) > floor ? power(probed) : floor;
        }
        if (floor > faint_share * peak) {
            return 0;
        }
        if (power(end) >= 16 * floor) {
            break;
        }
    }
    // A taper has passed twice that amplitude well before then.
    for (std::size_t n = 0; n < end - end / 8; ++n) {
        if (!(power(n) <= 4 * floor)) {
            return 0;
        }
    }
    return end >= shortest_silence ? end : 0;
}

} // namespace pulsecomp
