#include "ops/compress/compression.h"

#include "ops/compress/row_window.h"

namespace pulsecomp::backend {

std::vector<Port> input_ports(const CompressPlan& plan) {
    std::vector<Port> ports{{port::pulses, Port::Role::input, size_of(plan.input),
                             plan.input_values(), plan.channels * plan.head}};
    if (plan.taps.period() > 1) {
        ports.push_back(
            {port::cycle_index, Port::Role::table, sizeof(std::uint32_t), plan.pulses()});
    }
    if (plan.live) {
        const std::size_t rows = plan.reference_rows();
        const std::size_t length = plan.taps.live_length;
        ports.push_back(
            {port::references, Port::Role::input, size_of(plan.live->format), rows * length});
        if (plan.live->follows_pulse()) {
            ports.push_back({port::window_weights, Port::Role::table, sizeof(float),
                             rows * floats_in_row_window + std::min(rows, length) * length});
        }
    }
    return ports;
}

void describe_pulses(const CompressPlan& plan, std::span<const void* const> channels,
                     std::size_t count, std::size_t samples, std::int64_t start, Batch& batch) {
    const Extent read = extent(start, batch.bins, plan.taps.length, samples);
    Rows& pulses = batch[port::pulses];
    for (const void* channel : channels) {
        pulses.add_part(channel, read.first * size_of(plan.input));
    }
    pulses.count = count;
    pulses.length = read.count;
    pulses.stride = samples;
    batch.start = start - static_cast<std::int64_t>(read.first);
}

Compression::Compression(const CompressPlan& planned, TapsPtr given)
    : plan(planned), taps(std::move(given)) {
    ports = input_ports(plan);
    ports.push_back(
        {port::compressed, Port::Role::output, size_of(plan.output), plan.output_values()});
    if (plan.live) {
        ports.push_back(
            {port::lost, Port::Role::report, sizeof(std::uint64_t), plan.reference_rows()});
    }
    slots = plan.slots;
    threads = plan.threads;
    low_latency = plan.low_latency;
}

cpu::Steps Compression::cpu_steps() const {
    return {cpu::make_compress_step(plan)};
}

cuda::Steps Compression::cuda_steps(const cuda::Card& card) const {
    if constexpr (PULSECOMP_CUDA) {
        return {cuda::make_compress_step(plan, card)};
    }
    return {};
}

std::unique_ptr<Stage> Compression::direct_stage(const cuda::Card& card) const {
    if constexpr (PULSECOMP_CUDA) {
        return cuda::make_mailbox_stage(plan, card);
    }
    return nullptr;
}

bool Compression::has_plan_of(const Operation& other) const {
    const auto* that = dynamic_cast<const Compression*>(&other);
    return that != nullptr && !plan.live && plan.taps == that->plan.taps &&
           taps->lead == that->taps->lead;
}

OperationPtr Compression::halved() const {
    CompressPlan smaller = plan;
    if (plan.rows > 1) {
        smaller.rows /= 2;
    } else if (plan.stream && plan.bins > std::max(2 * plan.taps.length, 8192UZ)) {
        smaller.bins /= 2;
    } else {
        return nullptr;
    }
    return std::make_shared<Compression>(smaller, taps);
}

} // namespace pulsecomp::backend
