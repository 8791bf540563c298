#pragma once

#include <gnuradio/pulsecomp/computing_block.h>

namespace gr::pulsecomp {

/// Compresses a continuous stream: an echo that starts at sample k peaks at output k.
/// Each channel has one input, and one output for each reference of a bank.
class matched_filter : virtual public computing_block {
public:
    using sptr = std::shared_ptr<matched_filter>;

    static sptr make(const ::pulsecomp::Reference& reference,
                     const ::pulsecomp::Options& options = {});
};

} // namespace gr::pulsecomp
