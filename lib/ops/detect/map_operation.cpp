#include "ops/detect/map_operation.h"

#include "ops/cfar/operation.h"

#include <fmt/core.h>

#include <cmath>
#include <ranges>

namespace pulsecomp::backend {
namespace {

void fill_with_samples(const Rows& rows, InputFormat format) {
    const bool floats = format == InputFormat::cf32 || format == InputFormat::rf32;
    fill_with_noise(rows, size_of(format), floats ? +[](float x) { return x - 0.5F; } : nullptr);
}

} // namespace

MapOperation::MapOperation(const CompressPlan& compression, DopplerPlan transform,
                           MapTuningPtr given)
    : tuning(std::move(given)), doppler(std::move(transform)), compress(compression) {
    slots = compress.slots;
    threads = compress.threads;
    provisional = !doppler.thorough;
    compress.rows = doppler.pulses_in(doppler.intervals);
    compress.zeroes_bad_samples = tuning->thresholds != nullptr;

    ports = input_ports(compress);
    ports.push_back(
        {port::compressed, Port::Role::internal, sizeof(Sample), compress.output_values()});
    ports.push_back(doppler.port(Port::Role::optional_output));
    if (compress.zeroes_bad_samples || compress.live) {
        ports.push_back({port::lost, Port::Role::report, sizeof(std::uint64_t), compress.rows});
    }
    if (tuning->thresholds) {
        cfar = {static_cast<const MapShape&>(doppler),
                tuning->thresholds,
                tuning->cap,
                doppler,
                slots,
                threads};
        ports.push_back(cfar->report_port());
    }
}

void MapOperation::size_batch(std::size_t intervals, Batch& batch) const {
    batch.bins = doppler.columns;
    batch[port::compressed].set_dense(compress.channels * doppler.pulses_in(intervals), batch.bins);
    batch[port::maps].set_dense(intervals * doppler.rows, batch.bins);
}

cpu::Steps MapOperation::cpu_steps() const {
    cpu::Steps steps{cpu::make_compress_step(compress), cpu::make_doppler_step(doppler)};
    if (cfar) {
        steps.push_back(cpu::make_cfar_step(*cfar));
    }
    return steps;
}

cuda::Steps MapOperation::cuda_steps(const cuda::Card& card) const {
    cuda::Steps steps;
    if constexpr (PULSECOMP_CUDA) {
        steps = {cuda::make_compress_step(compress, card), cuda::make_doppler_step(doppler, card)};
        if (cfar) {
            steps.push_back(cuda::make_cfar_step(*cfar, card));
        }
    }
    return steps;
}

OperationPtr MapOperation::halved() const {
    DopplerPlan smaller = doppler;
    smaller.intervals /= 2;
    return smaller.intervals > 0 ? std::make_shared<MapOperation>(compress, smaller, tuning)
                                 : nullptr;
}

Batch MapOperation::test_batch(std::optional<std::size_t> hop) const {
    const std::size_t intervals = hop ? 1 : doppler.intervals;
    const std::size_t pulses = doppler.pulses_in(intervals);
    Batch batch;
    size_batch(intervals, batch);
    describe_pulses(compress, std::vector<const void*>(compress.channels), pulses, compress.span(),
                    0, batch);
    if (compress.live) {
        batch[port::references].set_dense(pulses, compress.taps.live_length);
        batch[port::references].parts.resize(1);
    }
    batch[port::maps].parts.resize(doppler.groups);
    return batch;
}

void MapOperation::fill_test(const Batch& batch) const {
    fill_with_samples(batch[port::pulses], compress.input);
    if (compress.live) {
        fill_with_samples(batch[port::references], compress.live->format);
    }
}

void MapOperation::check_test(const Batch& batch,
                              const std::function<const Batch&()>& on_cpu) const {
    const Batch& expected = on_cpu();
    const std::size_t cells = doppler.intervals_in(batch) * doppler.cells();
    for (std::size_t group = 0; group < doppler.groups; ++group) {
        const std::span right(expected[port::maps].data<const float>(group), cells);
        const float* got = batch[port::maps].data<float>(group);
        const float tolerance = 1e-4F * std::ranges::max(right);
        for (std::size_t cell = 0; cell < cells && std::isfinite(tolerance); ++cell) {
            if (!(std::abs(got[cell] - right[cell]) <= tolerance)) {
                throw wrong_result(
                    fmt::format("map cell {} is {}, not {}", cell, got[cell], right[cell]));
            }
        }
    }
    if (cfar) {
        check_reports(*cfar, batch, expected);
    }
}

std::size_t count_lost(const Batch& batch, std::size_t first, std::size_t end) {
    return std::ranges::count_if(std::views::iota(first, end),
                                 [&](std::size_t pulse) { return is_lost(batch, pulse); });
}

} // namespace pulsecomp::backend
