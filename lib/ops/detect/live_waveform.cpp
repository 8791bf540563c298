#include "ops/detect/live_waveform.h"

#include "ops/detect/range_response.h"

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
/// A pulse that has this correlation with an example, as they lie, is within that tolerance.
constexpr double plainly_alike = 0.95;
/// This many rows show most of the range over which a pulse's start jitters.
constexpr std::ptrdiff_t many_rows = 16;
/// A shorter row cannot show that it is noise.
constexpr std::size_t shortest_noise = 16;

/// The indices between which the middle 80% of the sum of `powers` lies.
std::pair<double, double> middle_of(std::vector<double> powers) {
    std::partial_sum(powers.begin(), powers.end(), powers.begin());
    const auto index_at = [&](double share) {
        return static_cast<double>(std::ranges::lower_bound(powers, share * powers.back()) -
                                   powers.begin());
    };
    return {index_at(0.1), index_at(0.9)};
}

/// The sample at which a row's pulse begins.
std::size_t onset_of(std::span<const Sample> row) {
    const auto power = [](Sample value) { return std::norm(value); };
    const float peak = std::ranges::max(row | std::views::transform(power));
    return std::ranges::find_if(row, [&](Sample value) { return 8 * power(value) >= peak; }) -
           row.begin();
}

} // namespace

LiveWaveform::LiveWaveform(const RowRun& references, bool real_input, std::size_t slack)
    : real_input_(real_input), matcher_(references.length), slack_(slack) {
    const std::size_t wanted =
        std::min(std::max(most_example_samples / references.length, 2UZ), references.rows);
    std::vector<std::vector<Sample>> rows;
    const auto usable = [&] {
        return std::ranges::count_if(rows, std::not_fn(std::ranges::empty));
    };
    for (std::size_t from = 0; from < references.rows && usable() == 0; from += wanted) {
        rows = references.part(from, std::min(wanted, references.rows - from)).unit_rows();
    }
    scant_ = 2 * static_cast<std::size_t>(usable()) < wanted;

    std::vector<Spectrum> spectra(rows.size());
    for (const auto [row, spectrum] : std::views::zip(rows, spectra)) {
        if (!row.empty()) {
            spectrum = matcher_.spectrum_of(row);
            include(row, spectrum);
        }
    }
    // A few rows show only part of the jitter.
    slack_ = std::max({slack_, 1UZ, (latest_ - earliest_) * (usable() < many_rows ? 2 : 1)});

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

    // Noise does not repeat, unless a DC offset has most of its energy.
    const auto is_noise = [&](const std::vector<Sample>& row) {
        const double in_offset = std::norm(std::reduce(row.begin(), row.end()));
        return row.size() >= shortest_noise && looks_like_noise(row) &&
               (!repeats() || 2 * in_offset > static_cast<double>(row.size()));
    };
    may_be_noise_ = 2 * std::ranges::count_if(rows, is_noise) > usable();
}

/// Widens the ranges that the examples span, to take in one more.
void LiveWaveform::include(std::span<const Sample> row, const Spectrum& spectrum) {
    const Extent extent = extent_of(row, spectrum);
    for (const auto part : {&Extent::duration, &Extent::lower, &Extent::upper}) {
        least_.*part = std::min(least_.*part, extent.*part);
        most_.*part = std::max(most_.*part, extent.*part);
    }
    const Moments moments = moments_of(row);
    std::ranges::transform(least_moments_, moments, least_moments_.begin(), std::ranges::min);
    std::ranges::transform(most_moments_, moments, most_moments_.begin(), std::ranges::max);
    const std::size_t onset = onset_of(row);
    earliest_ = std::min(earliest_, onset);
    latest_ = std::max(latest_, onset);
}

/// Numbers that change with a pulse's duration, its bandwidth and its centre frequency.
LiveWaveform::Moments LiveWaveform::moments_of(std::span<const Sample> row) {
    float squared_powers = 0;
    Sample neighbours;
    for (Sample last; const Sample value : row) {
        squared_powers += std::norm(value) * std::norm(value);
        neighbours += value * std::conj(std::exchange(last, value));
    }
    return {std::log(squared_powers), std::abs(neighbours), neighbours.real(), neighbours.imag()};
}

LiveWaveform::Extent LiveWaveform::extent_of(std::span<const Sample> row,
                                             const Spectrum& spectrum) const {
    const auto power = [](Sample value) -> double { return std::norm(value); };
    const auto [begin, end] = middle_of({std::from_range, row | std::views::transform(power)});

    // From the lowest frequency up.
    const std::size_t size = matcher_.size();
    const std::size_t zero = size / 2;
    std::vector<double> powers(size + 1);
    for (std::size_t k = 0; k < size; ++k) {
        powers[k < zero      ? zero + k
               : real_input_ ? zero + size - k
                             : k - zero] += power(spectrum.data()[k]);
    }
    const auto [lower, upper] = middle_of(std::move(powers));
    const auto bins = static_cast<double>(size);
    return {end - begin + 1, lower / bins - 0.5, (upper + 1) / bins - 0.5};
}

/// The least number of rows after which each usable row comes again, or 0.
std::size_t LiveWaveform::find_period(std::span<const Spectrum> spectra) const {
    for (std::size_t period = 1; period <= std::min(most_harmonics, spectra.size() / 2); ++period) {
        auto pairs = std::views::zip(spectra, spectra.subspan(period)) |
                     std::views::filter([](const auto& pair) {
                         return get<0>(pair).data() != nullptr && get<1>(pair).data() != nullptr;
                     });
        const auto same = [&](const auto& pair) {
            return matcher_.likeness(get<0>(pair), get<1>(pair)) > alike;
        };
        if (!pairs.empty() && std::ranges::all_of(pairs, same)) {
            return period;
        }
    }
    return 0;
}

double LiveWaveform::band_gap() const {
    return std::max(std::min(least_.lower, 0.5 - most_.upper),
                    1 / static_cast<double>(matcher_.size()));
}

/// Whether one row is of this waveform, or nothing if it is unusable.
std::optional<bool> LiveWaveform::fits(const RowRun& references, std::size_t number) const {
    const std::vector<Sample> row = std::move(references.part(number, 1).unit_rows()[0]);
    if (row.empty()) {
        return std::nullopt;
    }
    const Spectrum spectrum = matcher_.spectrum_of(row);
    const Extent extent = extent_of(row, spectrum);
    const auto within = [&](double Extent::* part, double margin) {
        return extent.*part >= least_.*part - margin && extent.*part <= most_.*part + margin;
    };
    const double band_margin =
        tolerance * (most_.upper - least_.lower) + 1 / static_cast<double>(matcher_.size());
    if (!within(&Extent::duration, tolerance * most_.duration + 1) ||
        !within(&Extent::lower, band_margin) || !within(&Extent::upper, band_margin)) {
        return false;
    }
    if (repeats()) {
        return std::ranges::any_of(cycle_, [&](const Spectrum& known) {
            return matcher_.likeness(spectrum, known) > still_alike;
        });
    }
    // It may have begun to repeat. Most short periods divide these distances.
    for (const std::size_t distance : {24, 12, 4, 2, 1}) {
        if (2 * distance <= examples_.cycle && number + distance < references.rows) {
            const std::vector<Sample> later =
                std::move(references.part(number + distance, 1).unit_rows()[0]);
            return later.empty() || matcher_.likeness(spectrum, matcher_.spectrum_of(later)) <
                                        std::midpoint(alike, 1.0);
        }
    }
    return true;
}

bool LiveWaveform::describes(const RowRun& references) const {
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

bool LiveWaveform::plainly_describes(std::span<const Sample> row) const {
    if (scant_) {
        return false;
    }
    if (repeats()) {
        const auto is_like = [&](const auto& example) {
            return std::abs(std::transform_reduce(
                       row.begin(), row.end(), example.begin(), Sample(), std::plus(),
                       [](Sample a, Sample b) { return a * std::conj(b); })) > plainly_alike;
        };
        return std::ranges::any_of(
            examples_.taps | std::views::chunk(row.size()) | std::views::take(period()), is_like);
    }
    constexpr double rounding = 1e-4;
    const Moments moments = moments_of(row);
    return std::ranges::all_of(std::views::iota(0UZ, moments.size()), [&](std::size_t n) {
        return moments[n] > least_moments_[n] - rounding &&
               moments[n] < most_moments_[n] + rounding;
    });
}

std::size_t LiveWaveform::fewest_samples() const {
    // A pulse at the very start of its row can only come later, which lowers the noise. Otherwise
    // the earliest that is on time has at most half as many samples again in the window.
    const auto duration = static_cast<std::size_t>(most_.duration);
    return latest_ == 0 ? 0 : latest_ + 2 + slack_ + std::min(slack_, duration);
}

/// The samples by which a row's pulse begins before or after all of the examples'.
std::size_t LiveWaveform::mistiming(std::span<const Sample> row) const {
    const std::size_t onset = onset_of(row);
    return onset < earliest_ ? earliest_ - onset : onset - std::min(onset, latest_);
}

bool LiveWaveform::is_on_time(std::span<const Sample> row) const {
    return mistiming(row) <= slack_;
}

std::size_t LiveWaveform::slack_after(std::span<const Sample> row, bool jitters) const {
    return std::max(
        {slack_, static_cast<std::size_t>(most_.duration / 8), jitters ? 2 * mistiming(row) : 0});
}

} // namespace pulsecomp
