#include "framing/direct_path.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/limits.h>

#include <volk/volk.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace pulsecomp {
namespace {

constexpr std::size_t tracked_lags = 5;
/// A peak with less than this share of the leakage's power may be an echo.
constexpr double leakage_share = 0.5;
/// The same for a peak that is also a whole interval before a stronger one.
constexpr double periodic_share = 0.04;
constexpr double least_tolerance = 0.7;

Options correlator_options() {
    Options options;
    options.normalize = Normalize::none;
    options.output = Output::power;
    options.device.kind = Device::Kind::cpu;
    options.threads = 1;
    return options;
}

/// Whether the fringes beside a correlation's peak are over half as high as it is. `one_sided` is
/// the analytic signal of a real pulse.
bool has_rival_fringes(std::span<const Sample> one_sided) {
    const auto correlation = [&](std::size_t lag) {
        std::complex<double> sum;
        for (std::size_t n = lag; n < one_sided.size(); ++n) {
            sum += one_sided[n] * std::conj(one_sided[n - lag]);
        }
        return sum;
    };
    const double half_cycle = std::numbers::pi / std::abs(std::arg(correlation(1)));
    const auto lag = static_cast<std::size_t>(std::fmin(half_cycle + 0.5, one_sided.size()));
    return std::abs(correlation(lag)) > 0.5 * std::abs(correlation(0));
}

/// A real pulse on a carrier correlates in fringes, and the strongest of them jumps by half a cycle
/// as the clocks drift. Its analytic signal gives their envelope, which has one peak. But I and Q
/// carry a real pulse in its own shape, and if it is wide in band its middle fringe is the sharper.
std::vector<Sample> without_fringes(const std::vector<Sample>& reference, InputFormat format) {
    if (!is_real_bandpass(reference)) {
        return reference;
    }
    const std::vector<Sample> one_sided = analytic(reference).taps;
    return is_real(format) || has_rival_fringes(one_sided) ? one_sided : reference;
}

/// The parabola through the magnitudes around a peak.
struct Vertex {
    double offset = 0;
    double curvature = 1; ///< Relative to the peak's height.
};

Vertex vertex_at(std::span<const float> power, std::size_t lag) {
    if (lag == 0 || lag + 1 == power.size()) {
        return {};
    }
    const double left = std::sqrt(power[lag - 1]);
    const double top = std::sqrt(power[lag]);
    const double right = std::sqrt(power[lag + 1]);
    const double bend = 2 * top - left - right;
    return bend > 0 ? Vertex{std::clamp((right - left) / (2 * bend), -0.5, 0.5), bend / top}
                    : Vertex{};
}

std::size_t strongest_lag(std::span<const float> power, std::size_t from, std::size_t to) {
    const auto part = power.subspan(from, std::min(to, power.size()) - from);
    return from + static_cast<std::size_t>(std::ranges::max_element(part) - part.begin());
}

} // namespace

DirectPath::DirectPath(const std::vector<Sample>& reference, double interval, InputFormat format)
    : interval_(interval), format_(format),
      guard_(std::min(reference.size(), static_cast<std::size_t>(interval / 2))) {
    check_size("with sync='direct_path', pri in samples",
               static_cast<std::size_t>(std::ceil(interval)), max_pulse_length / 4);
    expect(reference);
    correlate(waveforms_.front()); // Plans now, not in mid-stream.
}

void DirectPath::expect(const std::vector<Sample>& reference) {
    longest_ = std::max(longest_, reference.size());
    const std::size_t length =
        2 * (static_cast<std::size_t>(std::ceil(interval_)) + longest_) + tracked_lags;
    if (length > samples_.size()) {
        check_host_memory("the search for the direct path", 4 * length * sizeof(Sample));
        samples_.resize(length);
        power_.resize(length);
        sorted_.resize(length);
    }
    Waveform& added = waveforms_.emplace_back(without_fringes(reference, format_));
    for (const Sample sample : added.samples) {
        added.energy += std::norm(sample);
    }
}

void DirectPath::correlate(Waveform& waveform) {
    if (!waveform.correlator) {
        waveform.correlator.emplace(waveform.samples, correlator_options());
    }
    (*waveform.correlator)(samples_.data(), {.samples = samples_.size()}, power_.data());
}

/// Finds the next pulse with the waveform that fits it best, and forgets those before that one. A
/// slider may come back to a waveform, so of equals the first wins, unless the very next is one.
template <class Find>
std::optional<DirectPath::Peak> DirectPath::best_waveform(Find find) {
    std::optional<Peak> best;
    std::size_t chosen = 0;
    for (std::size_t n = 0; n < waveforms_.size(); ++n) {
        const std::optional<Peak> peak = find(waveforms_[n]);
        if (!peak) {
            continue;
        }
        const double gain =
            best ? peak->power / waveforms_[n].energy - best->power / waveforms_[chosen].energy : 1;
        if (gain > 0 || (gain == 0 && n == 1)) {
            best = peak;
            chosen = n;
        }
    }
    if (chosen > 0) {
        waveforms_.erase(waveforms_.begin(),
                         waveforms_.begin() + static_cast<std::ptrdiff_t>(chosen));
        best->arrived = chosen;
        level_ = best->power;
    }
    return best;
}

std::optional<DirectPath::Span> DirectPath::next(const std::byte* in, std::size_t available,
                                                 bool last) {
    const auto whole = static_cast<std::size_t>(interval_);
    if (locked_) {
        needed_ = whole + tracked_lags + longest_;
        if (available >= needed_) {
            if (const auto peak = best_waveform([&](Waveform& each) { return track(in, each); })) {
                level_ += (peak->power - level_) / 8;
                return step_to(*peak);
            }
        } else if (!last) {
            return std::nullopt;
        }
    }
    const std::size_t from = locked_ ? guard_ : 0;
    needed_ = from + samples_.size();
    if (available < needed_ && !last) {
        return std::nullopt;
    }
    if (const auto peak =
            best_waveform([&](Waveform& each) { return search(in, from, available, each); })) {
        level_ = peak->power;
        return step_to(*peak);
    }
    return Span{.length = std::min(whole, available),
                .pulse = std::exchange(locked_, false),
                .arrived = std::exchange(arrived_, 0)};
}

void DirectPath::load(const std::byte* in, std::size_t count) {
    convert(format_, in, count, samples_.data());
}

std::optional<DirectPath::Peak> DirectPath::track(const std::byte* in, const Waveform& waveform) {
    const auto centre = static_cast<std::size_t>(std::llround(interval_));
    const std::size_t first = std::max(centre, tracked_lags / 2 + 1) - tracked_lags / 2;
    load(in + first * size_of(format_), waveform.samples.size() + tracked_lags - 1);
    std::array<float, tracked_lags> power{};
    for (std::size_t lag = 0; lag < tracked_lags; ++lag) {
        Sample sum;
        volk_32fc_x2_conjugate_dot_prod_32fc(&sum, &samples_[lag], waveform.samples.data(),
                                             static_cast<unsigned>(waveform.samples.size()));
        power[lag] = std::norm(sum);
        if (!std::isfinite(power[lag])) {
            return std::nullopt;
        }
    }
    const std::size_t lag = strongest_lag(power, 0, tracked_lags);
    if (lag == 0 || lag == tracked_lags - 1 || power[lag] < leakage_share * level_) {
        return std::nullopt;
    }
    return Peak{static_cast<double>(first + lag) + vertex_at(power, lag).offset, power[lag]};
}

std::optional<DirectPath::Peak> DirectPath::search(const std::byte* in, std::size_t from,
                                                   std::size_t available, Waveform& waveform) {
    if (available < from + waveform.samples.size()) {
        return std::nullopt;
    }
    const std::size_t count = std::min(available - from, samples_.size());
    load(in + from * size_of(format_), count);
    std::ranges::fill(std::span(samples_).subspan(count), Sample{});
    std::ranges::replace_if(
        samples_, [](Sample x) { return !std::isfinite(std::norm(x)); }, Sample{});
    correlate(waveform);
    const std::span<const float> power(power_.data(), count - waveform.samples.size() + 1);

    // Noise alone passes this threshold in about one search of ten million.
    sorted_.assign(power.begin(), power.end());
    const auto middle = sorted_.begin() + std::ssize(sorted_) / 2;
    std::ranges::nth_element(sorted_, middle);
    const double noise = *middle / std::numbers::ln2;
    const double threshold = noise * (std::log(static_cast<double>(power.size())) + 16);

    std::size_t lag = strongest_lag(power, 0, power.size());
    const double top = power[lag];
    if (top <= threshold) {
        return std::nullopt;
    }
    const double spread = std::sqrt(noise / (top * vertex_at(power, lag).curvature));

    // The strongest peak is leakage. So is a peak a whole interval before it.
    while (static_cast<double>(lag + 1) > interval_) {
        const auto expected = static_cast<std::size_t>(static_cast<double>(lag + 1) - interval_);
        const std::size_t earlier =
            strongest_lag(power, std::max<std::size_t>(expected, 2) - 2, expected + 2);
        const bool trusted = !locked_ || follows_evenly(static_cast<double>(from + earlier));
        const double least = top * (trusted ? periodic_share : leakage_share);
        if (earlier >= lag || power[earlier] <= std::max(threshold, least)) {
            break;
        }
        lag = earlier;
    }
    const bool cut_short = count < samples_.size();
    if (!cut_short && lag + waveform.samples.size() > power.size()) {
        return std::nullopt; // It may be a sidelobe of a pulse that is still to come.
    }
    const Peak peak{static_cast<double>(from + lag) + vertex_at(power, lag).offset, power[lag]};
    const bool repeats = strongest_lag(power, 0, power.size()) != lag;
    if (peak.power < leakage_share * level_ && !repeats && !follows_evenly(peak.position)) {
        return std::nullopt; // An echo of the last pulse before the stream or the transmitter ends.
    }
    tolerance_ = std::max(least_tolerance, 6 * spread);
    return peak;
}

double DirectPath::lateness(double position) const {
    const double spacing = position - offset_;
    return spacing - std::clamp(spacing, std::floor(interval_), std::ceil(interval_));
}

bool DirectPath::follows_evenly(double position) const {
    // A sample that is lost inside the leakage moves its peak in two steps.
    const double late = lateness(position);
    return std::abs(late) < tolerance_ && std::abs(late + last_lateness_) < tolerance_;
}

DirectPath::Span DirectPath::step_to(Peak peak) {
    const bool even = locked_ && follows_evenly(peak.position);
    // A peak midway between two samples must not flit from one to the other.
    double start = std::clamp(std::round(peak.position - offset_), std::floor(interval_),
                              std::ceil(interval_));
    if (!even || std::abs(peak.position - start) > tolerance_) {
        start = std::max(std::round(peak.position), locked_ ? 1.0 : 0.0);
    }
    const Span span{static_cast<std::size_t>(start), locked_, locked_ && !even,
                    std::exchange(arrived_, peak.arrived)};
    last_lateness_ = even ? lateness(peak.position) : 0;
    offset_ = peak.position - start;
    locked_ = true;
    return span;
}

} // namespace pulsecomp
