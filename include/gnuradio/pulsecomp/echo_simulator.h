#pragma once

#include <pulsecomp/filter.h>
#include <pulsecomp/scene.h>

#include <gnuradio/sync_block.h>

namespace gr::pulsecomp {

/// Stands in for a whole radio: the stream that its receiver would deliver while it sends
/// `reference` every `pri` seconds, tagged as UHD tags it.
class echo_simulator : virtual public gr::sync_block {
public:
    using sptr = std::shared_ptr<echo_simulator>;

    /// Throws std::invalid_argument, naming the argument, if one is wrong.
    static sptr make(const ::pulsecomp::Filter& reference, double sample_rate, double pri,
                     ::pulsecomp::Scene scene = {});

    // Any thread may call these.

    /// As pulse_source's, with the same output port `reference`. Earlier pulses still return.
    virtual std::uint64_t
    set_reference(const ::pulsecomp::Filter& reference,
                  std::optional<std::uint64_t> pulse_index = std::nullopt) = 0;
    virtual ::pulsecomp::SimulatorStats stats() const = 0;
};

} // namespace gr::pulsecomp
