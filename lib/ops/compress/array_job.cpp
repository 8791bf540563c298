#include "ops/compress/array_job.h"

#include <fmt/core.h>

#include <bit>
#include <utility>

namespace pulsecomp {
namespace {

/// Up to this many samples, reading and writing host memory from the kernel beats copying.
constexpr std::size_t most_for_one_launch = std::size_t{1} << 16;
/// Rows longer than this are planned as streams, whatever their exact length.
constexpr std::size_t long_row = std::size_t{1} << 21;

} // namespace

ArrayJob::ArrayJob(const Shape& shape, const backend::Taps& taps, const Options& options,
                   bool share_plans)
    : shape_(shape), taps_(taps), options_(options),
      gate_(checked_gate(shape.gate ? shape.gate : options.gate, shape.samples)),
      range_(shape.samples == 0 ? TapRange() : useful_taps(taps, shape.samples, gate_)),
      // While a row has few segments, its exact length decides which FFT size wastes least.
      exact_(!share_plans && bins() <= std::max(long_row, 64 * range_.count)) {
    if (shape.pulses % options.presum != 0) {
        throw std::invalid_argument(fmt::format("presum is {}, which does not divide the {} pulses",
                                                options.presum, shape.pulses));
    }
    if (options.channels != 1 && options.channels != shape.channels) {
        throw std::invalid_argument(
            fmt::format("channels is {}, but the input has {}", options.channels, shape.channels));
    }
    if (taps.shape.channels > 1 && shape.channels % taps.shape.channels != 0) {
        check_calibrated_channels(taps, shape.channels);
    }
    if (taps.shape.channels == 1 && shape.pulses % taps.shape.cycle == 0) {
        shape_.pulses *= std::exchange(shape_.channels, 1);
    }
}

std::size_t ArrayJob::work() const {
    return rows() * bins() * std::max(options_.presum, taps_.shape.bank);
}

std::size_t ArrayJob::bucket() const {
    return std::bit_ceil(rows()) * (exact_ ? bins() : std::bit_ceil(bins()));
}

ArrayJob::Key ArrayJob::key() const {
    return {range_.first, range_.count, exact_ ? bins() : 0, bucket(),
            std::bit_ceil(shape_.pulses / options_.presum)};
}

backend::Plan ArrayJob::plan_for(std::size_t batch_samples, std::size_t slots) const {
    backend::TapShape taps = taps_.shape;
    taps.length = range_.count;
    backend::Plan plan = make_plan(taps, options_, bins());
    const std::size_t weight = std::max(plan.presum, taps.bank);
    // A piece of a row must be long beside the reference, or the overlap is most of the work.
    const std::size_t piece = std::max(batch_samples / weight, 8 * taps.length);
    plan.stream = bins() > piece;
    if (plan.stream) {
        plan.bins = piece;
    } else {
        plan.rows = std::clamp<std::size_t>(batch_samples / (weight * (bins() + taps.length / 2)),
                                            1, std::bit_ceil(shape_.pulses / plan.presum));
        // Where rows share a key, make room for the longest of them.
        plan.stream = !exact_;
        plan.bins = plan.stream ? std::bit_ceil(bins()) : bins();
    }
    if (!plan.stream) {
        plan.overhang = shape_.samples - gate_.stop + taps_.lead - range_.first;
    }
    const bool one_batch = plan.rows >= rows() && plan.bins >= bins();
    plan.slots = one_batch ? 1 : slots;
    return plan;
}

backend::Plan ArrayJob::cpu_plan() const {
    const std::size_t threads = backend::cpu::thread_count(options_.threads);
    return plan_for(std::size_t{1} << 22, std::clamp<std::size_t>(threads, 2, 16));
}

backend::Plan ArrayJob::gpu_plan() const {
    const std::size_t size = bucket() * std::max(options_.presum, taps_.shape.bank);
    backend::Plan plan = plan_for(std::clamp(size / 8, 4 * most_for_one_launch, long_row), 4);
    plan.low_latency = size <= most_for_one_launch;
    return plan;
}

backend::Plan ArrayJob::device_plan() const {
    // Presumming passes through scratch memory; otherwise only a launch's indices set a limit.
    return plan_for(std::size_t{1} << (options_.presum > 1 ? 24 : 30), 1);
}

template <class Visit>
void ArrayJob::for_each_part(const backend::Plan& plan, std::size_t hop, Visit visit) const {
    const bool cut = plan.bins < bins();
    const std::size_t piece = cut && hop < plan.bins ? plan.bins / hop * hop : plan.bins;
    const std::size_t step = cut ? 1 : plan.rows;
    const std::size_t rows = shape_.pulses / plan.presum;
    for (std::size_t channel = 0; channel < shape_.channels; ++channel) {
        for (std::size_t row = 0; row < rows; row += step) {
            for (std::size_t bin = 0; bin < bins(); bin += piece) {
                if (!visit(Part{channel, row, std::min(step, rows - row), bin,
                                std::min(piece, bins() - bin)})) {
                    return;
                }
            }
        }
    }
}

void ArrayJob::describe(const Part& part, const void* in, void* out, backend::Batch& batch) const {
    const std::size_t bank = taps_.shape.bank;
    const std::size_t pulse = part.channel * shape_.pulses + part.row * options_.presum;
    const auto start = static_cast<std::int64_t>(gate_.start + part.bin + range_.first) -
                       static_cast<std::int64_t>(taps_.lead);
    const backend::Extent read = backend::extent(start, part.bins, range_.count, shape_.samples);
    batch.in.assign(1, static_cast<const std::byte*>(in) +
                           (pulse * shape_.samples + read.first) * size_of(options_.input_format));
    batch.pulses = part.rows * options_.presum;
    batch.stride = shape_.samples;
    batch.samples = read.count;
    batch.start = start - static_cast<std::int64_t>(read.first);
    batch.bins = part.bins;
    batch.first_channel = part.channel;

    batch.out.resize(part.bins == bins() ? 1 : bank);
    for (std::size_t reference = 0; reference < batch.out.size(); ++reference) {
        const std::size_t line = pulse / options_.presum * bank + reference;
        batch.out[reference] =
            static_cast<std::byte*>(out) + (line * bins() + part.bin) * size_of(options_.output);
    }
}

void ArrayJob::run(Pipeline& pipeline, const backend::Plan& plan, const void* in, void* out,
                   std::size_t budget) const {
    const std::size_t cycle = taps_.shape.cycle;
    std::size_t done = 0;
    try {
        for_each_part(plan, pipeline.info().hop, [&](const Part& part) {
            if (pipeline.full()) {
                pipeline.finish();
            }
            backend::Batch& batch = pipeline.next();
            describe(part, in, out, batch);
            batch.turns.resize(cycle > 1 ? batch.pulses : 0);
            for (std::size_t p = 0; p < batch.turns.size(); ++p) {
                batch.turns[p] = static_cast<std::uint32_t>(
                    (shape_.first_pulse + part.row * plan.presum + p) % cycle);
            }
            pipeline.submit(batch.pulses * (part.bins == bins() ? shape_.samples : part.bins));
            done += batch.pulses * part.bins;
            return done < budget;
        });
        while (pipeline.in_flight() > 0) {
            pipeline.finish();
        }
    } catch (...) {
        pipeline.abandon();
        throw;
    }
    pipeline.take_events();
}

void ArrayJob::enqueue(backend::DeviceStage& stage, const backend::Plan& plan, const void* in,
                       void* out, void* stream) const {
    backend::Batch batch;
    for_each_part(plan, 1, [&](const Part& part) {
        describe(part, in, out, batch);
        stage.enqueue(batch, (shape_.first_pulse + part.row * plan.presum) % plan.taps.cycle,
                      stream);
        return true;
    });
}

} // namespace pulsecomp
