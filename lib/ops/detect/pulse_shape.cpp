#include "ops/detect/pulse_shape.h"

#include "ops/detect/row_run.h"

#include <bit>
#include <cmath>

namespace pulsecomp {

bool looks_like_noise(std::span<const Sample> row) {
    const auto length = static_cast<double>(row.size());
    // Noise hardly ever leaves a stretch this long with a fifth of its share of the energy.
    const std::size_t stretch = std::max(row.size() / 8, 12UZ);
    if (row.size() >= 2 * stretch) {
        const double silent = energy_of(row) / length * static_cast<double>(stretch) / 5;
        for (std::size_t at = 0; at < row.size(); at += stretch) {
            if (energy_of(row.subspan(std::min(at, row.size() - stretch), stretch)) < silent) {
                return false;
            }
        }
    }

    const auto offset =
        std::ranges::fold_left(row, std::complex<double>(),
                               [](auto sum, Sample x) { return sum + std::complex<double>(x); }) /
        length;
    double powers = 0;
    double squared_powers = 0;
    std::complex<double> squares;
    for (const std::complex<double> sample : row) {
        const double power = std::norm(sample - offset);
        powers += power;
        squared_powers += power * power;
        squares += (sample - offset) * (sample - offset);
    }
    // This is 1 for a constant envelope, a half for complex noise and a third for real noise.
    const double steadiness = powers * powers / (length * squared_powers);
    const double of_noise = 1 / (2 + std::norm(squares / powers));
    return steadiness < of_noise * (1 + std::max(0.3, 2.4 / std::sqrt(length)));
}

PulseMatcher::PulseMatcher(std::size_t length)
    : size_(std::bit_ceil(2 * length)), forward_(size_, backend::Direction::forward, false),
      inverse_(2 * size_, backend::Direction::inverse, false) {}

PulseMatcher::Spectrum PulseMatcher::spectrum_of(std::span<const Sample> row) const {
    const backend::AlignedSamples padded(size_);
    std::fill(std::ranges::copy(row, padded.data()).out, padded.data() + size_, Sample());
    Spectrum spectrum(size_);
    forward_(padded.data(), spectrum.data());
    return spectrum;
}

double PulseMatcher::likeness(const Spectrum& a, const Spectrum& b) const {
    const backend::AlignedSamples product(2 * size_);
    const backend::AlignedSamples lags(2 * size_);
    std::fill_n(product.data(), 2 * size_, Sample());
    for (std::size_t k = 0; k < size_; ++k) {
        product.data()[k < size_ / 2 ? k : size_ + k] = a.data()[k] * std::conj(b.data()[k]);
    }
    inverse_(product.data(), lags.data());
    float peak = 0;
    for (const Sample lag : std::span(lags.data(), 2 * size_)) {
        peak = std::max(peak, std::norm(lag));
    }
    return std::sqrt(peak) / static_cast<double>(size_);
}

} // namespace pulsecomp
