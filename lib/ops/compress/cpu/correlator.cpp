#include "ops/compress/cpu/correlator.h"

#include "device/magnitude.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>
#include <volk/volk.h>

#include <bit>
#include <cmath>
#include <ranges>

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

/// Roughly, in nanoseconds, for a full batch with FFTs of `size` points.
double batch_time(const CompressPlan& plan, std::size_t size) {
    const std::size_t hop = size - plan.taps.length + 1;
    // A live reference adds a forward transform for each row.
    const double live = plan.live ? 0.6 / static_cast<double>(ceil_div(plan.bins, hop)) : 0;
    const double each = Transform::convolution_time(size) * (1 + live);
    if (plan.stream) {
        return each * static_cast<double>(plan.bins) /
               static_cast<double>(std::min(hop, plan.bins));
    }
    const std::size_t segments = plan.channels * plan.rows * ceil_div(plan.bins, hop);
    // Other threads take tens of microseconds to join in.
    const std::size_t shared = std::max(segments, plan.threads / plan.slots);
    return std::min(each * static_cast<double>(segments),
                    each * static_cast<double>(shared * plan.slots) /
                            static_cast<double>(std::max(plan.threads, plan.slots)) +
                        20e3);
}

std::size_t fastest_size(const CompressPlan& plan) {
    std::size_t best = std::max(16UZ, std::bit_ceil(plan.taps.length));
    const std::size_t most = std::min(plan.span(), 16 * plan.taps.length + 1024);
    for (std::size_t size = 2 * best; size / 2 < most; size *= 2) {
        best = batch_time(plan, size) < batch_time(plan, best) ? size : best;
    }
    return best;
}

} // namespace

Correlator::Correlator(const CompressPlan& plan)
    : plan_(plan), transform_(fastest_size(plan)), hop_(hop_for(plan, transform_.size())) {
    check_host_memory("compression on the CPU", host_bytes());
    const std::size_t size = transform_.size();
    const std::size_t summing = plan.presum > 1 ? size : 0;
    for (std::size_t worker = 0; worker < plan.threads; ++worker) {
        scratch_.push_back(
            {AlignedSamples(size), AlignedSamples(plan.taps.bank > 1 ? size : 0),
             AlignedSamples(size), AlignedSamples(2 * summing), AlignedSamples(summing),
             plan.live ? std::make_optional<LiveFilter>(plan, transform_) : std::nullopt});
    }
    // VOLK picks each kernel on first use, without a lock.
    [[maybe_unused]] static const bool picked = [] {
        const Sample z;
        float x = 0;
        volk_32fc_magnitude_squared_32f(&x, &z, 1);
        return true;
    }();
}

std::size_t Correlator::host_bytes() const {
    const std::size_t most_busy =
        plan_.slots * plan_.channels * plan_.rows * plan_.taps.bank * ceil_div(plan_.bins, hop_);
    const std::size_t for_each_thread =
        2 + (plan_.taps.bank > 1 ? 1 : 0) + (plan_.presum > 1 ? 3 : 0) + (plan_.live ? 1 : 0);
    const std::size_t buffers =
        plan_.taps.count() + 1 + std::min(plan_.threads, most_busy) * for_each_thread;
    return (buffers * transform_.size() + plan_.taps.phases) * sizeof(Sample);
}

void Correlator::describe(StageInfo& info) const {
    info.method = fmt::format("simd {}", transform_.size());
    info.hop = hop_;
    info.host_bytes += host_bytes();
}

std::function<void()> Correlator::retune(const TapsPtr& taps) {
    const std::size_t size = transform_.size();
    auto spectra = std::make_shared<AlignedSamples>(taps->shape.count() * size);
    for_each_spectrum(taps->values, taps->shape.stored_length(), size,
                      [&](std::size_t index, const auto& natural) {
                          transform_.arrange(natural, spectra->data() + index * size);
                      });
    return [this, taps, spectra] {
        taps_ = taps;
        spectra_ = spectra;
    };
}

/// Pulses of one batch meet the same filter if this is the same for them.
std::size_t Correlator::filter_number(const Batch& batch, std::size_t pulse) const {
    if (plan_.live) {
        return plan_.live->shared ? 0 : pulse;
    }
    return plan_.taps.cycle == 1
               ? 0
               : cycle_index_of(batch, pulse, plan_.taps.period()) % plan_.taps.cycle;
}

Sample Correlator::phase(const Batch& batch, std::size_t pulse) const {
    return plan_.taps.phases == 0 ? 1
                                  : taps_->phases[cycle_index_of(batch, pulse, plan_.taps.phases)];
}

Correlator::Split Correlator::split(const Batch& batch) const {
    Split split;
    split.rows = ceil_div(batch[port::pulses].count, plan_.presum);
    split.segments = ceil_div(batch.bins, hop_);
    const std::size_t segments = batch[port::pulses].parts.size() * split.rows * split.segments;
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
    const Rows& pulses = batch[port::pulses];
    const std::size_t bytes = size_of(plan_.input);
    const auto [first, count] =
        extent(batch.start + static_cast<std::int64_t>(segment.first_bin - pulses.head_length),
               segment.bins, plan_.taps.length, pulses.length - pulses.head_length);
    const auto* in =
        pulses.data(segment.channel) + (segment.row * plan_.presum * pulses.stride + first) * bytes;
    return {in, in + count * bytes};
}

/// The segment's points of one pulse, up to its last sample. They are put in `signal` unless the
/// input already holds them so.
std::span<const Sample> Correlator::read(const Batch& batch, const Segment& segment,
                                         std::size_t pulse, Sample* signal) const {
    const Rows& pulses = batch[port::pulses];
    const std::size_t bytes = size_of(plan_.input);
    const std::int64_t start = batch.start + static_cast<std::int64_t>(segment.first_bin);
    const auto [first, count] = extent(start, segment.bins, plan_.taps.length, pulses.length);
    if (count == 0) {
        return {};
    }
    const auto zeros = static_cast<std::size_t>(std::max(-start, 0L));
    const std::size_t from_head =
        std::min(count, pulses.head_length - std::min(first, pulses.head_length));
    const auto* body =
        pulses.data(segment.channel) +
        (pulse * pulses.stride + first - std::min(first, pulses.head_length)) * bytes;
    if (plan_.input == InputFormat::cf32 && zeros + from_head == 0) {
        return {reinterpret_cast<const Sample*>(body), count};
    }
    Sample* out = std::fill_n(signal, zeros, Sample());
    if (from_head > 0) {
        convert(plan_.input, &pulses.head[(segment.channel * pulses.head_length + first) * bytes],
                from_head, out);
    }
    convert(plan_.input, body, count - from_head, out + from_head);
    return {signal, zeros + count};
}

/// Loads `points` with the sum of the row's pulses that meet the same filter as `pulse`.
void Correlator::load(const Batch& batch, const Segment& segment, std::size_t pulse,
                      Scratch& scratch, Sample* points) const {
    Sample* signal = scratch.signal.data();
    if (plan_.presum == 1) {
        const auto samples = read(batch, segment, pulse, signal);
        transform_.load(samples.data(), samples.size(), points);
        if (plan_.taps.phases > 0) {
            transform_.scale(points, phase(batch, pulse));
        }
        return;
    }
    using Wide = std::complex<double>;
    const std::span totals(reinterpret_cast<Wide*>(scratch.totals.data()),
                           segment.bins + plan_.taps.length - 1);
    std::ranges::fill(totals, 0);
    const std::size_t end = std::min((segment.row + 1) * plan_.presum, batch[port::pulses].count);
    for (std::size_t each = pulse; each < end; ++each) {
        if (filter_number(batch, each) != filter_number(batch, pulse)) {
            continue;
        }
        const auto samples = read(batch, segment, each, signal);
        if (const Wide factor = phase(batch, each); factor == 1.0) {
            std::transform(samples.begin(), samples.end(), totals.begin(), totals.begin(),
                           [](Sample x, Wide total) { return total + Wide(x); });
        } else {
            std::transform(samples.begin(), samples.end(), totals.begin(), totals.begin(),
                           [&](Sample x, Wide total) { return total + factor * Wide(x); });
        }
    }
    std::ranges::transform(totals, signal, [](auto x) { return Sample(x); });
    transform_.load(signal, totals.size(), points);
}

/// Loads the scratch points with one pulse, whose samples that are not finite become zeros.
void Correlator::load_finite(const Batch& batch, const Segment& segment, Scratch& scratch) const {
    Sample* signal = scratch.signal.data();
    const auto samples = read(batch, segment, segment.row, signal);
    const Sample factor = phase(batch, segment.row);
    std::ranges::transform(samples, signal, [&](Sample x) {
        if (std::isfinite(x.real()) && std::isfinite(x.imag())) {
            return x * factor;
        }
        mark_lost(batch, segment.row);
        return Sample();
    });
    transform_.load(signal, samples.size(), scratch.points.data());
}

const Sample* Correlator::filter(const Batch& batch, const Segment& segment, std::size_t pulse,
                                 std::size_t reference, Scratch& scratch) const {
    const TapShape& taps = plan_.taps;
    const std::size_t channel = (batch.first_channel + segment.channel) % taps.channels;
    const std::size_t set = channel * taps.cycle + (scratch.live ? 0 : filter_number(batch, pulse));
    const Sample* stored = spectra_->data() + (set * taps.bank + reference) * transform_.size();
    return scratch.live ? scratch.live->get(batch, pulse, *taps_, stored) : stored;
}

/// Leaves in `scratch.sum` the result for a row whose pulses meet different filters.
void Correlator::sum_products(const Batch& batch, const Segment& segment, std::size_t reference,
                              Scratch& scratch) const {
    Sample* sum = scratch.sum.data();
    Sample* term = scratch.points.data();
    std::fill_n(sum, transform_.size(), Sample());
    const std::size_t first = segment.row * plan_.presum;
    const auto number_of = [&](std::size_t pulse) { return filter_number(batch, pulse); };
    for (std::size_t pulse = first;
         pulse < std::min(first + plan_.presum, batch[port::pulses].count); ++pulse) {
        if (!std::ranges::contains(std::views::iota(first, pulse), number_of(pulse), number_of)) {
            Upcoming nothing;
            load(batch, segment, pulse, scratch, term);
            transform_.convolve(term, filter(batch, segment, pulse, reference, scratch), nothing);
            std::transform(term, term + transform_.size(), sum, sum, std::plus<>());
        }
    }
}

void Correlator::write(const Sample* points, std::size_t bins, Scratch& scratch,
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
                     std::size_t worker) {
    Scratch& scratch = scratch_[worker];
    const std::size_t bank = plan_.taps.bank;
    const Rows& output = batch[port::compressed];
    const std::size_t lines_per_output =
        batch[port::pulses].parts.size() * split.rows * bank / std::max(output.parts.size(), 1UZ);
    const bool mixed_filters =
        plan_.presum > 1 && (plan_.live ? !plan_.live->shared : plan_.taps.cycle > 1);
    const bool prefetch =
        transform_.size() >= least_to_prefetch && transform_.size() <= most_to_prefetch;
    Sample* points = scratch.points.data();

    const std::size_t end = std::min((piece + 1) * split.items_per_piece, split.items);
    for (std::size_t item = piece * split.items_per_piece; item < end; ++item) {
        const Segment segment = locate(batch, split, item);
        const std::size_t pulse = segment.row * plan_.presum;
        Upcoming upcoming;
        if (prefetch && item + 1 < (plan_.threads == 1 ? split.items : end)) {
            upcoming.input = input_of(batch, locate(batch, split, item + 1));
        }
        if (!mixed_filters) {
            load(batch, segment, pulse, scratch, bank > 1 ? scratch.spectrum.data() : points);
        }
        if (!mixed_filters && bank > 1) {
            transform_.forward(scratch.spectrum.data(), upcoming);
        }
        for (std::size_t reference = item % split.groups; reference < bank;
             reference += split.groups) {
            const std::size_t line =
                (segment.channel * split.rows + segment.row) * bank + reference;
            std::byte* out =
                output.data(line / lines_per_output) +
                (line % lines_per_output * batch.bins + segment.first_bin) * size_of(plan_.output);
            upcoming.output = {out, out + (prefetch ? segment.bins * size_of(plan_.output) : 0)};
            const Sample* spectrum = filter(batch, segment, pulse, reference, scratch);
            if (mixed_filters) {
                sum_products(batch, segment, reference, scratch);
            } else if (bank > 1) {
                transform_.inverse(scratch.spectrum.data(), spectrum, points, upcoming);
            } else {
                transform_.convolve(points, spectrum, upcoming);
                // One such sample spoils every point.
                if (plan_.zeroes_bad_samples && !std::isfinite(points[0].real())) {
                    load_finite(batch, segment, scratch);
                    transform_.convolve(points, spectrum, upcoming);
                }
            }
            write(mixed_filters ? scratch.sum.data() : points, segment.bins, scratch, out);
        }
    }
}

} // namespace pulsecomp::backend::cpu
