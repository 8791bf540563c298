#include "ops/compress/taps.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <ranges>
#include <span>

namespace pulsecomp {
namespace {

using Wide = std::complex<double>;

/// The fractional-delay interpolator: a Kaiser-windowed sinc, flat to 1e-4 over 91% of the band.
constexpr std::int64_t interpolator_reach = 32;
constexpr double interpolator_beta = 9;

/// What to multiply `taps` by, for the response to the transmitted pulse `sent`.
Wide scale_for(std::span<const Wide> taps, std::span<const Sample> sent, std::size_t lead,
               Normalize normalize) {
    double energy = 0;
    for (const Wide tap : taps) {
        energy += std::norm(tap);
    }
    Wide peak = 0;
    for (std::size_t n = 0; n < std::min(sent.size(), taps.size() - lead); ++n) {
        peak += Wide(sent[n]) * std::conj(taps[n + lead]);
    }
    if (!(energy > 0) || (normalize == Normalize::peak && !(std::abs(peak) > 0))) {
        throw std::invalid_argument("the window leaves nothing of the reference's peak");
    }
    switch (normalize) {
    case Normalize::peak: return std::conj(1.0 / peak);
    case Normalize::noise: return 1 / std::sqrt(energy);
    default: return 1;
    }
}

/// The part of the scale that makes up for presumming.
double presum_scale(const Options& options) {
    const auto pulses = static_cast<double>(options.presum);
    switch (options.normalize) {
    case Normalize::peak: return 1 / pulses;
    case Normalize::noise: return 1 / std::sqrt(pulses);
    default: return 1;
    }
}

/// Adds the convolution of `values` with `weights`, times `factor`, to `out`.
template <class Weights>
void add_convolution(std::span<const Wide> values, const Weights& weights, Wide factor, Wide* out) {
    for (const auto weight : weights) {
        const Wide each = weight * factor;
        std::transform(values.begin(), values.end(), out, out,
                       [&](Wide value, Wide sum) { return sum + each * value; });
        ++out;
    }
}

/// Delaying the taps by a channel's delay moves its echoes back to where they belong.
struct Delay {
    explicit Delay(double samples) : first(std::llround(samples)) {
        const double fraction = samples - static_cast<double>(first);
        if (fraction == 0) {
            return;
        }
        first -= interpolator_reach;
        weights.clear();
        for (std::int64_t n = -interpolator_reach; n <= interpolator_reach; ++n) {
            const double x = static_cast<double>(n) - fraction;
            const double edge = x / (interpolator_reach + 1);
            weights.push_back(
                std::sin(std::numbers::pi * x) / (std::numbers::pi * x) *
                std::cyl_bessel_i(0.0, interpolator_beta * std::sqrt(1 - edge * edge)) /
                std::cyl_bessel_i(0.0, interpolator_beta));
        }
    }

    std::int64_t first;
    std::vector<double> weights{1};
};

backend::Taps calibrated(const backend::Taps& plain, const std::vector<ChannelResponse>& channels) {
    std::vector<Delay> delays;
    std::int64_t earliest = 0;
    std::int64_t latest = 0;
    for (const ChannelResponse& channel : channels) {
        const Delay& delay = delays.emplace_back(channel.delay);
        earliest = std::min(earliest, delay.first);
        latest = std::max(latest, delay.first + std::ssize(delay.weights) - 1);
    }
    backend::Taps taps = plain;
    taps.lead += static_cast<std::size_t>(-earliest);
    taps.shape.channels = channels.size();
    taps.shape.length += static_cast<std::size_t>(latest - earliest);
    check_size("the calibrated reference's length", taps.shape.length, 2 * max_reference_length);
    check_size("the calibrated references' size", taps.shape.count() * taps.shape.length,
               2 * max_filter_samples);
    const std::size_t length = plain.shape.stored_length();
    taps.values.assign(taps.shape.count() * taps.shape.stored_length(), 0);

    for (std::size_t row = 0; row < taps.shape.count(); ++row) {
        const std::size_t channel = row / plain.shape.count();
        add_convolution({&plain.values[row % plain.shape.count() * length], length},
                        delays[channel].weights, 1.0 / std::conj(channels[channel].gain),
                        &taps.values[row * taps.shape.stored_length()] +
                            (delays[channel].first - earliest));
    }
    return taps;
}

} // namespace

backend::Taps make_taps(const Reference& reference, const Options& options) {
    if (const Live* live = reference.live()) {
        return make_live_taps(*live, options);
    }
    const Filter& filter = *reference.filter();
    options.validate();
    filter.validate();
    const std::size_t length = filter.length();
    backend::Taps taps{{1, filter.cycle, filter.bank, length, filter.phases.size()},
                       filter.lead,
                       windowed_taps(filter, options.window)};
    for (const Sample phase : filter.phases) {
        taps.phases.push_back(std::conj(phase));
    }

    const bool designed = !filter.waveform.empty();
    const std::size_t sent_length =
        designed ? filter.waveform.size() / taps.shape.count() : length - filter.lead;
    for (std::size_t row = 0; row < taps.shape.count(); ++row) {
        const std::span values(&taps.values[row * length], length);
        const Sample* sent = designed ? &filter.waveform[row * sent_length]
                                      : &filter.taps[row * length + filter.lead];
        const Wide scale = scale_for(values, {sent, sent_length}, filter.lead, options.normalize) *
                           presum_scale(options);
        for (Wide& value : values) {
            value *= scale;
        }
    }
    return options.calibration.empty() ? taps : calibrated(taps, options.calibration);
}

backend::Taps make_live_taps(const Live& live, const Options& options, std::vector<Wide> shaping,
                             std::size_t lead) {
    options.validate();
    check_size("a Live reference's length", live.length, max_reference_length);
    backend::Taps taps{{.length = live.length + shaping.size() - 1, .live_length = live.length},
                       lead,
                       std::move(shaping)};
    for (Wide& value : taps.values) {
        value *= presum_scale(options);
    }
    taps.live = {live.format.value_or(options.input_format), options.normalize, options.window};
    if (taps.live->windowed()) {
        taps.window.assign_range(options.window.weights(live.length));
        if (std::ranges::all_of(taps.window,
                                [](float weight) { return std::abs(weight) < 1e-12F; })) {
            throw std::invalid_argument("the window leaves nothing of the reference's peak");
        }
    }
    return options.calibration.empty() ? taps : calibrated(taps, options.calibration);
}

backend::Taps with_references(const backend::Taps& live, std::span<const Sample> rows) {
    const std::size_t length = live.shape.live_length;
    const std::size_t stored = live.shape.stored_length();
    backend::Taps taps{
        {live.shape.channels, rows.size() / length, 1, live.shape.length}, live.lead, {}};
    taps.values.resize(taps.shape.count() * taps.shape.length);
    for (std::size_t filter = 0; filter < taps.shape.count(); ++filter) {
        const auto sent = rows.subspan(filter % taps.shape.cycle * length, length);
        std::vector<Wide> windowed(std::from_range, sent);
        for (auto [value, weight] : std::views::zip(windowed, live.window)) {
            value *= weight;
        }
        add_convolution(windowed,
                        std::span(&live.values[filter / taps.shape.cycle * stored], stored),
                        scale_for(windowed, sent, 0, live.live->normalize),
                        &taps.values[filter * taps.shape.length]);
    }
    return taps;
}

backend::Taps slice(const backend::Taps& taps, TapRange range) {
    if (range.count == taps.shape.length) {
        return taps;
    }
    backend::Taps part{taps.shape, taps.lead - range.first, {}, taps.phases};
    part.shape.length = range.count;
    part.values.reserve(part.shape.count() * range.count);
    for (std::size_t row = 0; row < taps.shape.count(); ++row) {
        part.values.append_range(
            std::span(&taps.values[row * taps.shape.length + range.first], range.count));
    }
    return part;
}

backend::Taps without_trailing_zeros(backend::Taps taps) {
    if (taps.live) {
        return taps;
    }
    const std::size_t length = taps.shape.length;
    std::size_t end = taps.lead + 1;
    for (std::size_t row = 0; row < taps.shape.count(); ++row) {
        const TapRange held = unpadded(std::span<const Wide>(&taps.values[row * length], length));
        end = std::max(end, held.first + held.count);
    }
    return end < length ? slice(taps, {0, end}) : std::move(taps);
}

TapRange useful_taps(const backend::Taps& taps, std::size_t samples, Gate gate) {
    if (taps.live) {
        return {0, taps.shape.length};
    }
    const std::size_t first = taps.lead - std::min(taps.lead, gate.stop - 1);
    const std::size_t end = std::min(taps.shape.length, samples + taps.lead - gate.start);
    return {first, end - first};
}

Gate checked_gate(const std::optional<Gate>& gate, std::size_t samples) {
    if (gate && (gate->stop > samples || gate->start >= gate->stop)) {
        throw std::invalid_argument(fmt::format("gate ({}, {}) does not fit a pulse of {} samples",
                                                gate->start, gate->stop, samples));
    }
    return gate.value_or(Gate{0, samples});
}

void check_calibrated_channels(const backend::Taps& taps, std::size_t channels) {
    if (taps.shape.channels != 1 && taps.shape.channels != channels) {
        throw std::invalid_argument(
            fmt::format("the calibration has {} channels, but the input has {}",
                        taps.shape.channels, channels));
    }
}

backend::CompressPlan make_plan(const backend::Taps& taps, const Options& options,
                                std::size_t bins) {
    backend::CompressPlan plan;
    plan.input = options.input_format;
    plan.output = options.output;
    plan.taps = taps.shape;
    plan.live = taps.live;
    plan.presum = options.presum;
    plan.bins = bins;
    plan.method = options.method;
    plan.threads = backend::cpu::thread_count(options.threads);
    plan.resident = options.resident;
    return plan;
}

} // namespace pulsecomp
