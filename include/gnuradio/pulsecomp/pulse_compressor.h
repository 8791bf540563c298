#pragma once

#include <gnuradio/pulsecomp/computing_block.h>

namespace gr::pulsecomp {

/// Compresses pulses, each of them one vector item. An output item is `[bank][bin]`, and sums
/// `presum` pulses. Each channel has one input and one output. A Live reference adds a last input,
/// with each pulse's own reference as one vector item.
class pulse_compressor : virtual public computing_block {
public:
    using sptr = std::shared_ptr<pulse_compressor>;

    static sptr make(const ::pulsecomp::Reference& reference, std::size_t samples_per_pulse,
                     const ::pulsecomp::Options& options = {});
};

} // namespace gr::pulsecomp
