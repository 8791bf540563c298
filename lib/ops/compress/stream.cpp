#include "ops/compress/stream.h"

#include "ops/compress/compression.h"
#include "runtime/ring_size.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <bit>

namespace pulsecomp {
namespace {

using backend::Compression;
namespace port = backend::port;

/// About 40 us on a PCIe 5 link, which hides the driver calls for the next batch.
constexpr std::size_t batch_bytes = std::size_t{2} << 20;
constexpr std::size_t least_port_bytes = std::size_t{256} << 10;
constexpr std::size_t low_latency_samples = 16384;
constexpr std::size_t most_slots = 6;
/// These keep up with a core that does nothing but write samples. More would slow it, since it must
/// take each line of its ring back from the core that last read it.
constexpr std::size_t threads_for_a_source = 8;

/// A batch is long beside the reference, or the overlap between batches is most of the work.
std::size_t least_batch_for(std::size_t length) {
    return std::bit_ceil(4 * length);
}

bool wants_low_latency(const Options& options) {
    return options.max_latency == 0 || options.resident;
}

const Compression& as_compression(const backend::Operation& operation) {
    return static_cast<const Compression&>(operation);
}

/// The items after its own that an output needs. Only a continuous stream has any.
std::size_t look_ahead(const backend::Operation& operation) {
    const Compression& compression = as_compression(operation);
    return compression.plan.stream ? compression.plan.taps.length - 1 - compression.taps->lead : 0;
}

} // namespace

std::optional<Live> live_input(const Reference& reference, const Options& options) {
    const Live* live = reference.live();
    if (live == nullptr) {
        return std::nullopt;
    }
    return Live{live->length, live->format.value_or(options.input_format)};
}

void check_live_input(const std::optional<Live>& input, const Reference& reference,
                      const Options& options) {
    const std::optional<Live> wanted = live_input(reference, options);
    if (!input && wanted) {
        throw std::invalid_argument("the block has no input for a Live reference; build it with "
                                    "that reference");
    }
    if (input && (!wanted || wanted->length != input->length || wanted->format != input->format)) {
        throw std::invalid_argument(
            fmt::format("the block takes a Live reference of {} samples from its last input, "
                        "which cannot change; build a new block for another reference",
                        input->length));
    }
}

CompressionCutter::CompressionCutter(const Reference& reference, Options options,
                                     std::optional<std::size_t> samples_per_pulse)
    : options_(std::move(options)), continuous_(!samples_per_pulse),
      item_samples_(samples_per_pulse.value_or(1)), live_(live_input(reference, options_)),
      history_(options_.channels) {
    check_kind(reference);
    backend::Taps taps = make_taps(reference, options_);
    lay_out(taps);
    first_operation_ = plan_taps(std::move(taps));
}

void CompressionCutter::check_kind(const Reference& reference) const {
    if (continuous_ && reference.live() != nullptr) {
        throw std::invalid_argument("a Live reference comes with each pulse, but a continuous "
                                    "stream has no pulses; use pulse_framer and pulse_compressor");
    }
    check_live_input(live_, reference, options_);
}

void CompressionCutter::lay_out(const backend::Taps& taps) {
    check_size("samples_per_pulse", item_samples_, max_pulse_length);
    if (continuous_ && (options_.gate || options_.presum > 1)) {
        throw std::invalid_argument("gate and presum work on pulses; use pulse_compressor");
    }
    gate_ = checked_gate(options_.gate, item_samples_);
    layout_.bank = taps.shape.bank;
    layout_.pulse_step = continuous_ ? 0 : options_.presum;
    layout_.outputs = options_.channels * (continuous_ ? layout_.bank : 1);
    const std::size_t values = (gate_.stop - gate_.start) * (continuous_ ? 1 : layout_.bank);
    check_size("the number of values in an output item", values, max_pulse_length);
    check_size("the number of output ports", layout_.outputs, max_ports);
    layout_.input_item_bytes.assign(options_.channels,
                                    item_samples_ * size_of(options_.input_format));
    if (live_) {
        layout_.input_item_bytes.push_back(live_->length * size_of(*live_->format));
    }
    layout_.output_item_bytes = values * size_of(options_.output);
    layout_.max_latency = Seconds(options_.max_latency);

    const auto fitting = [](std::size_t bytes, std::size_t ports) {
        return std::max(batch_bytes / ports, least_port_bytes) / bytes;
    };
    std::size_t usual = std::min(
        fitting(std::ranges::max(layout_.input_item_bytes) * options_.presum, options_.channels),
        fitting(layout_.output_item_bytes, layout_.outputs));
    if (wants_low_latency(options_)) {
        // A source that fills all the room it is offered, as a pipe's reader does, needs a small
        // ring too.
        usual = std::min(usual, low_latency_samples /
                                    (item_samples_ * options_.presum * options_.channels));
    }
    usual_outputs_ = std::max<std::size_t>(usual, 1);
    const std::size_t batch = std::max(usual, continuous_ ? least_batch_for(taps.shape.length) : 1);
    layout_.output_ring = batch * (batch == usual ? most_slots : 4);
    layout_.input_ring = layout_.output_ring * options_.presum;

    check_ring(options_.presum > 1 ? "input (four times presum pulses, at least)" : "input",
               options_.channels, layout_.input_ring, item_bytes(), item_samples_);
    if (live_) {
        check_ring("references", 1, layout_.input_ring, layout_.input_item_bytes.back(),
                   live_->length);
    }
    check_ring("output", layout_.outputs, layout_.output_ring, layout_.output_item_bytes, values);
}

backend::OperationPtr CompressionCutter::plan(const Reference& reference) {
    check_kind(reference);
    return plan_taps(make_taps(reference, options_));
}

backend::OperationPtr CompressionCutter::plan_taps(backend::Taps taps) const {
    check_calibrated_channels(taps, options_.channels);
    if (taps.shape.bank != layout_.bank) {
        throw std::invalid_argument(fmt::format("the block's output is laid out for a bank of {}, "
                                                "but the reference is a bank of {}",
                                                layout_.bank, taps.shape.bank));
    }
    if (!continuous_) {
        taps = slice(taps, useful_taps(taps, item_samples_, gate_));
    } else if (taps.shape.cycle > 1 || taps.shape.phases > 0) {
        throw std::invalid_argument("a reference for each pulse needs pulse_compressor");
    } else if (taps.shape.length > layout_.output_ring / 2) {
        throw std::invalid_argument(
            fmt::format("the reference has {} samples, but this block's rings allow {}; build the "
                        "block with its longest reference",
                        taps.shape.length, layout_.output_ring / 2));
    }

    backend::CompressPlan plan = make_plan(taps, options_, gate_.stop - gate_.start);
    plan.channels = options_.channels;
    plan.stream = continuous_;
    plan.low_latency = wants_low_latency(options_);
    if (options_.threads == 0) {
        // A Live reference takes a transform of its own for each pulse.
        const std::size_t filters = plan.channels * taps.shape.bank + (live_ ? 1 : 0);
        plan.threads =
            std::min(plan.threads, threads_for_a_source * filters * (1 + taps.shape.length / 4096));
    }
    std::size_t outputs = usual_outputs_;
    if (continuous_) {
        plan.bins = outputs = std::min(std::max(outputs, least_batch_for(taps.shape.length)),
                                       layout_.output_ring / 4);
        plan.head = taps.lead;
    } else {
        plan.rows = outputs;
        plan.overhang = item_samples_ - gate_.stop + taps.lead;
    }
    plan.slots = plan.low_latency ? 1 : std::min(most_slots, layout_.output_ring / outputs);
    return std::make_shared<Compression>(plan,
                                         std::make_shared<const backend::Taps>(std::move(taps)));
}

/// A whole stream that is shorter than the reference meets only some of its taps.
backend::OperationPtr CompressionCutter::plan_short_stream(const backend::Operation& operation,
                                                           std::size_t items) const {
    const Compression& usual = as_compression(operation);
    if (!continuous_ || items == 0 || items >= usual.plan.taps.length) {
        return nullptr;
    }
    const auto taps = std::make_shared<const backend::Taps>(
        slice(*usual.taps, useful_taps(*usual.taps, items, {0, items})));
    backend::CompressPlan plan = usual.plan;
    plan.taps = taps->shape;
    plan.bins = items;
    return std::make_shared<Compression>(plan, taps);
}

/// A longer lead waits until that much of the stream's past has been kept.
bool CompressionCutter::can_switch_to(const backend::Operation& next) const {
    coming_lead_ = as_compression(next).plan.head;
    return history_.size() >= std::min<std::uint64_t>(coming_lead_, consumed_) * item_bytes();
}

void CompressionCutter::start(bool resume) {
    if (!resume) {
        consumed_ = 0;
        history_ = History(options_.channels);
    }
    cut_ = consumed_;
    lost_.clear();
}

std::size_t CompressionCutter::ready(const backend::Operation& operation,
                                     StreamBuffers& /*buffers*/, StreamBuffers::Input input) {
    const std::size_t left = input.items - std::min<std::size_t>(input.items, cut_ - consumed_);
    if (input.ended) {
        return ceil_div(left, options_.presum); // The last sum may be short.
    }
    return (left - std::min(left, look_ahead(operation))) / options_.presum;
}

std::size_t CompressionCutter::input_for(const backend::Operation& operation,
                                         std::size_t outputs) const {
    return outputs * options_.presum + look_ahead(operation);
}

/// The rings are smaller than the layout asked for only if the user has capped them.
std::size_t CompressionCutter::full_batch(const backend::Operation& operation, std::size_t hop,
                                          std::size_t input_ring, std::size_t output_ring) const {
    const backend::CompressPlan& plan = as_compression(operation).plan;
    const std::size_t room = input_ring - std::min(input_ring, look_ahead(operation));
    const std::size_t outputs = std::clamp<std::size_t>(
        std::min(room / plan.presum, output_ring) / 2, 1, continuous_ ? plan.bins : plan.rows);
    return continuous_ && outputs >= hop ? outputs - outputs % hop : outputs;
}

StreamCutter::Cut CompressionCutter::cut(const backend::Operation& operation, const Source& source,
                                         std::size_t most, std::span<void* const> out,
                                         backend::Batch& batch) {
    const Compression& compression = as_compression(operation);
    const std::size_t items =
        std::min<std::uint64_t>(most * options_.presum, source.input.items - (cut_ - consumed_));
    batch.first_pulse = cut_;
    batch.bins = continuous_ ? items : compression.plan.bins;
    if (continuous_) {
        cut_samples(*compression.taps, source, batch);
    } else {
        cut_pulses(compression.plan, compression.taps->lead, source, items, batch);
    }
    backend::Rows& compressed = batch[port::compressed];
    compressed.set_dense(continuous_ ? 1 : most * layout_.bank, batch.bins);
    compressed.parts.assign(out.begin(), out.end());
    cut_ += items;
    return {most, items * item_samples_ * options_.channels};
}

/// Each channel is one row: the lead from the stream's past, and then the samples in the ring.
void CompressionCutter::cut_samples(const backend::Taps& taps, const Source& source,
                                    backend::Batch& batch) const {
    const std::size_t offset = cut_ - consumed_;
    backend::Rows& rows = batch[port::pulses];
    rows.head_length = std::min<std::uint64_t>(taps.lead, cut_);
    history_.recall(source.in, offset * item_bytes(), rows.head_length * item_bytes(), rows.head);
    const std::size_t needed = batch.bins + taps.shape.length - 1 - taps.lead;
    rows.set_dense(1, rows.head_length + std::min(source.input.items - offset, needed));
    for (const void* ring : source.in) {
        rows.add_part(ring, offset * item_bytes());
    }
    batch.start = -static_cast<std::int64_t>(taps.lead - rows.head_length);
}

void CompressionCutter::cut_pulses(const backend::CompressPlan& plan, std::size_t lead,
                                   const Source& source, std::size_t pulses,
                                   backend::Batch& batch) {
    const std::size_t offset = cut_ - consumed_;
    batch_in_.clear();
    for (std::size_t input = 0; input < source.in.size(); ++input) {
        batch_in_.push_back(static_cast<const std::byte*>(source.in[input]) +
                            offset * layout_.input_item_bytes[input]);
    }
    const auto start = static_cast<std::int64_t>(gate_.start) - static_cast<std::int64_t>(lead);
    describe_pulses(plan, std::span(batch_in_).first(options_.channels), pulses, item_samples_,
                    start, batch);
    if (live_) {
        describe_references(plan, batch_in_.back(), pulses, batch);
    }
    if (const std::size_t period = plan.taps.period(); period > 1) {
        auto* places = batch[port::cycle_index].make_table<std::uint32_t>(1, pulses);
        for (std::size_t pulse = 0; pulse < pulses; ++pulse) {
            places[pulse] =
                static_cast<std::uint32_t>(source.buffers.facts(offset + pulse).index % period);
        }
    }
}

void CompressionCutter::take(const backend::Operation& /*operation*/, const backend::Batch& batch,
                             Monitor& monitor) {
    if (!live_) {
        return;
    }
    const std::size_t before = lost_.size();
    for (std::size_t pulse = 0; pulse < batch[port::pulses].count; ++pulse) {
        if (is_lost(batch, pulse)) {
            lost_.push_back(batch.first_pulse + pulse);
        }
    }
    monitor.count_lost_pulses(lost_.size() - before);
}

std::size_t CompressionCutter::release(const backend::Operation& operation, std::size_t outputs,
                                       std::span<const void* const> in) {
    const std::size_t items = std::min<std::uint64_t>(outputs * options_.presum, cut_ - consumed_);
    released_lost_.clear();
    for (; !lost_.empty() && lost_.front() < consumed_ + items; lost_.pop_front()) {
        released_lost_.push_back(lost_.front() - consumed_);
    }
    const std::size_t keep = std::max(as_compression(operation).plan.head, coming_lead_);
    history_.add(in, items * item_bytes(), keep * item_bytes());
    consumed_ += items;
    return items;
}

} // namespace pulsecomp
