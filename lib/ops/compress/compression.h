#pragma once

#include "ops/compress/taps.h"

namespace pulsecomp::backend {

/// Pulse compression as an operation of its own. Its self-test compresses impulses, whose answer
/// is known.
class Compression final : public Operation {
public:
    /// `taps` have the shape of the plan's.
    Compression(const CompressPlan& plan, TapsPtr taps);

    const CompressPlan plan;
    const TapsPtr taps;

    cpu::Steps cpu_steps() const override;
    cuda::Steps cuda_steps(const cuda::Card& card) const override;
    std::unique_ptr<Stage> direct_stage(const cuda::Card& card) const override;
    std::any coefficients() const override { return taps; }
    bool has_plan_of(const Operation& other) const override;
    OperationPtr halved() const override;

    Batch test_batch(std::optional<std::size_t> hop) const override;
    void fill_test(const Batch& batch) const override;
    void check_test(const Batch& batch, const std::function<const Batch&()>& on_cpu) const override;
};

// What follows serves every operation that begins with the compression step.

/// `pulses`, and then whichever of `references`, `cycle_index` and `window_weights` the plan needs.
std::vector<Port> input_ports(const CompressPlan& plan);

/// Describes the pulses of a batch whose `bins` are set. `channels` point at the first of `count`
/// pulses of `samples` each, and `start` is the sample that the first tap meets for the first bin.
/// Only the samples that are needed are copied to a GPU.
void describe_pulses(const CompressPlan& plan, std::span<const void* const> channels,
                     std::size_t count, std::size_t samples, std::int64_t start, Batch& batch);

/// Describes `count` rows of a Live reference. Where a row is a pulse padded with silence, it lays
/// the window over the pulse alone.
void describe_references(const CompressPlan& plan, const void* rows, std::size_t count,
                         Batch& batch);

/// Whether a finished batch, whose `lost` port is a report, lost this pulse.
inline bool is_lost(const Batch& batch, std::size_t pulse) {
    return batch[port::lost].data<std::uint64_t>()[pulse] == batch.serial;
}

} // namespace pulsecomp::backend
