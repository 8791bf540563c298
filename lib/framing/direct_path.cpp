#include "framing/direct_path.h"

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
    : reference_(reference), interval_(interval), format_(format),
      guard_(std::min(reference.size(), static_cast<std::size_t>(interval / 2))),
      correlator_(reference, correlator_options()) {
    const auto whole = static_cast<std::size_t>(std::ceil(interval));
    check_size("with sync='direct_path', pri in samples", whole, max_pulse_length / 4);
    const std::size_t length = 2 * (whole + reference.size()) + tracked_lags;
    check_host_memory("the search for the direct path", 4 * length * sizeof(Sample));
    samples_.resize(length);
    power_.resize(length);
    sorted_.resize(length);
    correlator_(samples_.data(), {.samples = length},
                power_.data()); // Plans now, not in mid-stream.
}

std::optional<DirectPath::Span> DirectPath::next(const std::byte* in, std::size_t available,
                                                 bool last) {
    const auto whole = static_cast<std::size_t>(interval_);
    if (locked_) {
        needed_ = whole + tracked_lags + reference_.size();
        if (available >= needed_) {
            if (const auto peak = track(in)) {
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
    if (const auto peak = search(in, from, available)) {
        level_ = peak->power;
        return step_to(*peak);
    }
    return Span{.length = std::min(whole, available), .pulse = std::exchange(locked_, false)};
}

void DirectPath::load(const std::byte* in, std::size_t count) {
    convert(format_, in, count, samples_.data());
}

std::optional<DirectPath::Peak> DirectPath::track(const std::byte* in) {
    const auto centre = static_cast<std::size_t>(std::llround(interval_));
    const std::size_t first = std::max(centre, tracked_lags / 2 + 1) - tracked_lags / 2;
    load(in + first * size_of(format_), reference_.size() + tracked_lags - 1);
    std::array<float, tracked_lags> power{};
    for (std::size_t lag = 0; lag < tracked_lags; ++lag) {
        Sample sum;
        volk_32fc_x2_conjugate_dot_prod_32fc(&sum, &samples_[lag], reference_.data(),
                                             static_cast<unsigned>(reference_.size()));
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
                                                   std::size_t available) {
    if (available < from + reference_.size()) {
        return std::nullopt;
    }
    const std::size_t count = std::min(available - from, samples_.size());
    load(in + from * size_of(format_), count);
    std::ranges::fill(std::span(samples_).subspan(count), Sample{});
    std::ranges::replace_if(
        samples_, [](Sample x) { return !std::isfinite(std::norm(x)); }, Sample{});
    correlator_(samples_.data(), {.samples = samples_.size()}, power_.data());
    const std::span<const float> power(power_.data(), count - reference_.size() + 1);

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
    if (!cut_short && lag + reference_.size() > power.size()) {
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
    const Span span{static_cast<std::size_t>(start), locked_, locked_ && !even};
    last_lateness_ = even ? lateness(peak.position) : 0;
    offset_ = peak.position - start;
    locked_ = true;
    return span;
}

} // namespace pulsecomp
