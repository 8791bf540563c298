#pragma once

#include <gnuradio/block.h>

#include <atomic>
#include <vector>

namespace gr::pulsecomp {

/// Holds the rate at which a block's calibration was measured against the rate that its input
/// states. Any thread may call set_rate(), and the block's own thread calls the rest.
class CalibrationCheck {
public:
    /// Throws std::invalid_argument unless the rate is above zero.
    void set_rate(double sample_rate);

    /// Throws std::invalid_argument if the calibration is from another rate.
    void check(double sample_rate) const;
    /// The same for the `rx_rate` and `range_axis` tags among the next `items` of the first input.
    void check_tags(gr::block& block, std::size_t items);

private:
    std::atomic<double> rate_ = 0; ///< 0 while it is unknown.
    std::vector<gr::tag_t> tags_;
};

} // namespace gr::pulsecomp
