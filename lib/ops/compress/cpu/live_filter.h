#pragma once

#include "device/cpu/transform.h"
#include "ops/compress/plan.h"

#include <atomic>

namespace pulsecomp::backend::cpu {

/// Any thread may call it.
inline void mark_lost(const Batch& batch, std::size_t pulse) {
    std::atomic_ref(batch[port::lost].data<std::uint64_t>()[pulse])
        .store(batch.serial, std::memory_order_relaxed);
}

/// Makes the filter for one row of a Live reference, and keeps it for that row's other segments.
/// Each thread has its own.
class LiveFilter {
public:
    LiveFilter(const CompressPlan& plan, const Transform& transform);

    /// The windowed and scaled spectrum of the pulse's reference, times `stored`. If that reference
    /// is discarded, all zero or not finite, it marks the pulse as lost and gives zeros.
    const Sample* get(const Batch& batch, std::size_t pulse, const Taps& taps,
                      const Sample* stored);

private:
    const float* weights_for(const Batch& batch, std::size_t row, const Taps& taps);
    double load(const Batch& batch, std::size_t row, const Taps& taps);

    const Transform& transform_;
    AlignedSamples filter_;
    AlignedSamples samples_; ///< For a row that is not stored as Samples.
    std::vector<float> weights_;
    /// The batch's serial, the row and the stored filter that `filter_` was made from.
    std::tuple<std::uint64_t, std::size_t, const Sample*> made_for_;
};

} // namespace pulsecomp::backend::cpu
