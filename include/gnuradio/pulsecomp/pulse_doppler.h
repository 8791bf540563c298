#pragma once

#include <pulsecomp/doppler.h>

#include <gnuradio/pulsecomp/computing_block.h>

namespace gr::pulsecomp {

/// Compression, MTI, the Doppler transform and CFAR, in one trip to the device.
///
/// Each channel has an input of one vector item for each pulse, and a Live reference adds a last
/// input. The message port `detections` sends a dictionary for each map. The maps,
/// `[doppler][range]`, are optional outputs.
class pulse_doppler : virtual public computing_block {
public:
    using sptr = std::shared_ptr<pulse_doppler>;

    /// `pri` is in seconds. Throws std::invalid_argument, naming the argument, if one is wrong.
    static sptr make(const ::pulsecomp::Reference& reference, std::size_t samples_per_pulse,
                     std::size_t pulses, double sample_rate, double pri,
                     const ::pulsecomp::DopplerOptions& doppler = {},
                     const ::pulsecomp::Options& options = {});
};

} // namespace gr::pulsecomp
