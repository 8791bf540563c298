#include "ops/compress/array_job.h"

#include <fmt/core.h>

#include <bit>
#include <utility>

namespace pulsecomp {
namespace {

/// Up to this many samples, reading and writing host memory from the kernel beats copying.
constexpr std::size_t most_for_one_launch = 1UZ << 16;
/// Rows longer than this are planned as streams, whatever their exact length.
constexpr std::size_t long_row = 1UZ << 21;

const backend::CompressPlan& plan_of(const backend::Operation& operation) {
    return static_cast<const backend::Compression&>(operation).plan;
}

} // namespace

CompressJob::CompressJob(const Shape& shape, const backend::TapsPtr& taps, const Options& options,
                         bool share_plans)
    : shape_(shape), taps_(taps), options_(options),
      gate_(checked_gate(shape.gate ? shape.gate : options.gate, shape.samples)),
      range_(shape.samples == 0 ? TapRange() : useful_taps(*taps, shape.samples, gate_)),
      // While a row has few segments, its exact length decides which FFT size wastes least.
      exact_(!share_plans && bins() <= std::max(long_row, 64 * range_.count)),
      pulses_given_(shape.pulses) {
    if (shape.pulses % options.presum != 0) {
        throw std::invalid_argument(fmt::format("presum is {}, which does not divide the {} pulses",
                                                options.presum, shape.pulses));
    }
    if (options.channels != 1 && options.channels != shape.channels) {
        throw std::invalid_argument(
            fmt::format("channels is {}, but the input has {}", options.channels, shape.channels));
    }
    if (taps->shape.channels > 1 && shape.channels % taps->shape.channels != 0) {
        check_calibrated_channels(*taps, shape.channels);
    }
    // Where the filters allow it, the channels join into one, which makes fuller batches.
    if (taps->shape.channels == 1 && shape.pulses % taps->shape.period() == 0 &&
        (!taps->live || shares_reference())) {
        shape_.pulses *= std::exchange(shape_.channels, 1);
    }
}

void CompressJob::set_arrays(const void* in, void* out) {
    const auto [references, count] = shape_.references;
    if (!taps_->live && references != nullptr) {
        throw std::invalid_argument("references with each call need a Live reference");
    }
    if (taps_->live && samples() > 0 &&
        (references == nullptr || (count != 1 && count != pulses_given_))) {
        throw std::invalid_argument(fmt::format(
            "a Live reference needs one row for each of the {} pulses, or one for them all, but "
            "{} came",
            pulses_given_, references == nullptr ? 0 : count));
    }
    in_ = in;
    out_ = out;
}

std::size_t CompressJob::bucket() const {
    return std::bit_ceil(rows()) * (exact_ ? bins() : std::bit_ceil(bins()));
}

ArrayJob::Key CompressJob::key() const {
    const std::size_t live = !taps_->live ? 0 : shares_reference() ? 1 : 2;
    return {range_.first,
            range_.count,
            exact_ ? bins() : 0,
            bucket(),
            std::bit_ceil(shape_.pulses / options_.presum),
            live};
}

backend::CompressPlan CompressJob::plan_for(std::size_t batch_samples, std::size_t slots) const {
    backend::CompressPlan plan = make_plan(*taps_, options_, bins());
    const std::size_t length = plan.taps.length = range_.count;
    if (plan.live) {
        plan.live->shared = shares_reference();
    }
    // A piece of a row must be long beside the reference, or the overlap is most of the work.
    const std::size_t piece = std::max(batch_samples / weight(), 8 * length);
    plan.stream = bins() > piece;
    if (plan.stream) {
        plan.bins = piece;
    } else {
        plan.rows = std::clamp(batch_samples / (weight() * (bins() + length / 2)), 1UZ,
                               std::bit_ceil(shape_.pulses / plan.presum));
        // Where rows share a key, make room for the longest of them.
        plan.stream = !exact_;
        plan.bins = plan.stream ? std::bit_ceil(bins()) : bins();
    }
    if (!plan.stream) {
        plan.overhang = shape_.samples - gate_.stop + taps_->lead - range_.first;
    }
    const bool one_batch = plan.rows >= rows() && plan.bins >= bins();
    plan.slots = one_batch ? 1 : slots;
    return plan;
}

backend::OperationPtr CompressJob::plan(Target target, bool /*thorough*/) const {
    backend::CompressPlan plan;
    if (target == Target::cpu) {
        plan = plan_for(1UZ << 22,
                        std::clamp(backend::cpu::thread_count(options_.threads), 2UZ, 16UZ));
    } else if (target == Target::gpu) {
        const std::size_t size = bucket() * weight();
        plan = plan_for(std::clamp(size / 8, 4 * most_for_one_launch, long_row), 4);
        plan.low_latency = size <= most_for_one_launch;
    } else {
        // Sums and live spectra pass through scratch memory. Otherwise only a launch's indices set
        // a limit.
        const bool live_rows = taps_->live && !shares_reference();
        plan = plan_for(1UZ << (options_.presum > 1 ? 24 : live_rows ? 25 : 30), 1);
    }
    return std::make_shared<backend::Compression>(
        plan, range_.count == taps_->shape.length
                  ? taps_
                  : std::make_shared<backend::Taps>(slice(*taps_, range_)));
}

CompressJob::Cut CompressJob::cut(const backend::CompressPlan& plan, std::size_t hop) const {
    const bool in_pieces = plan.bins < bins();
    const std::size_t piece = in_pieces && hop < plan.bins ? plan.bins / hop * hop : plan.bins;
    const std::size_t step = in_pieces ? 1 : plan.rows;
    return {step, ceil_div(shape_.pulses / plan.presum, step), piece, ceil_div(bins(), piece)};
}

std::size_t CompressJob::batches(const backend::Operation& operation, std::size_t hop) const {
    const Cut each = cut(plan_of(operation), hop);
    return shape_.channels * each.groups * each.pieces;
}

std::size_t CompressJob::describe(const backend::Operation& operation, std::size_t hop,
                                  std::size_t number, backend::Batch& batch) const {
    const backend::CompressPlan& plan = plan_of(operation);
    const Cut each = cut(plan, hop);
    const std::size_t bin = number % each.pieces * each.bins;
    const std::size_t first = number / each.pieces % each.groups * each.rows * plan.presum;
    const std::size_t pulses = std::min(each.rows * plan.presum, shape_.pulses - first);
    batch.first_channel = number / each.pieces / each.groups;
    batch.first_pulse = shape_.first_pulse + first;
    batch.bins = std::min(each.bins, bins() - bin);

    const std::size_t pulse = batch.first_channel * shape_.pulses + first;
    const void* in =
        static_cast<const std::byte*>(in_) + pulse * shape_.samples * size_of(plan.input);
    describe_pulses(plan, {&in, 1}, pulses, shape_.samples,
                    static_cast<std::int64_t>(gate_.start + bin + range_.first - taps_->lead),
                    batch);
    if (plan.live) {
        const std::size_t row_bytes = plan.taps.live_length * size_of(plan.live->format);
        describe_references(plan,
                            static_cast<const std::byte*>(shape_.references.samples) +
                                (shares_reference() ? 0 : first * row_bytes),
                            shares_reference() ? 1 : pulses, batch);
    }

    // Whole lines lie back to back, but a piece of a row has a part for each reference.
    backend::Rows& out = batch[backend::port::compressed];
    const std::size_t bank = plan.taps.bank;
    const std::size_t parts = each.pieces == 1 ? 1 : bank;
    out.set_dense(pulses / plan.presum * bank / parts, batch.bins);
    for (std::size_t part = 0; part < parts; ++part) {
        const std::size_t line = pulse / plan.presum * bank + part;
        out.add_part(out_, (line * bins() + bin) * size_of(plan.output));
    }
    return pulses * (each.pieces == 1 ? shape_.samples : batch.bins);
}

void CompressJob::take(const backend::Batch& batch, Monitor& monitor) {
    // Each pulse counts once, however many channels and pieces it has.
    if (!taps_->live || batch.first_channel != 0) {
        return;
    }
    const std::size_t first = batch.first_pulse - shape_.first_pulse;
    const std::size_t end = std::min(first + batch[backend::port::pulses].count, pulses_given_);
    std::size_t lost = 0;
    for (; pulses_seen_ < end; ++pulses_seen_) {
        lost += is_lost(batch, shares_reference() ? 0 : pulses_seen_ - first) ? 1 : 0;
    }
    if (lost > 0) {
        monitor.count_lost_pulses(lost);
    }
}

} // namespace pulsecomp
