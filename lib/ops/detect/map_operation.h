#pragma once

#include "ops/cfar/peak_fit.h"
#include "ops/compress/compression.h"

namespace pulsecomp {

/// What follows from one reference. All but `taps` is for detection.
struct MapTuning {
    backend::TapsPtr taps;
    std::shared_ptr<const backend::Thresholds> thresholds = nullptr; ///< Null without detection.
    std::size_t cap = 0;                                             ///< As in CfarPlan.
    Cells guard = {};
    Cells train = {};
    double resolution = 1; ///< As in RangeResponse.
    PeakFit range_fit = {};
    /// Range bins by which a peak moves, for each radian of Doppler shift per sample.
    double coupling = 0;
};

using MapTuningPtr = std::shared_ptr<const MapTuning>;

namespace backend {

/// Compression, the Doppler transform and any CFAR, in one trip to the device. A batch holds the
/// pulses of whole intervals. Its self-test processes noise, and must give what the CPU does.
class MapOperation final : public Operation {
public:
    /// The rows of `compress` follow from the intervals of `doppler`.
    MapOperation(const CompressPlan& compress, DopplerPlan doppler, MapTuningPtr tuning);

    /// `operation`, which must be one of these.
    static const MapOperation& from(const Operation& operation) {
        return static_cast<const MapOperation&>(operation);
    }

    const MapTuningPtr tuning;
    const DopplerPlan doppler;
    CompressPlan compress;
    std::optional<CfarPlan> cfar;

    /// Gives a cleared batch's bins, compressed pulses and maps the sizes for this many intervals.
    void size_batch(std::size_t intervals, Batch& batch) const;

    cpu::Steps cpu_steps() const override;
    cuda::Steps cuda_steps(const cuda::Card& card) const override;
    std::any coefficients() const override { return tuning->taps; }
    OperationPtr halved() const override;

    Batch test_batch(std::optional<std::size_t> hop) const override;
    void fill_test(const Batch& batch) const override;
    void check_test(const Batch& batch, const std::function<const Batch&()>& on_cpu) const override;
};

/// How many of the pulses `first <= n < end` a finished batch lost. Its operation must detect, or
/// have a Live reference.
std::size_t count_lost(const Batch& batch, std::size_t first, std::size_t end);

} // namespace backend

} // namespace pulsecomp
