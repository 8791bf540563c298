#pragma once

#include "ops/compress/compression.h"
#include "runtime/array_runner.h"

namespace pulsecomp {

/// One call of a Compressor: how to plan for it, and how to cut it into batches. A batch is some
/// rows of one channel, or a piece of one row.
class CompressJob final : public ArrayJob {
public:
    /// Throws std::invalid_argument if the shape does not suit the taps or options. Both must
    /// outlive it. With `share_plans`, rows within a factor of two in length have the same key.
    CompressJob(const Shape& shape, const backend::TapsPtr& taps, const Options& options,
                bool share_plans = false);

    std::size_t bins() const { return gate_.stop - gate_.start; }
    std::size_t output_count() const { return rows() * taps_->shape.bank * bins(); }
    /// Call it before the job runs. Throws if the shape's references do not suit the taps.
    void set_arrays(const void* in, void* out);

    Key key() const override;
    backend::OperationPtr plan(Target target, bool thorough) const override;
    /// The larger of its input and its output.
    std::size_t samples() const override { return rows() * bins() * weight(); }
    Seconds cpu_time_per_sample() const override { return Seconds(1.5e-9); }
    std::size_t batches(const backend::Operation& operation, std::size_t hop) const override;
    std::size_t describe(const backend::Operation& operation, std::size_t hop, std::size_t number,
                         backend::Batch& batch) const override;
    void take(const backend::Batch& batch, Monitor& monitor) override;

private:
    /// How a plan cuts each channel: into `groups` of `rows`, and each into `pieces` of `bins`.
    struct Cut {
        std::size_t rows, groups, bins, pieces;
    };

    std::size_t rows() const { return shape_.channels * shape_.pulses / options_.presum; }
    std::size_t weight() const { return std::max(options_.presum, taps_->shape.bank); }
    bool shares_reference() const { return shape_.references.rows == 1; }
    std::size_t bucket() const;
    backend::CompressPlan plan_for(std::size_t batch_samples, std::size_t slots) const;
    Cut cut(const backend::CompressPlan& plan, std::size_t hop) const;

    Shape shape_;
    const backend::TapsPtr& taps_;
    const Options& options_;
    Gate gate_;
    TapRange range_;
    bool exact_;                  ///< Its plans suit only rows of this very length.
    std::size_t pulses_given_;    ///< In each channel, before any were joined into one.
    std::size_t pulses_seen_ = 0; ///< By take().
    const void* in_ = nullptr;
    void* out_ = nullptr;
};

} // namespace pulsecomp
