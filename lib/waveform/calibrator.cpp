#include <pulsecomp/calibration.h>

#include "waveform/exact.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/design.h>
#include <pulsecomp/limits.h>

#include <boost/math/tools/minima.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace pulsecomp {
namespace {

/// A compressed pulse that noise alone reaches about once in e^50 tries: 17 dB.
constexpr double least_loopback_snr = 50;

/// The whole-sample lag at which a reference best fits a received pulse.
struct CoarsePeak {
    std::ptrdiff_t lag = 0;
    /// Another lag that is over half as strong, and more than a sidelobe of the first.
    std::optional<std::ptrdiff_t> rival;
};

CoarsePeak find_coarse_peak(const exact::Signal& x, const exact::Signal& reference) {
    const std::size_t size = exact::padded_size(x.size() + reference.size());
    const exact::Signal y = exact::signal_of(exact::cross_spectrum(x, reference, size));
    const auto power = [&](std::ptrdiff_t lag) { return std::norm(y[(lag + size) % size]); };
    const std::ptrdiff_t first = 1 - std::ssize(reference);
    CoarsePeak peak;
    for (std::ptrdiff_t lag = first; lag < std::ssize(x); ++lag) {
        peak.lag = power(lag) > power(peak.lag) ? lag : peak.lag;
    }
    const std::vector<double> own = exact::autocorrelation(reference);
    for (std::ptrdiff_t lag = first; lag < std::ssize(x) && !peak.rival; ++lag) {
        // The true peak lies between samples, so its sidelobes may be up to one sample off.
        double allowed = 0.5;
        const std::ptrdiff_t apart = std::abs(lag - peak.lag);
        for (const std::ptrdiff_t near : {std::abs(apart - 1), apart, apart + 1}) {
            allowed = std::max(allowed, near < std::ssize(own) ? 0.5 + own[near] : 0);
        }
        if (power(lag) > allowed * allowed * power(peak.lag)) {
            peak.rival = lag;
        }
    }
    return peak;
}

/// Fits `gain * reference(t - delay)` to the samples around a whole-sample lag, by least squares.
/// Only samples that the pulse holds count, so a copy that its start or end cuts off still fits.
/// `real` samples hold a complex reference's conjugate too.
class DelayFit {
public:
    DelayFit(const exact::Signal& x, const exact::Signal& reference, std::ptrdiff_t lag, bool real)
        : mirrored_(real &&
                    std::abs(exact::sum_of_squares(reference)) < exact::energy(reference) / 2),
          lag_(lag), skipped_(std::max<std::ptrdiff_t>(margin - lag, 0)),
          spectrum_(
              exact::spectrum_of(reference, exact::padded_size(reference.size() + 4 * margin))),
          samples_(x.begin() + (lag - margin + skipped_),
                   x.begin() + std::min(lag + std::ssize(reference) + margin, std::ssize(x))) {}

    /// Searches a grid first, since a real-valued reference has several lobes close together.
    ChannelResponse best() const {
        constexpr double step = 0.25;
        constexpr int steps = 6;
        const auto misfit = [this](double offset) { return -fitted(model(offset)).energy; };
        std::pair<double, double> lowest(0, 0);
        for (int n = -steps; n <= steps; ++n) {
            lowest = std::min(lowest, std::pair(misfit(n * step), n * step));
        }
        constexpr int bits = 20;
        const double offset = boost::math::tools::brent_find_minima(misfit, lowest.second - step,
                                                                    lowest.second + step, bits)
                                  .first;
        return {static_cast<double>(lag_) + offset, fitted(model(offset)).gain};
    }

    /// The SNR after compression, taking all that the fit leaves over as noise.
    double snr(double delay) const {
        const double signal = fitted(model(delay - static_cast<double>(lag_))).energy;
        const double noise = std::max(exact::energy(samples_) - signal, 1e-14 * signal);
        // Compression passes only one of the two mirror images.
        return signal / noise * static_cast<double>(samples_.size() - 1) / (mirrored_ ? 2 : 1);
    }

private:
    /// Samples on each side of the copy, for the tails of a fractional delay.
    static constexpr std::ptrdiff_t margin = 32;

    exact::Signal model(double offset) const {
        const exact::Signal copy = exact::signal_of(exact::delayed(spectrum_, margin + offset));
        return {copy.begin() + skipped_, copy.begin() + skipped_ + std::ssize(samples_)};
    }

    struct Fit {
        exact::Value gain;
        double energy; ///< Of the samples, as far as it explains them.
    };

    Fit fitted(const exact::Signal& copy) const {
        const exact::Value match = exact::inner(samples_, copy);
        const double energy = exact::energy(copy);
        const exact::Value overlap = mirrored_ ? exact::sum_of_squares(copy) : 0;
        const exact::Value gain =
            (match * energy - std::conj(match * overlap)) / (energy * energy - std::norm(overlap));
        return {gain, (mirrored_ ? 2 : 1) * (gain * std::conj(match)).real()};
    }

    bool mirrored_;
    std::ptrdiff_t lag_;
    std::ptrdiff_t skipped_; ///< The part of the margin and copy that precedes the pulse.
    exact::Signal spectrum_;
    exact::Signal samples_;
};

} // namespace

Calibrator::Calibrator(const Filter& reference, double path_delay)
    : reference_(transmitted(reference)), path_delay_(path_delay) {
    if (reference.bank != 1) {
        throw std::invalid_argument("calibrate with the pulse that was sent, and not with a bank");
    }
    if (!std::isfinite(path_delay)) {
        throw std::invalid_argument("path_delay is not finite");
    }
    if (is_real_bandpass(reference_)) {
        analytic_ = analytic(reference_);
    }
}

void Calibrator::add(const Sample* pulse, std::size_t samples, std::size_t stride) {
    if (samples == 0 || has_enough()) {
        return;
    }
    check_size("the length of a pulse", samples, max_loopback_pulse);
    exact::Signal x(samples);
    for (std::size_t n = 0; n < samples; ++n) {
        x[n] = pulse[n * stride];
    }
    const bool real = std::ranges::all_of(x, [](exact::Value value) { return value.imag() == 0; });
    const std::size_t number = pulses_++;
    exact::Signal reference =
        exact::pulse_of(real && analytic_ ? *analytic_ : reference_, number % reference_.cycle);
    for (exact::Value& sample : reference) {
        sample *= exact::Value(reference_.phase(number));
    }
    if (const double energy = exact::energy(x); energy == 0 || !std::isfinite(energy)) {
        rejection_ = energy == 0 ? "the samples are all zero" : "a sample is not finite";
        return;
    }
    const CoarsePeak peak = find_coarse_peak(x, reference);
    const DelayFit fit(x, reference, peak.lag, real);
    const ChannelResponse response = fit.best();
    const double snr = fit.snr(response.delay);
    if (!(snr >= least_loopback_snr)) {
        rejection_ = fmt::format("the best match to the reference is only {:.0f} dB above the "
                                 "noise; check the cable, the gain and the sweep's direction",
                                 10 * std::log10(snr));
    } else if (peak.rival) {
        rejection_ = fmt::format("the reference fits both at sample {} and at {}; if those are two "
                                 "pulses, give the samples per pulse",
                                 std::min(peak.lag, *peak.rival), std::max(peak.lag, *peak.rival));
    } else {
        found_.push_back({response, snr});
    }
}

ChannelMeasurement Calibrator::result() const {
    if (found_.empty()) {
        throw std::invalid_argument("no loopback pulse was found: " + rejection_);
    }
    std::vector<Found> kept = found_;
    const auto delay_of = [](const Found& found) { return found.response.delay; };
    const auto middle = kept.begin() + std::ssize(kept) / 2;
    std::ranges::nth_element(kept, middle, {}, delay_of);
    const double median = delay_of(*middle);
    const std::size_t strays = std::erase_if(
        kept, [&](const Found& found) { return std::abs(delay_of(found) - median) > 0.5; });
    const auto mean = [&](auto value_of) {
        return std::transform_reduce(kept.begin(), kept.end(), decltype(value_of(kept[0])){},
                                     std::plus{}, value_of) /
               static_cast<double>(kept.size());
    };

    const double delay = mean(delay_of);
    const exact::Value gain = mean([](const Found& found) { return found.response.gain; });
    const double level = mean([](const Found& found) { return std::abs(found.response.gain); });
    ChannelMeasurement result;
    result.response = {delay - path_delay_, std::polar(level, std::arg(gain))};
    result.snr_db = 10 * std::log10(mean([](const Found& found) { return found.snr; }));
    result.delay_spread =
        std::sqrt(mean([&](const Found& found) { return std::pow(delay_of(found) - delay, 2); }));
    result.pulses = kept.size();
    if (found_.size() < pulses_) {
        result.warnings.push_back(fmt::format("{} of {} pulses were left out: {}",
                                              pulses_ - found_.size(), pulses_, rejection_));
    }
    if (strays > 0) {
        result.warnings.push_back(
            fmt::format("{} of {} pulses were left out: their delay is over half a sample from "
                        "the median",
                        strays, pulses_));
    }
    if (std::abs(gain) < 0.9 * level) {
        result.warnings.emplace_back("the phase changes from pulse to pulse, so it means little; "
                                     "transmitter and receiver may not share an oscillator");
    }
    return result;
}

std::vector<ChannelMeasurement> results(const std::vector<Calibrator>& channels,
                                        const std::function<void(std::string_view)>& warn) {
    std::vector<ChannelMeasurement> measured;
    for (const Calibrator& channel : channels) {
        const std::string name =
            channels.size() > 1 ? fmt::format("channel {}: ", measured.size()) : "";
        try {
            measured.push_back(channel.result());
        } catch (const std::invalid_argument& error) {
            throw std::invalid_argument(name + error.what());
        }
        for (const std::string& warning : measured.back().warnings) {
            warn(name + warning);
        }
    }
    return measured;
}

} // namespace pulsecomp
