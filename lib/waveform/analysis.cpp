#include <pulsecomp/analysis.h>

#include "core/positive.h"
#include "waveform/exact.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace pulsecomp {
namespace {

/// Figures are read from the response's envelope, and not from a carrier's ripple.
Filter for_envelope(const Filter& filter) {
    return is_real_bandpass(filter) ? analytic(filter) : filter;
}

/// The magnitude of the mean of `count` unit phasors, each `step` turns on from the one before.
double mean_phasor_magnitude(double count, double step) {
    const double angle = std::numbers::pi * std::remainder(step, 1.0);
    return angle == 0 ? 1 : std::abs(std::sin(count * angle) / (count * std::sin(angle)));
}

/// The output for one echo of each pulse in the period, summed. Compression takes each pulse's
/// phase off again, so the cycles within a period differ only by what Doppler adds between them.
class EchoOutput {
public:
    /// `doppler` is in turns a sample. `pri` is in samples, with 0 for back to back.
    explicit EchoOutput(const Filter& filter, double doppler = 0, double pri = 0)
        : lead_(filter.lead) {
        filter.validate();
        if (filter.bank != 1) {
            throw std::invalid_argument(fmt::format(
                "this is a bank of {} references; measure them one at a time", filter.bank));
        }
        const std::size_t samples = exact::pulse_of(filter, 0).size();
        behind_ = filter.length() - 1;
        count_ = behind_ + samples;
        // The margin keeps interpolation from joining the two ends.
        spectrum_.resize(exact::padded_size(count_ + 64));
        const double spacing = pri > 0 ? pri : static_cast<double>(samples);
        const std::size_t cycles = filter.period() / filter.cycle;
        coherence_ = mean_phasor_magnitude(static_cast<double>(cycles),
                                           doppler * spacing * static_cast<double>(filter.cycle));
        for (std::size_t cycle_index = 0; cycle_index < filter.cycle; ++cycle_index) {
            exact::Signal echo = exact::pulse_of(filter, cycle_index);
            const exact::Signal taps = exact::taps_of(filter, cycle_index);
            pulse_energy_ += exact::energy(echo);
            tap_energy_ += exact::energy(taps);
            for (std::size_t n = 0; n < samples && n + lead_ < taps.size(); ++n) {
                peak_ += echo[n] * std::conj(taps[n + lead_]);
            }
            exact::Value shift =
                exact::phasor(doppler * static_cast<double>(cycle_index) * spacing);
            const exact::Value step = exact::phasor(doppler);
            for (exact::Value& sample : echo) {
                sample *= std::exchange(shift, shift * step);
            }
            const exact::Signal part = exact::cross_spectrum(echo, taps, spectrum_.size());
            std::ranges::transform(spectrum_, part, spectrum_.begin(), std::plus{});
        }
        if (peak_ == 0.0) {
            throw std::invalid_argument("the filter gives no output at an echo's first sample");
        }
    }

    /// The response at `points` points a sample, with a zero beyond each end.
    Response sampled(std::size_t points) const {
        check_host_memory("the response", (count_ + 1) * points * sizeof(float));
        Response response{static_cast<double>(lead_) - static_cast<double>(behind_) - 1,
                          1 / static_cast<double>(points),
                          std::vector<float>((count_ + 1) * points + 1)};
        const double scale = coherence_ / std::abs(peak_);
        for (std::size_t phase = 0; phase < points; ++phase) {
            const double early = static_cast<double>(phase) * response.step;
            const exact::Signal y = exact::signal_of(exact::delayed(spectrum_, -early));
            for (std::size_t n = phase == 0 ? 1 : 0; n <= count_; ++n) {
                const exact::Value value = y[(n + y.size() - behind_ - 1) % y.size()];
                response.magnitude[n * points + phase] =
                    static_cast<float>(std::sqrt(std::norm(value)) * scale);
            }
        }
        return response;
    }

    double snr_loss() const { return pulse_energy_ * tap_energy_ / std::norm(peak_); }

private:
    std::size_t lead_;
    std::size_t behind_ = 0;
    std::size_t count_ = 0;
    exact::Signal spectrum_;
    exact::Value peak_;
    double coherence_ = 1; ///< The share of the output that the sum over a period's cycles keeps.
    double pulse_energy_ = 0;
    double tap_energy_ = 0;
};

/// One side of the main lobe, in points from its top.
struct Flank {
    double half_power = 0;
    std::ptrdiff_t foot = 0; ///< The first point that is a sidelobe's.
};

/// Walks from `top` in `direction` to the first minimum below half power, or for `longest` points.
Flank walk_flank(const float* top, std::ptrdiff_t direction, std::ptrdiff_t longest) {
    const auto level = [&](std::ptrdiff_t n) -> double { return top[n * direction]; };
    const double half = level(0) / std::numbers::sqrt2;
    std::ptrdiff_t n = 1;
    while (level(n) > half) {
        ++n;
    }
    const double crossing = static_cast<double>(n) - (half - level(n)) / (level(n - 1) - level(n));
    while (n < longest && level(n) > 0 && level(n + 1) < level(n)) {
        ++n;
    }
    return {crossing, n};
}

double floored_db(double power) {
    return std::max(10 * std::log10(power), floor_db);
}

Quality read_quality(Response response, std::ptrdiff_t longest_flank) {
    const std::vector<float>& y = response.magnitude;
    const std::ptrdiff_t top = std::ranges::max_element(y) - y.begin();
    const Flank left = walk_flank(&y[top], -1, longest_flank);
    const Flank right = walk_flank(&y[top], 1, longest_flank);
    double highest = 0;
    double outside = 0;
    double inside = 0;
    for (std::ptrdiff_t n = 0; n < std::ssize(y); ++n) {
        const double level = static_cast<double>(y[n]) / y[top];
        if (n > top - left.foot && n < top + right.foot) {
            inside += level * level;
        } else {
            outside += level * level;
            highest = std::max(highest, level * level);
        }
    }
    return {(left.half_power + right.half_power) * response.step, floored_db(highest),
            floored_db(outside / inside), 0, std::move(response)};
}

} // namespace

Quality measure(const Filter& filter, std::optional<bool> interpolate) {
    const Filter rated = for_envelope(filter);
    const EchoOutput output(rated);
    const auto chip = exact::chip_length(exact::pulse_of(rated, 0));
    const bool smooth = interpolate.value_or(!chip);
    // A matched code's main lobe ends one chip out, even where the sidelobes fall on from there.
    constexpr auto unbounded = std::numeric_limits<std::ptrdiff_t>::max();
    const bool one_chip = !smooth && chip && rated.waveform.empty();
    Quality quality =
        read_quality(output.sampled(1), one_chip ? static_cast<std::ptrdiff_t>(*chip) : unbounded);
    if (smooth) {
        constexpr double points_across_lobe = 32;
        const double points = std::min(std::ceil(points_across_lobe / quality.resolution), 32.0);
        quality = read_quality(output.sampled(static_cast<std::size_t>(points)), unbounded);
    }
    quality.snr_loss_db = std::max(floored_db(output.snr_loss()), 0.0);
    return quality;
}

Response ambiguity(const Filter& filter, double doppler, double sample_rate,
                   std::optional<double> pri) {
    check_positive("sample_rate", sample_rate);
    if (!std::isfinite(doppler)) {
        throw std::invalid_argument("a Doppler frequency is not finite");
    }
    if (pri) {
        check_positive("pri", *pri);
    }

    return EchoOutput(for_envelope(filter), doppler / sample_rate, pri.value_or(0) * sample_rate)
        .sampled(1);
}

} // namespace pulsecomp
