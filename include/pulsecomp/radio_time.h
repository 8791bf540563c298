#pragma once

#include <cstdint>

namespace pulsecomp {

/// A time on a radio's clock, as the `rx_time` tag holds it. It has two parts because one double
/// would resolve only 0.2 microseconds of today's date. Any thread may use it.
struct RadioTime {
    std::int64_t seconds = 0;
    double fraction = 0;

    /// The time that is `delay` seconds later, or earlier if `delay` is negative. The result is
    /// normalised: its fraction is at least 0 and less than 1.
    RadioTime after(double delay) const;
    /// The same for a delay in samples, which stays exact to the sample over any span.
    RadioTime after_samples(long double samples, double sample_rate) const;
    /// The samples from `earlier` to this time. A count at 200 MS/s since 1970 needs 59 bits.
    long double samples_since(RadioTime earlier, double sample_rate) const;

    /// The time as one number, which loses the precision that the two parts keep.
    double in_seconds() const { return static_cast<double>(seconds) + fraction; }
};

} // namespace pulsecomp
