#include "ops/compress/stream.h"

#include "runtime/ring_size.h"
#include "runtime/stages.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <bit>

namespace pulsecomp {
namespace {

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

backend::Plan stream_plan(const StreamLayout& layout, const backend::Taps& taps,
                          const Options& options) {
    backend::Plan plan = make_plan(taps.shape, options, layout.gate.stop - layout.gate.start);
    plan.channels = options.channels;
    plan.stream = layout.continuous;
    plan.low_latency = wants_low_latency(options);
    if (options.threads == 0) {
        const std::size_t weight = plan.channels * taps.shape.bank * (1 + taps.shape.length / 4096);
        plan.threads = std::min(plan.threads, threads_for_a_source * weight);
    }

    std::size_t items = layout.usual_items;
    if (layout.continuous) {
        items =
            std::min(std::max(items, least_batch_for(taps.shape.length)), layout.ring_items / 4);
        plan.head = taps.lead;
    } else {
        plan.overhang = layout.item_samples - layout.gate.stop + taps.lead;
    }
    (layout.continuous ? plan.bins : plan.rows) = items;
    plan.slots = plan.low_latency ? 1 : std::min(most_slots, layout.ring_items / items);
    return plan;
}

} // namespace

StreamLayout::StreamLayout(const backend::Taps& taps, const Options& options,
                           std::optional<std::size_t> samples_per_pulse)
    : continuous(!samples_per_pulse), item_samples(samples_per_pulse.value_or(1)),
      bank(taps.shape.bank), outputs(options.channels * (continuous ? bank : 1)) {
    check_size("samples_per_pulse", item_samples, max_pulse_length);
    if (continuous && (options.gate || options.presum > 1)) {
        throw std::invalid_argument("gate and presum work on pulses; use pulse_compressor");
    }
    gate = checked_gate(options.gate, item_samples);
    const std::size_t values = (gate.stop - gate.start) * (continuous ? 1 : bank);
    check_size("the number of values in an output item", values, max_pulse_length);
    check_size("the number of output ports", outputs, max_ports);
    in_item_bytes = item_samples * size_of(options.input_format);
    out_item_bytes = values * size_of(options.output);

    const auto fitting = [](std::size_t item_bytes, std::size_t ports) {
        return std::max(batch_bytes / ports, least_port_bytes) / item_bytes;
    };
    std::size_t usual = std::min(fitting(in_item_bytes * options.presum, options.channels),
                                 fitting(out_item_bytes, outputs));
    if (wants_low_latency(options)) {
        // A source that fills all the room it is offered, as a pipe's reader does, needs a small
        // ring too.
        usual = std::min(usual,
                         low_latency_samples / (item_samples * options.presum * options.channels));
    }
    usual_items = std::max<std::size_t>(usual, 1);
    const std::size_t batch = std::max(usual, continuous ? least_batch_for(taps.shape.length) : 1);
    ring_items = batch * (batch == usual ? most_slots : 4);
    check_ring(options.presum > 1 ? "input (four times presum pulses, at least)" : "input",
               options.channels, ring_items * options.presum, in_item_bytes, item_samples);
    check_ring("output", outputs, ring_items, out_item_bytes, values);
}

backend::Taps taps_for(const StreamLayout& layout, backend::Taps taps, const Options& options) {
    check_calibrated_channels(taps, options.channels);
    if (taps.shape.bank != layout.bank) {
        throw std::invalid_argument(fmt::format("the block's output is laid out for a bank of {}, "
                                                "but the reference is a bank of {}",
                                                layout.bank, taps.shape.bank));
    }
    if (!layout.continuous) {
        return slice(taps, useful_taps(taps, layout.item_samples, layout.gate));
    }
    if (taps.shape.cycle > 1) {
        throw std::invalid_argument("a reference for each pulse needs pulse_compressor");
    }
    if (taps.shape.length > layout.ring_items / 2) {
        throw std::invalid_argument(
            fmt::format("the reference has {} samples, but this block's rings allow {}; build the "
                        "block with its longest reference",
                        taps.shape.length, layout.ring_items / 2));
    }
    return taps;
}

StreamTuning tune_stream(const StreamLayout& layout, backend::Taps taps, const Options& options,
                         const std::shared_ptr<Monitor>& monitor) {
    StreamTuning tuning;
    tuning.taps = std::make_shared<const backend::Taps>(std::move(taps));
    tuning.plan = stream_plan(layout, *tuning.taps, options);
    auto stages = make_stages(tuning.plan, *tuning.taps, options, *monitor);
    tuning.pipeline = std::make_shared<Pipeline>(std::move(stages.gpu), std::move(stages.cpu),
                                                 tuning.plan.slots, options, monitor);
    return tuning;
}

} // namespace pulsecomp
