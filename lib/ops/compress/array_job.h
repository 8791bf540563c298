#pragma once

#include "ops/compress/taps.h"
#include "runtime/pipeline.h"

#include <pulsecomp/compressor.h>

#include <array>

namespace pulsecomp {

/// The geometry of one call on an array: how to plan for it, and how to cut it into batches.
class ArrayJob {
public:
    /// Throws std::invalid_argument if the shape does not suit the taps or options.
    /// With `share_plans`, rows within a factor of two in length have the same key.
    ArrayJob(const Shape& shape, const backend::Taps& taps, const Options& options,
             bool share_plans = false);

    std::size_t bins() const { return gate_.stop - gate_.start; }
    std::size_t output_count() const { return rows() * taps_.shape.bank * bins(); }
    /// The size of the job in samples: the larger of its input and its output.
    std::size_t work() const;
    TapRange tap_range() const { return range_; }

    /// Jobs with equal keys can share their plans.
    using Key = std::array<std::size_t, 5>;
    Key key() const;

    backend::Plan cpu_plan() const;
    backend::Plan gpu_plan() const;
    /// For memory that is already on the GPU.
    backend::Plan device_plan() const;

    /// Compresses host memory, stopping early once `budget` samples are done.
    void run(Pipeline& pipeline, const backend::Plan& plan, const void* in, void* out,
             std::size_t budget = SIZE_MAX) const;
    void enqueue(backend::DeviceStage& stage, const backend::Plan& plan, const void* in, void* out,
                 void* stream) const;

private:
    /// Some rows of one channel, or a piece of one row.
    struct Part {
        std::size_t channel, row, rows, bin, bins;
    };

    std::size_t rows() const { return shape_.channels * shape_.pulses / options_.presum; }
    std::size_t bucket() const;
    backend::Plan plan_for(std::size_t batch_samples, std::size_t slots) const;
    template <class Visit>
    void for_each_part(const backend::Plan& plan, std::size_t hop, Visit visit) const;
    void describe(const Part& part, const void* in, void* out, backend::Batch& batch) const;

    Shape shape_;
    const backend::Taps& taps_;
    const Options& options_;
    Gate gate_;
    TapRange range_;
    bool exact_; ///< Its plans suit only rows of this very length.
};

} // namespace pulsecomp
