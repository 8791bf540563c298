#pragma once

#include "core/pulse_facts.h"

#include <gnuradio/tags.h>

#include <deque>

namespace gr::pulsecomp {

/// Turns the tags of a stream of pulses into each pulse's facts. A pulse without tags follows
/// evenly on the one before. Items are counted as tags count them. For one thread at a time.
class PulseTagReader {
public:
    /// These hold until tags say otherwise. `pri` is in seconds.
    PulseTagReader(double sample_rate, double pri);

    /// Makes `item` pulse 0, at time 0. The range axis and the tuning stay, since a radio will not
    /// tell them twice.
    void restart(std::uint64_t item);
    /// Takes the stream's next tag. Throws, and ignores the tag, if it is malformed.
    void read(const gr::tag_t& tag);
    /// The facts of any pulse whose tags have been read and not forgotten.
    ::pulsecomp::PulseFacts facts(std::uint64_t item) const;
    /// Forgets what only the pulses before `item` needed.
    void forget_before(std::uint64_t item);

    /// Whether a tag speaks of one pulse alone, so that it means nothing on a map.
    static bool is_of_one_pulse(const pmt::pmt_t& key);

private:
    /// What is known from one tagged pulse until the next.
    struct Mark {
        std::uint64_t item = 0;
        /// Their `time` is that of the latest pulse which had one, whose index is `timed_index`.
        ::pulsecomp::PulseFacts facts;
        std::uint64_t timed_index = 0;
        bool has_own_time = false;

        /// The same for an item that comes no earlier and has no tags of its own.
        Mark moved_to(std::uint64_t later) const;
    };

    double pri_;
    std::deque<Mark> marks_; ///< In order, and never empty.
};

} // namespace gr::pulsecomp
