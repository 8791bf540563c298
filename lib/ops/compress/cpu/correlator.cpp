#include "ops/compress/cpu/correlator.h"

#include "device/magnitude.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>
#include <volk/volk.h>

#include <atomic>
#include <cmath>
#include <span>

namespace pulsecomp::backend::cpu {
namespace {

/// A piece has enough FFT points to outweigh the cost of claiming it. Where the work allows, it has
/// more, since only its first segment's input comes unannounced.
constexpr std::size_t least_piece = 8192;
constexpr std::size_t most_piece = 65536;
/// The hardware foresees short segments, and fetching a long one early would push the one in hand
/// out of the cache.
constexpr std::size_t least_to_prefetch = 256;
constexpr std::size_t most_to_prefetch = 32768;

std::size_t scratch_buffers(const Plan& plan) {
    return 2 + (plan.taps.bank > 1 ? 1 : 0) + (plan.presum > 1 ? 3 : 0);
}

} // namespace

Correlator::Correlator(const Plan& plan)
    : plan_(plan), transform_(Transform::choose(plan)), hop_(hop_for(plan, transform_.size())) {
    check_host_memory("compression on the CPU", info().host_bytes);
    const std::size_t size = transform_.size();
    const std::size_t summing = plan.presum > 1 ? size : 0;
    for (std::size_t worker = 0; worker < plan.threads; ++worker) {
        scratch_.push_back({AlignedSamples(size), AlignedSamples(plan.taps.bank > 1 ? size : 0),
                            AlignedSamples(size), AlignedSamples(2 * summing),
                            AlignedSamples(summing)});
    }
    // VOLK picks each kernel on first use, without a lock. DopplerTile, which follows a Correlator,
    // uses the first of these.
    static const bool picked = [] {
        Sample z;
        float x = 0;
        volk_32fc_x2_multiply_32fc(&z, &z, &z, 1);
        volk_32fc_magnitude_squared_32f(&x, &z, 1);
        return true;
    }();
    static_cast<void>(picked);
}

StageInfo Correlator::info() const {
    const std::size_t most_busy =
        plan_.slots * plan_.channels * plan_.rows * plan_.taps.bank * ceil_div(plan_.bins, hop_);
    const std::size_t buffers =
        plan_.taps.count() + 1 + std::min(plan_.threads, most_busy) * scratch_buffers(plan_);
    return {{Device::Kind::cpu},
            fmt::format("CPU, {} thread{}", plan_.threads, plan_.threads == 1 ? "" : "s"),
            fmt::format("simd {}", transform_.size()),
            hop_,
            buffers * transform_.size() * sizeof(Sample),
            0};
}

std::function<void()> Correlator::retune(const Taps& taps) {
    const std::size_t size = transform_.size();
    auto spectra = std::make_shared<AlignedSamples>(taps.shape.count() * size);
    for_each_spectrum(taps, size, [&](std::size_t index, const auto& natural) {
        transform_.arrange(natural, spectra->data() + index * size);
    });
    return [this, spectra] { spectra_ = spectra; };
}

Correlator::Split Correlator::split(const Batch& batch) const {
    Split split;
    split.rows = ceil_div(batch.pulses, plan_.presum);
    split.segments = ceil_div(batch.bins, hop_);
    const std::size_t segments = batch.in.size() * split.rows * split.segments;
    // A bank shares each forward FFT, unless that would leave threads idle.
    split.groups = std::min(plan_.taps.bank, ceil_div(plan_.threads, segments));
    split.items = segments * split.groups;
    const std::size_t points = transform_.size() * (plan_.taps.bank / split.groups);
    split.items_per_piece = std::clamp(split.items * plan_.slots / (4 * plan_.threads),
                                       ceil_div(least_piece, points), ceil_div(most_piece, points));
    return split;
}

Correlator::Segment Correlator::locate(const Batch& batch, const Split& split,
                                       std::size_t item) const {
    const std::size_t row = item / split.groups / split.segments;
    const std::size_t first_bin = item / split.groups % split.segments * hop_;
    return {row / split.rows, row % split.rows, first_bin, std::min(hop_, batch.bins - first_bin)};
}

/// What the segment reads of its first pulse, the head aside.
Upcoming::Range Correlator::input_of(const Batch& batch, const Segment& segment) const {
    const std::size_t bytes = size_of(plan_.input);
    const auto [first, count] =
        extent(batch.start + static_cast<std::int64_t>(segment.first_bin - batch.head_samples),
               segment.bins, plan_.taps.length, batch.samples - batch.head_samples);
    const auto* in = static_cast<const std::byte*>(batch.in[segment.channel]) +
                     (segment.row * plan_.presum * batch.stride + first) * bytes;
    return {in, in + count * bytes};
}

/// The segment's points of one pulse, up to its last sample. They are put in `signal` unless the
/// input already holds them so.
std::span<const Sample> Correlator::read(const Batch& batch, const Segment& segment,
                                         std::size_t pulse, Sample* signal) const {
    const std::size_t bytes = size_of(plan_.input);
    const std::int64_t start = batch.start + static_cast<std::int64_t>(segment.first_bin);
    const auto [first, count] = extent(start, segment.bins, plan_.taps.length, batch.samples);
    if (count == 0) {
        return {};
    }
    const auto zeros = static_cast<std::size_t>(std::max(-start, 0L));
    const std::size_t from_head =
        std::min(count, batch.head_samples - std::min(first, batch.head_samples));
    const auto* body = static_cast<const std::byte*>(batch.in[segment.channel]) +
                       (pulse * batch.stride + first - std::min(first, batch.head_samples)) * bytes;
    if (plan_.input == InputFormat::cf32 && zeros + from_head == 0) {
        return {reinterpret_cast<const Sample*>(body), count};
    }
    Sample* out = std::fill_n(signal, zeros, Sample());
    if (from_head > 0) {
        convert(plan_.input, &batch.head[(segment.channel * batch.head_samples + first) * bytes],
                from_head, out);
    }
    convert(plan_.input, body, count - from_head, out + from_head);
    return {signal, zeros + count};
}

/// Loads `points` with the sum of the row's pulses that have this turn.
void Correlator::load(const Batch& batch, const Segment& segment, std::size_t turn,
                      const Scratch& scratch, Sample* points) const {
    Sample* signal = scratch.signal.data();
    if (plan_.presum == 1) {
        const auto samples = read(batch, segment, segment.row, signal);
        transform_.load(samples.data(), samples.size(), points);
        return;
    }
    const std::span totals(reinterpret_cast<std::complex<double>*>(scratch.totals.data()),
                           segment.bins + plan_.taps.length - 1);
    std::ranges::fill(totals, 0);
    const std::size_t first = segment.row * plan_.presum;
    for (std::size_t p = first; p < std::min(first + plan_.presum, batch.pulses); ++p) {
        if (batch.turns.empty() || batch.turns[p] == turn) {
            const auto samples = read(batch, segment, p, signal);
            std::transform(samples.begin(), samples.end(), totals.begin(), totals.begin(),
                           [](Sample x, auto total) { return total + decltype(total)(x); });
        }
    }
    std::ranges::transform(totals, signal, [](auto x) { return Sample(x); });
    transform_.load(signal, totals.size(), points);
}

/// Loads the scratch points with one pulse, whose samples that are not finite become zeros.
void Correlator::load_finite(const Batch& batch, const Segment& segment,
                             const Scratch& scratch) const {
    Sample* signal = scratch.signal.data();
    const auto samples = read(batch, segment, segment.row, signal);
    std::ranges::transform(samples, signal, [&](Sample x) {
        if (std::isfinite(x.real()) && std::isfinite(x.imag())) {
            return x;
        }
        std::atomic_ref(batch.lost[segment.row]).store(1, std::memory_order_relaxed);
        return Sample();
    });
    transform_.load(signal, samples.size(), scratch.points.data());
}

const Sample* Correlator::filter(const Batch& batch, const Segment& segment, std::size_t turn,
                                 std::size_t reference) const {
    const TapShape& taps = plan_.taps;
    const std::size_t channel = (batch.first_channel + segment.channel) % taps.channels;
    return spectra_->data() +
           ((channel * taps.cycle + turn) * taps.bank + reference) * transform_.size();
}

/// Leaves in `scratch.sum` the result for a row whose pulses use different references.
void Correlator::sum_turns(const Batch& batch, const Segment& segment, std::size_t reference,
                           const Scratch& scratch) const {
    Sample* sum = scratch.sum.data();
    Sample* term = scratch.points.data();
    std::fill_n(sum, transform_.size(), Sample());
    const std::size_t first = segment.row * plan_.presum;
    const auto turns =
        std::span(batch.turns).subspan(first, std::min(plan_.presum, batch.pulses - first));
    for (auto turn = turns.begin(); turn != turns.end(); ++turn) {
        if (std::find(turns.begin(), turn, *turn) == turn) {
            Upcoming nothing;
            load(batch, segment, *turn, scratch, term);
            transform_.convolve(term, filter(batch, segment, *turn, reference), nothing);
            std::transform(term, term + transform_.size(), sum, sum, std::plus<>());
        }
    }
}

void Correlator::write(const Sample* points, std::size_t bins, const Scratch& scratch,
                       std::byte* out) const {
    if (plan_.output == Output::complex) {
        transform_.store(points, reinterpret_cast<Sample*>(out), bins);
        return;
    }
    auto* reals = reinterpret_cast<float*>(out);
    if (plan_.output == Output::power) {
        transform_.store(points, scratch.signal.data(), bins);
        volk_32fc_magnitude_squared_32f(reals, scratch.signal.data(), bins);
        return;
    }
    transform_.store_magnitudes(points, reals, bins);
    if (plan_.output == Output::db) {
        // VOLK's logarithm is too rough for our error bound.
        for (float& value : std::span(reals, bins)) {
            value = decibels_per_bit * std::log2(above_zero(value));
        }
    }
}

void Correlator::run(const Batch& batch, const Split& split, std::size_t piece,
                     std::size_t worker) const {
    const Scratch& scratch = scratch_[worker];
    const std::size_t bank = plan_.taps.bank;
    const std::size_t lines_per_output = batch.in.size() * split.rows * bank / batch.out.size();
    const bool mixed_turns = plan_.presum > 1 && !batch.turns.empty();
    const bool prefetch =
        transform_.size() >= least_to_prefetch && transform_.size() <= most_to_prefetch;
    Sample* points = scratch.points.data();

    const std::size_t end = std::min((piece + 1) * split.items_per_piece, split.items);
    for (std::size_t item = piece * split.items_per_piece; item < end; ++item) {
        const Segment segment = locate(batch, split, item);
        const std::size_t turn = batch.turns.empty() ? 0 : batch.turns[segment.row * plan_.presum];
        Upcoming upcoming;
        if (prefetch && item + 1 < (plan_.threads == 1 ? split.items : end)) {
            upcoming.input = input_of(batch, locate(batch, split, item + 1));
        }
        if (!mixed_turns) {
            load(batch, segment, turn, scratch, bank > 1 ? scratch.spectrum.data() : points);
        }
        if (!mixed_turns && bank > 1) {
            transform_.forward(scratch.spectrum.data(), upcoming);
        }
        for (std::size_t reference = item % split.groups; reference < bank;
             reference += split.groups) {
            const std::size_t line =
                (segment.channel * split.rows + segment.row) * bank + reference;
            std::byte* out =
                static_cast<std::byte*>(batch.out[line / lines_per_output]) +
                (line % lines_per_output * batch.bins + segment.first_bin) * size_of(plan_.output);
            upcoming.output = {out, out + (prefetch ? segment.bins * size_of(plan_.output) : 0)};
            const Sample* spectrum = filter(batch, segment, turn, reference);
            if (mixed_turns) {
                sum_turns(batch, segment, reference, scratch);
            } else if (bank > 1) {
                transform_.inverse(scratch.spectrum.data(), spectrum, points, upcoming);
            } else {
                transform_.convolve(points, spectrum, upcoming);
                // One such sample spoils every point.
                if (batch.lost != nullptr && !std::isfinite(points[0].real())) {
                    load_finite(batch, segment, scratch);
                    transform_.convolve(points, spectrum, upcoming);
                }
            }
            write(mixed_turns ? scratch.sum.data() : points, segment.bins, scratch, out);
        }
    }
}

} // namespace pulsecomp::backend::cpu
