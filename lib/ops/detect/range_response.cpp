#include "ops/detect/range_response.h"

#include "device/bluestein.h"
#include "waveform/padding.h"

#include <pulsecomp/limits.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <span>

namespace pulsecomp {
namespace {

/// Lags on each side that a delay of part of a sample spreads a sharp edge over.
constexpr int sinc_reach = 32;
/// From this many bins in a resolution cell, whole lags show a peak's shape well enough.
constexpr double smooth_resolution = 8;
/// This many pulses show well enough how much they differ.
constexpr std::size_t spread_pulses = 32;

double resolution_of(const RangeResponse::Lags& lags) {
    constexpr double sinc_half_width = 0.443;
    const double half_power = std::norm(lags[0]) / 2;
    std::int64_t whole = 0;
    while (std::norm(lags[whole + 1]) > half_power) {
        ++whole;
    }
    auto width = static_cast<double>(whole);
    constexpr double step = 0.02;
    while (width < static_cast<double>(whole + 1) &&
           std::norm(lags.between(width + step)) > half_power) {
        width += step;
    }
    return std::max(1.0, width / sinc_half_width);
}

/// The ringing is at half the sample rate, where a delay's phase ramp has its jump.
double ringing_of(std::span<const Sample> sent, std::span<const std::complex<double>> taps) {
    std::complex<double> sum;
    double energy = 0;
    double rings = 0;
    for (auto sample = sent.rbegin(); sample != sent.rend(); ++sample) {
        sum = std::complex<double>(*sample) - sum;
        energy += std::norm(std::complex<double>(*sample));
        rings = std::max(rings, std::norm(sum / std::numbers::pi));
    }
    sum = 0;
    double noise = 0;
    double passes = 0;
    for (const auto& tap : taps) {
        sum = tap - sum;
        noise += std::norm(tap);
        passes = std::fmax(passes, std::norm(sum) / noise);
    }
    return rings * passes / energy;
}

/// The fewest leading taps from which on the energy of `rows` filters is steady: its mean over them
/// is known to about 15%. Each filter is compared with the one a `period` later.
std::size_t steady_taps(const backend::Taps& taps, std::size_t rows, std::size_t period) {
    constexpr double most_error = 0.15;
    std::vector<double> energies(rows);
    std::size_t steady = 0;
    for (std::size_t n = 0; n < taps.shape.length; ++n) {
        double sum = 0;
        double squares = 0;
        for (std::size_t row = 0; row < rows; ++row) {
            sum += energies[row] += std::norm(taps.values[row * taps.shape.length + n]);
            squares += row < period ? 0 : std::pow(energies[row] - energies[row - period], 2);
        }
        const double variance = squares / static_cast<double>(2 * (rows - period));
        if (variance * static_cast<double>(rows) > std::pow(most_error * sum, 2)) {
            steady = n + 2;
        }
    }
    // If even whole filters differ that much, the end of the window is no worse than the rest.
    return steady > taps.shape.length ? 0 : steady;
}

} // namespace

std::complex<double> RangeResponse::Lags::operator[](std::int64_t lag) const {
    return lag >= first_ && lag < first_ + std::ssize(values_) ? values_[lag - first_] : 0;
}

std::complex<double> RangeResponse::Lags::between(double lag) const {
    using std::numbers::pi;
    std::complex<double> sum;
    const std::int64_t nearest = std::llround(lag);
    for (std::int64_t whole = nearest - sinc_reach; whole <= nearest + sinc_reach; ++whole) {
        const double x = pi * (lag - static_cast<double>(whole));
        const double taper = std::cos(std::min(std::abs(x) / (2 * sinc_reach - 4), pi / 2));
        sum += (*this)[whole] * (x == 0 ? 1 : std::sin(x) / x * taper * taper);
    }
    return sum;
}

RangeResponse::RangeResponse(const Filter& filter, const backend::Taps& taps, std::size_t period,
                             std::size_t pulses, std::size_t samples)
    : filter_(filter), pulses_(pulses),
      harmonics_(period <= std::min(most_harmonics, pulses) ? period : 1),
      sent_length_(static_cast<std::int64_t>(filter.waveform.empty()
                                                 ? filter.length() - filter.lead
                                                 : filter.waveform.size() / filter.cycle)),
      echo_length_(std::min(end_of_transmission(), static_cast<std::int64_t>(samples))),
      extent_(std::max(static_cast<std::int64_t>(filter.length() - filter.lead),
                       echo_length_ + static_cast<std::int64_t>(filter.lead))),
      size_(std::bit_ceil(filter.length() + echo_length_ + 2 * sinc_reach)),
      forward_(size_, backend::Direction::forward, false),
      inverse_(size_, backend::Direction::inverse, false) {
    const std::size_t references = std::min(filter.cycle, pulses);
    check_host_memory("the reference's response", (references + 5) * size_ * sizeof(Sample));
    // Whatever the reference's scale, the sums must stay within single precision.
    double largest = 0;
    for (const auto& tap : taps.values) {
        largest = std::max(largest, std::norm(tap));
    }
    const backend::AlignedSamples padded(size_);
    for (std::size_t number = 0; number < references; ++number) {
        const auto* first = &taps.values[number * filter.length()];
        std::fill(std::transform(first, first + filter.length(), padded.data(),
                                 [scale = 1 / (std::sqrt(largest) * static_cast<double>(size_))](
                                     auto tap) { return Sample(tap * scale); }),
                  padded.data() + size_, Sample());
        forward_(padded.data(), spectra_.emplace_back(size_).data());
    }
    centred_ = (*this)({});
    spreads_ = references >= 2 * harmonics_;
    // Pulses that differ only in scale and phase leave nothing but rounding.
    spreads_ = spreads_ && std::ranges::any_of(spread({}).values_, [&](Sample amplitude) {
                   return std::abs(amplitude) > 3e-7 * std::abs(centred_[0]);
               });
    if (spreads_) {
        fewest_samples_ =
            std::max(steady_taps(taps, references, harmonics_), filter.lead) - filter.lead;
    }
    // Designed filters and cycles are for codes, whose chips keep their length at any delay.
    if (filter.waveform.empty() && period == 1) {
        first_sample_ = (*this)({.received = 1});
        last_sample_ = (*this)({.skipped = echo_length_ - 1});
    }
    resolution_ = resolution_of(centred_);
    ringing_ = ringing_of({sent(0), static_cast<std::size_t>(sent_length_)},
                          std::span(taps.values).first(filter.length()));
}

const Sample* RangeResponse::sent(std::size_t number) const {
    return filter_.waveform.empty() ? &filter_.taps[number * filter_.length() + filter_.lead]
                                    : &filter_.waveform[number * sent_length_];
}

/// The silence after a pulse makes no echo. A loopback's row may be mostly that.
std::int64_t RangeResponse::end_of_transmission() const {
    std::size_t end = 0;
    for (std::size_t number = 0; number < std::min(filter_.cycle, pulses_); ++number) {
        const TapRange pulse = pulse_within({sent(number), static_cast<std::size_t>(sent_length_)});
        end = std::max(end, pulse.first + pulse.count);
    }
    return static_cast<std::int64_t>(end);
}

RangeResponse::Lags RangeResponse::operator()(const Echo& echo) const {
    return sum_over(echo, 0, spectra_.size());
}

RangeResponse::Lags RangeResponse::spread(const Echo& echo) const {
    if (!spreads_) {
        return {};
    }
    const std::size_t cycles =
        std::min(spectra_.size() / harmonics_, std::max(2UZ, spread_pulses / harmonics_));
    // The squares of each pulse's distance from the mean of those in its place in the cycle.
    std::vector<double> squares(size_);
    Lags lags;
    for (std::size_t place = 0; place < harmonics_; ++place) {
        std::vector<std::complex<double>> sums(size_);
        for (std::size_t number = place; number < cycles * harmonics_; number += harmonics_) {
            lags = sum_over(echo, number, number + 1);
            for (std::size_t k = 0; k < size_; ++k) {
                const std::complex<double> value = lags.values_[k];
                sums[k] += value;
                squares[k] += std::norm(value);
            }
        }
        for (std::size_t k = 0; k < size_; ++k) {
            squares[k] -= std::norm(sums[k]) / static_cast<double>(cycles);
        }
    }
    // A variance from few pulses is uncertain, so it is raised by its standard error.
    const auto freedom = static_cast<double>((cycles - 1) * harmonics_);
    const double scale = (1 + std::sqrt(2 / freedom)) / freedom * std::pow(spectra_.size(), 2) /
                         static_cast<double>(pulses_);
    std::ranges::transform(squares, lags.values_.begin(), [&](double square) {
        return static_cast<float>(std::sqrt(std::max(square, 0.0) * scale));
    });
    return lags;
}

/// The output, summed over the references `first <= number < end`.
RangeResponse::Lags RangeResponse::sum_over(const Echo& echo, std::size_t first,
                                            std::size_t end) const {
    const backend::AlignedSamples signal(size_);
    const backend::AlignedSamples spectrum(size_);
    const backend::AlignedSamples total(size_);
    std::fill_n(total.data(), size_, Sample());
    const std::int64_t count = std::min(echo.received, echo_length_);
    const std::complex<double> advance = std::polar(1.0, echo.shift);
    for (std::size_t number = first; number < end; ++number) {
        const Sample* pulse = sent(number);
        std::complex<double> phase = backend::share_of_turn(number * echo.harmonic, harmonics_);
        for (std::int64_t n = 0; n < count; ++n, phase *= advance) {
            signal.data()[n] = (echo.mirrored ? std::conj(pulse[n]) : pulse[n]) * Sample(phase);
        }
        std::fill_n(signal.data(), echo.skipped, Sample());
        std::fill(signal.data() + count, signal.data() + size_, Sample());
        forward_(signal.data(), spectrum.data());
        for (std::size_t k = 0; k < size_; ++k) {
            total.data()[k] += spectrum.data()[k] * std::conj(spectra_[number].data()[k]);
        }
    }
    if (echo.delay != 0) {
        const double slope = -2 * std::numbers::pi * echo.delay / static_cast<double>(size_);
        const std::complex<double> step = std::polar(1.0, slope);
        std::complex<double> phase = std::polar(1.0, -slope * static_cast<double>(size_) / 2);
        for (std::size_t k = 0; k < size_; ++k, phase *= step) {
            total.data()[(k + size_ / 2) % size_] *= Sample(phase);
        }
    }
    inverse_(total.data(), signal.data());

    // The earliest output is the one whose last tap meets the echo's first sample.
    const std::size_t early = filter_.length() + sinc_reach;
    Lags lags;
    lags.first_ = static_cast<std::int64_t>(filter_.lead) - static_cast<std::int64_t>(early);
    lags.values_.resize(size_);
    std::rotate_copy(signal.data(), signal.data() + size_ - early, signal.data() + size_,
                     lags.values_.begin());
    return lags;
}

double RangeResponse::end_sample(std::int64_t lag) const {
    return std::sqrt(std::max(std::norm(first_sample_[lag]), std::norm(last_sample_[lag])) /
                     std::norm(centred_[0]));
}

double RangeResponse::clutter_correlation(std::int64_t lag) const {
    std::complex<double> sum;
    double energy = 0;
    for (std::int64_t at = -extent_; at <= extent_; ++at) {
        sum += centred_[at + lag] * std::conj(centred_[at]);
        energy += std::norm(centred_[at]);
    }
    return std::abs(sum) / energy;
}

PeakFit RangeResponse::peak_fit() const {
    return resolution_ < smooth_resolution
               ? PeakFit([&](double lag) { return centred_.between(lag); })
               : PeakFit();
}

double RangeResponse::coupling() const {
    const double shift = 0.05 / static_cast<double>(echo_length_);
    const Lags moved = (*this)({.shift = shift});
    const std::int64_t apart =
        resolution_ < smooth_resolution ? 1 : std::llround(resolution_ / smooth_resolution);
    return peak_fit().offset({moved[-apart] / moved[0], moved[apart] / moved[0]}) *
           static_cast<double>(apart) / shift;
}

} // namespace pulsecomp
