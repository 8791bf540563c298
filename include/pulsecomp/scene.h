#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace pulsecomp {

struct Target {
    double range = 0;    ///< Metres, when reception begins.
    double velocity = 0; ///< Metres a second; positive when it closes.
    std::complex<double> amplitude = 1;
};

/// `lost` samples vanish just before output item `item`.
struct Overflow {
    std::uint64_t item = 0;
    std::uint64_t lost = 0;
};

/// What a simulated radar looks at, and how its receiver behaves.
struct Scene {
    std::vector<Target> targets;
    /// The carrier in hertz, which turns motion into Doppler.
    double center_frequency = 1e9;
    double wave_speed = 299'792'458.0;
    /// The amplitude of the transmit pulse that leaks into the receiver, at range zero.
    double leakage = 0;
    /// The RMS amplitude of a still scatterer in each range bin of the interval.
    double clutter = 0;
    /// The RMS amplitude of white noise in each sample.
    double noise = 0;
    /// Seconds that the radio itself delays everything by.
    double delay = 0;

    /// The radio time of the first sample received.
    double start_time = 0;
    /// The radio time of pulse 0.
    double epoch = 0;
    /// How many intervals to receive for, lost samples included. Unset: no end.
    std::optional<std::uint64_t> pulses;
    /// Whether the receiver reports the time of its first sample, and again after each overflow.
    bool timestamps = true;
    std::vector<Overflow> overflows;
    /// The mean number of random overflows in each second's worth of output.
    double overflow_rate = 0;
    /// Seconds that a random overflow loses at most; it needs overflow_rate. Unset: two intervals.
    std::optional<double> overflow_length;
    /// Each has the same echoes and its own noise.
    std::size_t channels = 1;
    std::uint64_t seed = 0;
    /// 0 takes half of the cores, up to four. The samples do not depend on it.
    std::size_t threads = 0;
};

struct SimulatorStats {
    std::uint64_t samples = 0; ///< Sent on, for one channel.
    std::uint64_t overflows = 0;
    std::uint64_t lost_samples = 0;
};

} // namespace pulsecomp
