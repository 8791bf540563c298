#pragma once

#include "ops/cfar/plan.h"

#include <span>

namespace pulsecomp::backend {

/// CFAR on the caller's power maps, as an operation of its own. Its self-test searches noise, and
/// must find what the CPU does.
class CfarOperation final : public Operation {
public:
    explicit CfarOperation(CfarPlan plan);

    const CfarPlan plan;

    cpu::Steps cpu_steps() const override;
    cuda::Steps cuda_steps(const cuda::Card& card) const override;
    OperationPtr halved() const override;

    Batch test_batch(std::optional<std::size_t> hop) const override;
    void fill_test(const Batch& batch) const override;
    void check_test(const Batch& batch, const std::function<const Batch&()>& on_cpu) const override;
};

// What follows serves the self-test of every operation that ends with the CFAR step.

/// Fills a test batch's port, of `value_bytes` for each value, with the same noise each time.
/// Floats are `shape` of a number from 0 to 1. Without a `shape`, the values are random bits.
void fill_with_noise(const Rows& rows, std::size_t value_bytes, float (*shape)(float));

/// Throws wrong_result() unless each map of `batch` has about as many detections as in `right`.
void check_reports(const CfarPlan& plan, const Batch& batch, const Batch& right);

} // namespace pulsecomp::backend
