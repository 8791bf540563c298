#include "ops/cfar/cell_noise.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <numbers>
#include <numeric>
#include <span>
#include <stdexcept>

namespace pulsecomp {
namespace {

using Complex = std::complex<double>;

/// Partial sums of a filter's autocorrelation, from checkpoints that each lag makes on first use.
class LagSums {
public:
    LagSums(std::span<const Complex> taps, std::int64_t length)
        : taps_(taps), length_(length), step_(length / 4096 + 1) {}

    /// The sum of `conj(taps[n]) * taps[n + lag]` for `begin <= n < end`, over the whole cycle.
    Complex between(std::int64_t lag, std::int64_t begin, std::int64_t end) {
        begin = std::max<std::int64_t>(begin, 0);
        end = std::min(end, length_ - lag);
        return begin < end ? before(lag, end) - before(lag, begin) : 0;
    }

private:
    Complex direct(std::int64_t lag, std::int64_t begin, std::int64_t end) const {
        Complex sum;
        for (std::int64_t filter = 0; filter < std::ssize(taps_); filter += length_) {
            for (std::int64_t n = filter + begin; n < filter + end; ++n) {
                sum += std::conj(taps_[n]) * taps_[n + lag];
            }
        }
        return sum;
    }

    Complex before(std::int64_t lag, std::int64_t end) {
        std::vector<Complex>& checkpoints = checkpoints_[lag];
        const std::int64_t all = length_ - lag;
        if (checkpoints.empty()) {
            checkpoints.emplace_back();
            for (std::int64_t n = 0; n < all; n += step_) {
                checkpoints.push_back(checkpoints.back() +
                                      direct(lag, n, std::min(n + step_, all)));
            }
        }
        return end == all ? checkpoints.back()
                          : checkpoints[end / step_] + direct(lag, end - end % step_, end);
    }

    std::span<const Complex> taps_;
    std::int64_t length_;
    std::int64_t step_;
    std::map<std::int64_t, std::vector<Complex>> checkpoints_;
};

/// The covariance of Doppler rows. Cancelled pulses are correlated over the canceller's length,
/// and each of those lags adds one term.
class RowCovariance {
public:
    RowCovariance(std::vector<double> canceller, std::vector<double> window, int rows)
        : canceller_(std::move(canceller)), window_(std::move(window)), rows_(rows) {}

    Complex operator()(int i, int j) {
        auto [entry, fresh] = terms_.try_emplace(i - j);
        if (fresh) {
            entry->second = terms(i - j);
        }
        Complex sum;
        int lag = 1 - static_cast<int>(canceller_.size());
        for (const Complex& term : entry->second) {
            sum += term * phasor(std::int64_t{j - rows_ / 2} * lag++);
        }
        return sum;
    }

private:
    Complex phasor(std::int64_t steps) const {
        return std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(steps % rows_) / rows_);
    }

    std::vector<Complex> terms(int distance) const {
        const int taps = static_cast<int>(canceller_.size());
        const int length = static_cast<int>(window_.size());
        std::vector<Complex> result;
        for (int lag = 1 - taps; lag < taps; ++lag) {
            const int gap = std::abs(lag);
            const double pulses = std::inner_product(canceller_.begin() + gap, canceller_.end(),
                                                     canceller_.begin(), 0.0);
            Complex sum;
            for (int n = std::max(0, -lag); n < std::min(length, length - lag); ++n) {
                sum += window_[n] * window_[n + lag] * phasor(-std::int64_t{distance} * n);
            }
            result.push_back(pulses * sum);
        }
        return result;
    }

    std::vector<double> canceller_;
    std::vector<double> window_;
    int rows_;
    std::map<int, std::vector<Complex>> terms_;
};

} // namespace

std::vector<float> cell_weights(const AxisNoise& noise, int cells) {
    std::vector<float> weights(cells, noise.power.empty() ? 1 : 0);
    if (!noise.power.empty()) {
        const double most = std::ranges::max(noise.power);
        const auto present = [&](double power) { return power > noise.least_share * most; };
        const auto first = std::ranges::find_if(noise.power, present);
        std::transform(first, std::find_if_not(first, noise.power.end(), present),
                       weights.begin() + (first - noise.power.begin()),
                       [&](double power) { return static_cast<float>(most / power); });
    }
    return weights;
}

AxisNoise thinned_noise(const AxisNoise& noise, int cells, const std::function<int(int)>& pick) {
    AxisNoise thinned;
    thinned.least_share = noise.least_share;
    thinned.covariance = [whole = noise.covariance, pick](int i, int j) {
        return whole(pick(i), pick(j));
    };
    for (int i = 0; i < cells; ++i) {
        thinned.power.push_back(noise.power[pick(i)]);
        thinned.steady_begin += pick(i) < noise.steady_begin ? 1 : 0;
        thinned.steady_end += pick(i) < noise.steady_end ? 1 : 0;
    }
    return thinned;
}

AxisNoise steady_noise(int cells, const std::vector<Complex>& correlation) {
    AxisNoise noise;
    noise.steady_end = cells;
    if (correlation.empty()) {
        return noise;
    }
    const double power = correlation[0].real();
    const auto possible = [&](Complex value) { return std::abs(value) <= power * (1 + 1e-6); };
    if (!(power > 0) || !std::isfinite(power) || !std::ranges::all_of(correlation, possible)) {
        throw std::invalid_argument(
            "correlation must be finite and start at lag 0, where it is real and greatest");
    }
    if (std::all_of(correlation.begin() + 1, correlation.end(),
                    [](Complex c) { return c == 0.0; })) {
        return noise;
    }
    noise.covariance = [correlation](int i, int j) {
        const std::size_t lag = std::abs(i - j);
        const Complex value = lag < correlation.size() ? correlation[lag] : 0;
        return i < j ? std::conj(value) : value;
    };
    return noise;
}

RangeNoise range_noise(const backend::Taps& taps, std::size_t samples, Gate gate) {
    // Tap n of bin k reads sample k + n + offset, and the pulse ends at k + n = end.
    const auto offset =
        static_cast<std::int64_t>(gate.start) - static_cast<std::int64_t>(taps.lead);
    const auto end = static_cast<std::int64_t>(samples) - offset;
    const auto length = static_cast<std::int64_t>(taps.shape.length);
    const auto bins = static_cast<std::int64_t>(gate.stop - gate.start);

    RangeNoise noise;
    // Where only the faint end of a tapered reference meets the pulse, a cell is all rounding.
    noise.least_share = 1e-7;
    noise.covariance = [sums = std::make_shared<LagSums>(taps.values, length), offset, end](int i,
                                                                                            int j) {
        const int later = std::max(i, j);
        const Complex value = sums->between(std::abs(i - j), -offset - later, end - later);
        return i < j ? std::conj(value) : value;
    };
    noise.steady_begin = static_cast<int>(std::clamp<std::int64_t>(-offset, 0, bins));
    noise.steady_end = static_cast<int>(std::clamp<std::int64_t>(end - length + 1, 0, bins));

    // Entry n sums the taps before number n, over all the filters.
    std::vector<double> energies(length + 1);
    std::vector<Complex> gains(length + 1);
    for (std::size_t n = 0; n < taps.values.size(); ++n) {
        energies[n % length + 1] += std::norm(taps.values[n]);
        gains[n % length + 1] += taps.values[n];
    }
    std::partial_sum(energies.begin(), energies.end(), energies.begin());
    std::partial_sum(gains.begin(), gains.end(), gains.begin());
    for (std::int64_t k = 0; k < bins; ++k) {
        const std::int64_t first = std::clamp<std::int64_t>(-offset - k, 0, length);
        const std::int64_t last = std::clamp<std::int64_t>(end - k, 0, length);
        noise.power.push_back(energies[last] - energies[first]);
        noise.offset_power.push_back(std::norm(gains[last] - gains[first]));
    }
    return noise;
}

AxisNoise doppler_noise(const std::vector<double>& canceller, const std::vector<double>& window,
                        int rows) {
    AxisNoise noise;
    const auto covariance = std::make_shared<RowCovariance>(canceller, window, rows);
    if (canceller.size() == 1) {
        noise.covariance = [covariance](int i, int j) { return (*covariance)(i, j); };
        noise.steady_end = rows;
        return noise;
    }

    for (int row = 0; row < rows; ++row) {
        noise.power.push_back((*covariance)(row, row).real());
    }
    const double mean = std::reduce(noise.power.begin(), noise.power.end()) / rows;
    // The transform's rounding fills the notch to this depth.
    const double rounding = 1e-12 * mean;
    noise.covariance = [covariance, rounding](int i, int j) {
        return (*covariance)(i, j) + (i == j ? rounding : 0);
    };
    // What is left deep in the notch is the clutter and the sidelobes that it is there to hide.
    constexpr double notch = 1e-3;
    for (int row = 0; row < rows; ++row) {
        noise.power[row] += rounding;
        noise.blind.push_back(row == rows / 2 || noise.power[row] < notch * mean);
    }
    return noise;
}

} // namespace pulsecomp
