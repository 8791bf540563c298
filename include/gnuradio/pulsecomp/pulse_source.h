#pragma once

#include <pulsecomp/filter.h>
#include <pulsecomp/framing.h>

#include <gnuradio/sync_block.h>

namespace gr::pulsecomp {

/// The transmit train, on the grid that pulse_framer uses, with the tags that UHD's sink needs.
/// Any thread may call the setters.
class pulse_source : virtual public gr::sync_block {
public:
    using sptr = std::shared_ptr<pulse_source>;

    /// `pri` is in seconds. Throws std::invalid_argument, naming the argument, if one is wrong.
    static sptr make(const ::pulsecomp::Filter& reference, double sample_rate, double pri,
                     ::pulsecomp::SourceOptions options = {});

    /// Sends `reference` from pulse `pulse_index` on, and returns that index. By default it is the
    /// next pulse that suits the blocks on the output port `reference`, where the change is
    /// announced. It returns once those are ready for it. Throws std::invalid_argument, and changes
    /// nothing, if the pulse has been made already or any of the blocks refuses the reference.
    virtual std::uint64_t
    set_reference(const ::pulsecomp::Filter& reference,
                  std::optional<std::uint64_t> pulse_index = std::nullopt) = 0;
    /// Goes on with the first pulse at or after this radio time.
    virtual void set_start_time(double seconds) = 0;
    /// How many pulses have begun.
    virtual std::uint64_t pulses() const = 0;
};

} // namespace gr::pulsecomp
