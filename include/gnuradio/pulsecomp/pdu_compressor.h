#pragma once

#include <pulsecomp/options.h>
#include <pulsecomp/reference.h>
#include <pulsecomp/stats.h>

#include <gnuradio/block.h>

#include <optional>

namespace gr::pulsecomp {

/// Compresses PDUs that hold pulses back to back, as gr-plasma's do. Its message ports are `in`,
/// `reference`, `out` and `status`, which is as a computing_block's. Any thread may call its
/// methods.
class pdu_compressor : virtual public gr::block {
public:
    using sptr = std::shared_ptr<pdu_compressor>;

    /// Without a `reference`, PDUs wait for one. `pulses` is their count in each PDU, until the
    /// metadata gives one. Throws std::invalid_argument, naming the argument, if one is wrong.
    static sptr make(const std::optional<::pulsecomp::Reference>& reference,
                     std::optional<std::size_t> pulses = std::nullopt,
                     ::pulsecomp::Options options = {});

    /// Takes effect at the next PDU. A Live reference is refused, here and in make().
    virtual void set_reference(const ::pulsecomp::Reference& reference) = 0;
    /// Names the rate at which `Options::calibration` was measured. A PDU whose `core:sample_rate`
    /// is another is then refused.
    virtual void set_calibration_rate(double sample_rate) = 0;
    virtual ::pulsecomp::Stats stats() const = 0;
    /// Messages that were reported and ignored.
    virtual std::uint64_t refused() const = 0;
};

} // namespace gr::pulsecomp
