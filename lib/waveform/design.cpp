#include <pulsecomp/design.h>

#include "core/positive.h"
#include "waveform/exact.h"
#include "waveform/padding.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace pulsecomp {
namespace {

/// Applies `design`, which gives `length` taps, to each pulse of the plain reference `pulses`.
template <class Design>
Filter design_each(Filter pulses, std::size_t length, std::size_t lead, Design design) {
    const std::size_t count = pulses.cycle * pulses.bank;
    check_size("the filter's length", length,
               std::min(max_reference_length, max_filter_samples / count));
    std::vector<Sample> taps;
    taps.reserve(count * length);
    for (std::size_t index = 0; index < count; ++index) {
        for (const exact::Value tap : design(exact::pulse_of(pulses, index))) {
            taps.emplace_back(tap);
        }
    }
    pulses.waveform = std::exchange(pulses.taps, std::move(taps));
    pulses.lead = lead;
    pulses.validate();
    return pulses;
}

exact::Signal after_zeros(exact::Signal x, std::size_t zeros) {
    x.insert(x.begin(), zeros, 0);
    return x;
}

/// `weights` at `place`, which runs from 0 at the first to 1 at the last, and is 0 outside.
double weight_at(const std::vector<double>& weights, double place) {
    if (place < 0 || place > 1) {
        return 0;
    }
    const double index = place * static_cast<double>(weights.size() - 1);
    const auto below = static_cast<std::size_t>(index);
    return std::lerp(weights[below], weights[std::min(below + 1, weights.size() - 1)],
                     index - static_cast<double>(below));
}

/// The lags out to two resolution cells of a sweep, whose main lobe halves in 0.6 of a cell.
std::size_t two_cells(const exact::Signal& pulse) {
    const std::vector<double> lobe = exact::autocorrelation(pulse);
    const auto below = std::ranges::find_if(lobe, [](double level) { return level < 0.5; });
    const double half =
        static_cast<double>(below - lobe.begin()) - (0.5 - below[0]) / (below[-1] - below[0]);
    return std::min<std::size_t>(std::lround(2 * half / 0.6), pulse.size() - 1);
}

/// The output to aim for, from lag 0 on. Left free, the lags in it would grow lobes of their own.
exact::Signal wanted_lobe(const exact::Signal& pulse, std::optional<std::size_t> mainlobe) {
    const auto chip = exact::chip_length(pulse);
    const std::size_t reach = mainlobe ? *mainlobe : chip ? *chip - 1 : two_cells(pulse);
    // Of the lobes two cells wide, this Kaiser window is about the best held within the band.
    const std::vector<double> bell = Window{Window::Kind::kaiser, {6}}.weights(2 * reach + 1);
    const double carrier = std::arg(exact::next_lag(pulse));
    exact::Signal lobe(reach + 1);
    for (std::size_t k = 0; k <= reach; ++k) {
        const auto lag = static_cast<double>(k);
        lobe[k] = chip ? 1 - lag / static_cast<double>(reach + 1)
                       : std::polar(bell[reach + k], carrier * lag);
    }
    return lobe;
}

/// Minimises the output's squared distance from a wanted lobe, plus `regularization` times the
/// noise gain. The normal equations are Toeplitz, so conjugate gradients solve them in FFTs, and
/// converge quickly because dividing by the pulse's power spectrum nearly inverts the matrix.
class LeastSquares {
public:
    /// `pulse` lies where it will meet the taps, and is as long as they are.
    LeastSquares(const exact::Signal& pulse, std::size_t size, double regularization)
        : pulse_(pulse), spectrum_(exact::spectrum_of(pulse, size)),
          noise_(regularization * exact::energy(pulse)) {}

    exact::Signal solve(const exact::Signal& lobe) const {
        constexpr int most_steps = 500;
        constexpr double tolerance = 1e-14; // of the squared residual; the taps are floats
        const auto power = [this](exact::Value bin) { return std::norm(bin) + noise_; };
        const auto inverse = [&](exact::Value bin) { return 1 / power(bin); };

        exact::Signal wanted(spectrum_.size());
        for (std::size_t k = 0; k < lobe.size(); ++k) {
            wanted[k] = lobe[k];
            wanted[(wanted.size() - k) % wanted.size()] = std::conj(lobe[k]);
        }
        exact::Signal taps(pulse_.size());
        exact::Signal residual = filtered(wanted, std::identity{});
        exact::Signal direction = filtered(residual, inverse);
        double size = exact::inner(residual, direction).real();
        const double small = tolerance * size;
        for (int step = 0; step < most_steps && size > small; ++step) {
            const exact::Signal change = filtered(direction, power);
            const double distance = size / exact::inner(change, direction).real();
            for (std::size_t n = 0; n < taps.size(); ++n) {
                taps[n] += distance * direction[n];
                residual[n] -= distance * change[n];
            }
            const exact::Signal downhill = filtered(residual, inverse);
            const double before = std::exchange(size, exact::inner(residual, downhill).real());
            for (std::size_t n = 0; n < taps.size(); ++n) {
                direction[n] = downhill[n] + size / before * direction[n];
            }
        }
        const exact::Value scale = exact::energy(pulse_) / exact::inner(taps, pulse_);
        for (exact::Value& tap : taps) {
            tap *= scale;
        }
        return taps;
    }

    bool peaks_at_lag_zero(const exact::Signal& taps) const {
        const exact::Signal y =
            exact::signal_of(exact::cross_spectrum(pulse_, taps, spectrum_.size()));
        return std::ranges::max_element(y, {}, [](exact::Value v) { return std::norm(v); }) ==
               y.begin();
    }

private:
    /// `x` with each frequency scaled by `gain` of the pulse's spectrum, cut to the taps' length.
    template <class Gain>
    exact::Signal filtered(const exact::Signal& x, Gain gain) const {
        exact::Signal bins = exact::spectrum_of(x, spectrum_.size());
        for (std::size_t k = 0; k < bins.size(); ++k) {
            bins[k] *= gain(spectrum_[k]);
        }
        exact::Signal result = exact::signal_of(std::move(bins));
        result.resize(pulse_.size());
        return result;
    }

    exact::Signal pulse_;
    exact::Signal spectrum_;
    double noise_;
};

} // namespace

Filter transmitted(const Filter& filter) {
    filter.validate();
    Filter pulses;
    for (std::size_t index = 0; index < filter.cycle * filter.bank; ++index) {
        for (const exact::Value sample : exact::pulse_of(filter, index)) {
            pulses.taps.emplace_back(sample);
        }
    }
    pulses.bank = filter.bank;
    pulses.cycle = filter.cycle;
    pulses.phases = filter.phases;
    pulses.validate();
    return pulses;
}

Filter expanded(const Filter& filter) {
    filter.validate();
    const auto rows_of = [&](const std::vector<Sample>& stored) {
        const std::size_t each = stored.size() / filter.cycle;
        // A caller in Python takes a second copy.
        check_host_memory("a reference for each phase",
                          2 * filter.period() * each * sizeof(Sample));
        std::vector<Sample> rows;
        rows.reserve(filter.period() * each);
        for (std::size_t pulse = 0; pulse < filter.period(); ++pulse) {
            const exact::Value phase = filter.phase(pulse);
            for (const exact::Value sample :
                 std::span(stored).subspan(pulse % filter.cycle * each, each)) {
                rows.emplace_back(sample * phase);
            }
        }
        return rows;
    };
    Filter result(rows_of(filter.taps));
    result.waveform = rows_of(filter.waveform);
    result.bank = filter.bank;
    result.cycle = filter.period();
    result.lead = filter.lead;
    return result;
}

Filter tapered(const Filter& filter, const Window& window) {
    if (window.kind == Window::Kind::none) {
        return filter;
    }
    Filter result = filter;
    result.waveform = transmitted(filter).taps;
    std::ranges::transform(windowed_taps(filter, window), result.taps.begin(),
                           [](exact::Value tap) { return Sample(tap); });
    return result;
}

Filter spectral_weighting(const Filter& reference, const Window& window, double bandwidth,
                          double sample_rate, double center) {
    Filter pulses = transmitted(reference);
    check_positive("sample_rate", sample_rate);
    const double band = std::abs(bandwidth) / sample_rate;
    const double middle = center / sample_rate;
    if (!(band > 0 && std::abs(middle) + band / 2 <= 0.5 + 1e-12)) {
        throw std::invalid_argument(
            fmt::format("a bandwidth of {} Hz centred on {} Hz must be above zero and lie within "
                        "half the sample_rate, {} Hz, of 0 Hz",
                        bandwidth, center, sample_rate));
    }
    // The band's sharp edges ring on beyond the pulse; this many resolution cells of it are kept.
    constexpr std::size_t cells = 32;
    const std::vector<double> weights = exact::shape_of(window, 2 * cells);
    const auto lead =
        static_cast<std::size_t>(std::min<double>(std::ceil(cells / band), max_reference_length));
    const std::size_t length = pulses.length() + 2 * lead;
    return design_each(std::move(pulses), length, lead, [&](const exact::Signal& pulse) {
        const std::size_t size = exact::padded_size(2 * length);
        const auto bins = static_cast<double>(size);

        exact::Signal spectrum = exact::spectrum_of(after_zeros(pulse, lead), size);
        const double before = exact::energy(spectrum);
        for (std::size_t k = 0; k < size; ++k) {
            const double offset = std::remainder(static_cast<double>(k) / bins - middle, 1.0);
            spectrum[k] *= weight_at(weights, offset / band + 0.5);
        }
        if (exact::energy(spectrum) < 1e-3 * before) {
            throw std::invalid_argument(fmt::format(
                "the reference has next to no energy in the {} Hz around {} Hz; check center",
                bandwidth, center));
        }
        exact::Signal taps = exact::signal_of(std::move(spectrum));
        taps.resize(length);
        return taps;
    });
}

Filter mismatched_filter(const Filter& reference, const MismatchedOptions& options) {
    Filter pulses = transmitted(reference);
    if (is_real_bandpass(pulses)) {
        // Its main lobe is the envelope's. The taps meet only half of a real echo.
        Filter filter = mismatched_filter(analytic(pulses), options);
        for (Sample& tap : filter.taps) {
            tap *= 2;
        }
        filter.waveform = std::move(pulses.taps);
        return filter;
    }
    const std::size_t samples = pulses.length();
    const std::size_t length = options.length.value_or(samples + 2 * ((3 * samples + 1) / 2));
    if (length < samples || length > max_mismatched_length) {
        throw std::invalid_argument(
            fmt::format("the filter's length is {}, but must be from the pulse's, {}, to {}",
                        length, samples, max_mismatched_length));
    }
    if (options.mainlobe >= samples) {
        throw std::invalid_argument(
            fmt::format("mainlobe is {}, but must be less than the pulse's length, {}",
                        *options.mainlobe, samples));
    }
    if (!(options.regularization >= 1e-9 && options.regularization <= 1e9)) {
        throw std::invalid_argument(fmt::format(
            "regularization is {}, but must be from 1e-9 to 1e9", options.regularization));
    }
    const std::size_t lead = (length - samples) / 2;
    return design_each(std::move(pulses), length, lead, [&](const exact::Signal& pulse) {
        exact::Signal placed = after_zeros(pulse, lead);
        placed.resize(length);
        const LeastSquares problem(placed, exact::padded_size(length + samples),
                                   options.regularization);
        exact::Signal taps = problem.solve(wanted_lobe(pulse, options.mainlobe));
        if (!problem.peaks_at_lag_zero(taps)) {
            throw std::invalid_argument(
                "the filter would peak beside the echo's first sample; ask for a narrower "
                "mainlobe, a greater length or more regularization");
        }
        return taps;
    });
}

} // namespace pulsecomp
