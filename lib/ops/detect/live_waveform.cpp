#include "ops/detect/live_waveform.h"

#include "ops/detect/range_response.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

namespace pulsecomp {
namespace {

/// The samples in all the examples, which bound the time that a design takes.
constexpr std::size_t most_example_samples = 1UZ << 19;
/// Pulses that repeat differ only by jitter and noise, and this many show by how much.
constexpr std::size_t repeated_examples = 32;
/// Two pulses with this correlation are the same. The gap between the two thresholds keeps a pulse
/// that jitters from seeming to change.
constexpr double alike = 0.8;
constexpr double still_alike = 0.6;
/// The share by which a duration or a bandwidth may leave the range that the examples have.
constexpr double tolerance = 0.12;
/// The rows that settle whether an interval has changed, if its first seems to have.
constexpr std::size_t voting_rows = 8;

/// The indices between which the middle 80% of the sum of `powers` lies.
std::pair<double, double> middle_of(std::vector<double> powers) {
    std::partial_sum(powers.begin(), powers.end(), powers.begin());
    const auto index_at = [&](double share) {
        return static_cast<double>(std::ranges::lower_bound(powers, share * powers.back()) -
                                   powers.begin());
    };
    return {index_at(0.1), index_at(0.9)};
}

} // namespace

std::vector<std::vector<Sample>> IntervalReferences::read(std::size_t from,
                                                          std::size_t count) const {
    const std::size_t row_bytes = length * size_of(format);
    const std::byte* stored = first + from * row_bytes;
    std::vector<std::byte> copy(stream ? count * row_bytes : 0);
    if (stream) {
        backend::cuda::download(copy.data(), stored, copy.size(), stream->device, stream->handle);
        stored = copy.data();
    }
    std::vector<std::vector<Sample>> result(count);
    for (std::vector<Sample>& row : result) {
        row.resize(length);
        convert(format, std::exchange(stored, stored + row_bytes), length, row.data());
        double energy = 0;
        for (const std::complex<double> sample : row) {
            energy += std::norm(sample);
        }
        if (!(energy > 0 && std::isfinite(energy))) {
            row.clear();
        }
        const double scale = 1 / std::sqrt(energy);
        for (Sample& sample : row) {
            sample = Sample(std::complex<double>(sample) * scale);
        }
    }
    return result;
}

LiveWaveform::LiveWaveform(const IntervalReferences& references, bool real_input)
    : real_input_(real_input), size_(std::bit_ceil(2 * references.length)),
      forward_(size_, backend::Direction::forward, false),
      inverse_(2 * size_, backend::Direction::inverse, false) {
    const std::size_t wanted =
        std::min(std::max(most_example_samples / references.length, 2UZ), references.rows);
    std::vector<std::vector<Sample>> rows;
    const auto usable = [&] {
        return std::ranges::count_if(rows, std::not_fn(std::ranges::empty));
    };
    for (std::size_t from = 0; from < references.rows && usable() == 0; from += wanted) {
        rows = references.read(from, std::min(wanted, references.rows - from));
    }
    scant_ = 2 * static_cast<std::size_t>(usable()) < wanted;

    std::vector<Spectrum> spectra(rows.size());
    for (const auto [row, spectrum] : std::views::zip(rows, spectra)) {
        if (!row.empty()) {
            spectrum = spectrum_of(row);
            const Extent extent = extent_of(row, spectrum);
            for (const auto part : {&Extent::duration, &Extent::lower, &Extent::upper}) {
                least_.*part = std::min(least_.*part, extent.*part);
                most_.*part = std::max(most_.*part, extent.*part);
            }
        }
    }

    // Each example keeps its place in the cycle, whichever rows are unusable.
    const std::size_t period = find_period(spectra);
    const std::size_t step = std::max(period, 1UZ);
    const std::size_t most =
        period > 0 ? std::max(2UZ, ceil_div(repeated_examples, step)) * step : rows.size();
    std::size_t taken = 0;
    for (std::size_t number = 0; number < rows.size() && taken < most; ++number) {
        if (!rows[number].empty() && number % step == taken % step) {
            examples_.taps.append_range(rows[number]);
            if (taken++ < period) {
                cycle_.push_back(std::move(spectra[number]));
            }
        }
    }
    if (taken < period) {
        cycle_.clear();
    }
    examples_.cycle = taken - taken % this->period();
    examples_.taps.resize(examples_.cycle * references.length);
}

LiveWaveform::Spectrum LiveWaveform::spectrum_of(std::span<const Sample> row) const {
    const backend::AlignedSamples padded(size_);
    std::fill(std::ranges::copy(row, padded.data()).out, padded.data() + size_, Sample());
    Spectrum spectrum(size_);
    forward_(padded.data(), spectrum.data());
    return spectrum;
}

LiveWaveform::Extent LiveWaveform::extent_of(std::span<const Sample> row,
                                             const Spectrum& spectrum) const {
    const auto power = [](Sample value) -> double { return std::norm(value); };
    const auto [begin, end] = middle_of({std::from_range, row | std::views::transform(power)});

    // From the lowest frequency up.
    const std::size_t zero = size_ / 2;
    std::vector<double> powers(size_ + 1);
    for (std::size_t k = 0; k < size_; ++k) {
        powers[k < zero      ? zero + k
               : real_input_ ? zero + size_ - k
                             : k - zero] += power(spectrum.data()[k]);
    }
    const auto [lower, upper] = middle_of(std::move(powers));
    const auto bins = static_cast<double>(size_);
    return {end - begin + 1, lower / bins - 0.5, (upper + 1) / bins - 0.5};
}

/// The peak of two pulses' cross-correlation, taken at each half sample.
double LiveWaveform::likeness(const Spectrum& a, const Spectrum& b) const {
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

/// The least number of rows after which each usable row comes again, or 0.
std::size_t LiveWaveform::find_period(std::span<const Spectrum> spectra) const {
    for (std::size_t period = 1; period <= std::min(most_harmonics, spectra.size() / 2); ++period) {
        auto pairs = std::views::zip(spectra, spectra.subspan(period)) |
                     std::views::filter([](const auto& pair) {
                         return get<0>(pair).data() != nullptr && get<1>(pair).data() != nullptr;
                     });
        const auto same = [&](const auto& pair) {
            return likeness(get<0>(pair), get<1>(pair)) > alike;
        };
        if (!pairs.empty() && std::ranges::all_of(pairs, same)) {
            return period;
        }
    }
    return 0;
}

double LiveWaveform::band_gap() const {
    return std::max(std::min(least_.lower, 0.5 - most_.upper), 1 / static_cast<double>(size_));
}

/// Whether one row is of this waveform, or nothing if it is unusable.
std::optional<bool> LiveWaveform::fits(const IntervalReferences& references,
                                       std::size_t number) const {
    const std::vector<Sample> row = std::move(references.read(number, 1)[0]);
    if (row.empty()) {
        return std::nullopt;
    }
    const Spectrum spectrum = spectrum_of(row);
    const Extent extent = extent_of(row, spectrum);
    const auto within = [&](double Extent::* part, double margin) {
        return extent.*part >= least_.*part - margin && extent.*part <= most_.*part + margin;
    };
    const double band_margin =
        tolerance * (most_.upper - least_.lower) + 1 / static_cast<double>(size_);
    if (!within(&Extent::duration, tolerance * most_.duration + 1) ||
        !within(&Extent::lower, band_margin) || !within(&Extent::upper, band_margin)) {
        return false;
    }
    if (repeats()) {
        return std::ranges::any_of(
            cycle_, [&](const Spectrum& known) { return likeness(spectrum, known) > still_alike; });
    }
    // It may have begun to repeat. Most short periods divide these distances.
    for (const std::size_t distance : {24, 12, 4, 2, 1}) {
        if (2 * distance <= examples_.cycle && number + distance < references.rows) {
            const std::vector<Sample> later = std::move(references.read(number + distance, 1)[0]);
            return later.empty() ||
                   likeness(spectrum, spectrum_of(later)) < std::midpoint(alike, 1.0);
        }
    }
    return true;
}

bool LiveWaveform::describes(const IntervalReferences& references) const {
    const std::size_t rows = std::min(voting_rows, references.rows);
    std::size_t usable = 0;
    std::size_t fitting = 0;
    for (std::size_t number = 0; number < rows; ++number) {
        if (const std::optional<bool> fit = fits(references, number)) {
            if (*fit && usable == 0 && !scant_) {
                return true;
            }
            ++usable;
            fitting += *fit ? 1 : 0;
        }
    }
    // Scant examples serve only until there are better ones.
    return 2 * fitting >= usable && !(scant_ && usable == rows);
}

} // namespace pulsecomp
