#include "ops/compress/taps.h"

#include "waveform/padding.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <span>

namespace pulsecomp {
namespace {

using Wide = std::complex<double>;

/// The fractional-delay interpolator: a Kaiser-windowed sinc, flat to 1e-4 over 91% of the band.
constexpr std::int64_t interpolator_reach = 32;
constexpr double interpolator_beta = 9;

/// What to multiply `taps` by, for the response to the transmitted pulse `sent`.
Wide scale_for(std::span<const Wide> taps, std::span<const Sample> sent, std::size_t lead,
               const Options& options) {
    double energy = 0;
    for (const Wide tap : taps) {
        energy += std::norm(tap);
    }
    Wide peak = 0;
    for (std::size_t n = 0; n < std::min(sent.size(), taps.size() - lead); ++n) {
        peak += Wide(sent[n]) * std::conj(taps[n + lead]);
    }
    if (!(energy > 0) || (options.normalize == Normalize::peak && !(std::abs(peak) > 0))) {
        throw std::invalid_argument("the window leaves nothing of the reference's peak");
    }
    const auto pulses = static_cast<double>(options.presum);
    switch (options.normalize) {
    case Normalize::peak: return std::conj(1.0 / (peak * pulses));
    case Normalize::noise: return 1 / std::sqrt(energy * pulses);
    default: return 1;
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
    backend::Taps taps{plain.shape, plain.lead + static_cast<std::size_t>(-earliest), {}};
    taps.shape.channels = channels.size();
    taps.shape.length += static_cast<std::size_t>(latest - earliest);
    check_size("the calibrated reference's length", taps.shape.length, 2 * max_reference_length);
    check_size("the calibrated references' size", taps.shape.count() * taps.shape.length,
               2 * max_filter_samples);
    taps.values.resize(taps.shape.count() * taps.shape.length);

    for (std::size_t row = 0; row < taps.shape.count(); ++row) {
        const std::size_t channel = row / plain.shape.count();
        const Wide* in = &plain.values[row % plain.shape.count() * plain.shape.length];
        Wide* out = &taps.values[row * taps.shape.length] + (delays[channel].first - earliest);
        for (const double weight : delays[channel].weights) {
            const Wide factor = weight / std::conj(channels[channel].gain);
            for (std::size_t n = 0; n < plain.shape.length; ++n) {
                out[n] += factor * in[n];
            }
            ++out;
        }
    }
    return taps;
}

} // namespace

backend::Taps make_taps(const Filter& filter, const Options& options) {
    options.validate();
    filter.validate();
    const std::size_t length = filter.length();
    backend::Taps taps{
        {1, filter.cycle, filter.bank, length}, filter.lead, windowed_taps(filter, options.window)};

    const bool designed = !filter.waveform.empty();
    const std::size_t sent_length =
        designed ? filter.waveform.size() / taps.shape.count() : length - filter.lead;
    for (std::size_t row = 0; row < taps.shape.count(); ++row) {
        const std::span values(&taps.values[row * length], length);
        const Sample* sent = designed ? &filter.waveform[row * sent_length]
                                      : &filter.taps[row * length + filter.lead];
        const Wide scale = scale_for(values, {sent, sent_length}, filter.lead, options);
        for (Wide& value : values) {
            value *= scale;
        }
    }
    return options.calibration.empty() ? taps : calibrated(taps, options.calibration);
}

TapRange useful_taps(const backend::Taps& taps, std::size_t samples, Gate gate) {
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

backend::Plan make_plan(const backend::TapShape& taps, const Options& options, std::size_t bins) {
    backend::Plan plan;
    plan.input = options.input_format;
    plan.output = options.output;
    plan.taps = taps;
    plan.presum = options.presum;
    plan.bins = bins;
    plan.method = options.method;
    plan.threads = backend::cpu::thread_count(options.threads);
    plan.resident = options.resident;
    return plan;
}

} // namespace pulsecomp
