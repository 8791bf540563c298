#pragma once

#include "ops/detect/stream.h"

#include <gnuradio/tags.h>

/// What pulse_doppler reads from stream tags.
namespace gr::pulsecomp {

/// Follows a stream's tags from pulse to pulse. Without any, pulses are counted and evenly spaced.
class PulseFollower {
public:
    PulseFollower(double sample_rate, double pri);

    /// Takes one tag of the coming pulse. Throws, and changes nothing, if it is malformed.
    void read(const gr::tag_t& tag);
    /// The facts of the pulse whose tags have been read.
    ::pulsecomp::PulseFacts next();

    /// Counts from 0 again. The axis and tuning stay, since a radio will not tell them twice.
    void restart();

    /// Whether a tag speaks of one pulse alone, so that it means nothing on a map.
    static bool is_of_one_pulse(const pmt::pmt_t& key);

private:
    double pri_;
    ::pulsecomp::PulseFacts coming_;
    /// The last pulse whose time is known.
    std::uint64_t timed_index_ = 0;
    ::pulsecomp::RadioTime timed_;
    bool has_time_ = false;
};

} // namespace gr::pulsecomp
