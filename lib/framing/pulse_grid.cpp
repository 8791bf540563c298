#include "framing/pulse_grid.h"

#include <fmt/core.h>

#include <cmath>
#include <stdexcept>
#include <utility>

namespace pulsecomp {
namespace {

__extension__ using Int128 = __int128;

/// Divides by a positive number, rounding down.
Int128 floor_divide(Int128 a, Int128 b) {
    return (a >= 0 ? a : a - b + 1) / b;
}

} // namespace

void check_between(std::string_view name, double value, double low, double high) {
    if (std::isnan(value) || value < low || value > high) {
        throw std::invalid_argument(
            fmt::format("{} is {}, but must be from {:g} to {:g}", name, value, low, high));
    }
}

PulseGrid::Fraction PulseGrid::Fraction::near(long double value) {
    // The convergents of the continued fraction, until one is within a few roundings of a double.
    constexpr long double tolerance = 1e-15L;
    Fraction before{0, 1};
    Fraction now{1, 0};
    for (long double rest = value;; rest = 1 / (rest - std::floor(rest))) {
        const auto term = static_cast<std::int64_t>(rest);
        before = std::exchange(now, {term * now.numerator + before.numerator,
                                     term * now.denominator + before.denominator});
        const long double scaled = value * static_cast<long double>(now.denominator);
        if (std::abs(scaled - static_cast<long double>(now.numerator)) <= tolerance * scaled) {
            return now;
        }
    }
}

PulseGrid::PulseGrid(double sample_rate, double pri, double epoch) {
    check_between("sample_rate", sample_rate, 1e-3, 1e12);
    check_between("pri, in seconds,", pri, (1 - 1e-15) / sample_rate, 1e12 / sample_rate);
    rate_ = Fraction::near(sample_rate);
    interval_ = Fraction::near(static_cast<long double>(pri) * sample_rate);
    // With a rate such as 2,399,999.99254942, no simple fraction is the interval. It must then be
    // the exact product, or by today's date the grid would be samples away from the clock.
    constexpr std::int64_t simple = 1000;
    const Fraction seconds = Fraction::near(pri);
    if (Fraction product;
        interval_.denominator > simple &&
        !__builtin_mul_overflow(rate_.numerator, seconds.numerator, &product.numerator) &&
        !__builtin_mul_overflow(rate_.denominator, seconds.denominator, &product.denominator)) {
        interval_ = product;
    }
    epoch_ = nearest_sample("epoch", epoch);
}

std::int64_t PulseGrid::start(std::uint64_t pulse) const {
    const Int128 p = interval_.numerator;
    const Int128 q = interval_.denominator;
    return epoch_ + static_cast<std::int64_t>((2 * p * pulse + q) / (2 * q));
}

std::uint64_t PulseGrid::first_from(std::int64_t sample) const {
    if (sample <= epoch_) {
        return 0;
    }
    const Int128 p = interval_.numerator;
    const Int128 q = interval_.denominator;
    const Int128 least = (2 * (Int128{sample} - epoch_) - 1) * q;
    return static_cast<std::uint64_t>((least + 2 * p - 1) / (2 * p));
}

PulseGrid::Position PulseGrid::locate(RadioTime time) const {
    constexpr double most_samples = 4e18; // The difference of two still fits in 64 bits.
    const double reach = std::abs(static_cast<double>(time.seconds)) + std::abs(time.fraction);
    if (std::isnan(reach) || reach * sample_rate() > most_samples) {
        throw std::invalid_argument(
            fmt::format("a time of {} s is out of range at {} samples a second", time.in_seconds(),
                        sample_rate()));
    }
    const Int128 scaled = Int128{time.seconds} * rate_.numerator;
    const Int128 whole = floor_divide(scaled, rate_.denominator);
    const double rest = static_cast<double>(scaled - whole * rate_.denominator) /
                            static_cast<double>(rate_.denominator) +
                        time.fraction * sample_rate();
    return {static_cast<std::int64_t>(whole) + std::llround(rest), rest - std::round(rest)};
}

std::int64_t PulseGrid::nearest_sample(std::string_view name, double seconds) const {
    check_between(name, seconds, -1e12, 1e12);
    return locate(RadioTime().after(seconds)).sample;
}

RadioTime PulseGrid::time_of(std::int64_t sample) const {
    const Int128 scaled = Int128{sample} * rate_.denominator;
    const Int128 seconds = floor_divide(scaled, rate_.numerator);
    const auto rest = static_cast<std::int64_t>(scaled - seconds * rate_.numerator);
    return {static_cast<std::int64_t>(seconds),
            static_cast<double>(rest) / static_cast<double>(rate_.numerator)};
}

void PulseGrid::check_fits(std::string_view name, std::uint64_t samples) const {
    if (std::cmp_greater(samples, shortest_interval())) {
        throw std::invalid_argument(
            fmt::format("{} is {} samples, but at {} samples a second only {} fit in pri", name,
                        samples, sample_rate(), shortest_interval()));
    }
}

} // namespace pulsecomp
