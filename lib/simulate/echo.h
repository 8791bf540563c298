#pragma once

#include "framing/pulse_grid.h"

#include <pulsecomp/filter.h>

#include <algorithm>
#include <complex>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace pulsecomp {

/// One path from transmitter to receiver, whose delay changes evenly. That shifts each pulse in
/// frequency, and squeezes or stretches it in time.
class Echo {
public:
    /// Delays are in samples, and `origin` is a sample on the radio's clock.
    struct Path {
        std::int64_t origin = 0;
        double delay = 0;              ///< For a pulse sent at `origin`.
        double least_delay = 0;        ///< The echo ends when its delay falls below this.
        double closing = 0;            ///< What the delay loses in each sample.
        double doppler = 0;            ///< In cycles a sample.
        std::complex<double> gain = 1; ///< At `origin`.
    };

    /// Samples by which an echo's first ripple may come before the echo itself.
    static constexpr int precursor = 15;

    /// `pulses` are without phases. Those come from `sent`, which all the echoes of a scene share.
    Echo(Filter pulses, std::shared_ptr<const Filter> sent, const PulseGrid& grid, Path path);

    /// Adds the echo to `out`, which begins at `sample`. Calls go forward in time.
    void add_to(std::span<Sample> out, std::int64_t sample);

    /// Leaves out the pulses before `first`, and those from `end` on.
    void begin_at(std::uint64_t first) { oldest_ = first; }
    void end_at(std::uint64_t end) { end_ = std::min(end_, end); }
    /// Whether all its pulses have arrived before this sample.
    bool is_over(std::int64_t sample) const;

    /// About the memory that echoes take, whose pulses are `length` long in all.
    static std::size_t bytes(std::size_t length, std::size_t cycle) {
        return (2 * cycle + 1) * length * sizeof(Sample);
    }

private:
    struct Arrival {
        std::int64_t first = 0; ///< The sample at which its delayed pulse begins.
        int step = 0;           ///< The fraction of a sample by which that pulse is delayed.
        bool exists = true;
    };
    struct Delayed {
        int step = -1;
        std::vector<Sample> samples;
    };

    Arrival arrival(std::uint64_t pulse) const;
    std::span<const Sample> delayed(std::uint64_t pulse, int step);

    Filter pulses_;
    std::shared_ptr<const Filter> sent_;
    PulseGrid grid_;
    Path path_;
    std::vector<Delayed> delayed_; ///< The latest for each reference of the cycle.
    std::vector<Sample> padded_;
    std::uint64_t oldest_ = 0; ///< Pulses before this have passed.
    std::uint64_t end_ = UINT64_MAX;
};

} // namespace pulsecomp
