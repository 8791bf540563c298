#pragma once

#include "ops/doppler/plan.h"
#include "runtime/array_runner.h"

namespace pulsecomp {

/// Throws std::invalid_argument for the options that hurry a single pulse, which maps cannot obey.
void check_whole_intervals(const Options& options);

/// One call of a PulseDoppler or a Cfar, which it cuts into batches of whole intervals. A derived
/// class plans, describes and reads them.
class MapJob : public ArrayJob {
public:
    /// Each of the `intervals` adds `interval_samples`. Jobs with the same `design`, which is any
    /// number, may share their plans.
    MapJob(std::size_t intervals, std::size_t interval_samples, std::size_t design, bool on_card);

    Key key() const final { return {design_, on_card_, capacity_}; }
    bool suits(const Key& planned) const final;
    backend::OperationPtr plan(Target target, bool thorough) const final;
    std::size_t samples() const final { return intervals_ * interval_samples_; }
    std::size_t batches(const backend::Operation& operation, std::size_t hop) const final;
    std::size_t describe(const backend::Operation& operation, std::size_t hop, std::size_t number,
                         backend::Batch& batch) const final;

protected:
    virtual backend::OperationPtr plan_batches(std::size_t intervals, std::size_t slots,
                                               bool thorough) const = 0;
    /// The intervals in a full batch of one of its plans.
    virtual std::size_t full_batch(const backend::Operation& operation) const = 0;
    virtual void describe_intervals(const backend::Operation& operation, std::size_t first,
                                    std::size_t count, backend::Batch& batch) const = 0;

private:
    std::size_t most_in_batch(Target target) const;

    std::size_t intervals_;
    std::size_t interval_samples_;
    std::size_t design_;
    bool on_card_;
    /// The intervals that it plans for. A job that joins the plans of a larger one takes on that
    /// one's number, so that a plan which it adds to them is as good for both.
    mutable std::size_t capacity_;
};

} // namespace pulsecomp
