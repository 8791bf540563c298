#pragma once

#include <pulsecomp/options.h>
#include <pulsecomp/reference.h>
#include <pulsecomp/stats.h>

#include <gnuradio/block.h>

#include <optional>

namespace gr::pulsecomp {

/// What matched_filter, pulse_compressor and pulse_doppler share. Any thread may call these.
///
/// The message port `reference` takes a new reference, and `status` tells of GPU faults and of
/// messages that were ignored. A block that had to end the flowgraph says why in `stats().error`.
class computing_block : virtual public gr::block {
public:
    /// Takes effect at one output item, which is tagged `new_reference`. It returns once all that
    /// the new reference needs is ready. Throws std::invalid_argument, and keeps the old reference,
    /// if the new one does not fit. A block cannot change to or from a Live reference.
    /// With `pulse_index`, the change waits for that pulse; a matched_filter has none, and throws.
    virtual void set_reference(const ::pulsecomp::Reference& reference,
                               std::optional<std::uint64_t> pulse_index = std::nullopt) = 0;
    /// Whether a running pulse_source or echo_simulator announces its changes to this block.
    virtual bool follows_transmitter() const = 0;

    /// Names the rate at which `Options::calibration` was measured. The block then stops with an
    /// error if an `rx_rate` or `range_axis` tag gives another.
    virtual void set_calibration_rate(double sample_rate) = 0;

    virtual ::pulsecomp::Stats stats() const = 0;
};

} // namespace gr::pulsecomp
