#pragma once

#include <pulsecomp/radio_time.h>

#include <cstdint>
#include <string_view>

namespace pulsecomp {

/// Where each pulse begins, in whole samples since radio time zero. The source, the simulator and
/// the framer all ask this one class, so they agree to the sample. The interval and the rate are
/// exact fractions, so nothing drifts. Any thread may call it.
class PulseGrid {
public:
    /// The sample nearest to a time, and how many samples later than it the time is.
    struct Position {
        std::int64_t sample = 0;
        double residual = 0;
    };

    /// Throws std::invalid_argument, naming the argument, if one is out of range.
    PulseGrid(double sample_rate, double pri, double epoch = 0);

    /// The sample nearest to `epoch + pulse * pri`.
    std::int64_t start(std::uint64_t pulse) const;
    /// The first pulse that starts at or after `sample`.
    std::uint64_t first_from(std::int64_t sample) const;

    /// Throws std::invalid_argument if the sample count would overflow.
    Position locate(RadioTime time) const;
    /// The sample nearest to an option in seconds. Throws std::invalid_argument, naming the
    /// option, if it is no usable time.
    std::int64_t nearest_sample(std::string_view name, double seconds) const;
    RadioTime time_of(std::int64_t sample) const;

    double sample_rate() const { return rate_.value(); }
    /// Samples from one pulse to the next: on average, and at the least.
    double interval() const { return interval_.value(); }
    std::int64_t shortest_interval() const { return interval_.numerator / interval_.denominator; }

    /// Throws std::invalid_argument if `samples`, called `name`, do not fit between two pulses.
    void check_fits(std::string_view name, std::uint64_t samples) const;

private:
    struct Fraction {
        /// The simplest fraction that `value` could be a rounding of.
        static Fraction near(long double value);
        double value() const {
            return static_cast<double>(numerator) / static_cast<double>(denominator);
        }

        std::int64_t numerator = 1;
        std::int64_t denominator = 1;
    };

    Fraction rate_;
    Fraction interval_;
    std::int64_t epoch_ = 0;
};

/// Throws std::invalid_argument, naming the option, unless `low <= value <= high`.
void check_between(std::string_view name, double value, double low, double high);

} // namespace pulsecomp
