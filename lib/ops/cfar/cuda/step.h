#pragma once

// The steps of a map stage that follow compression. Their card must be current in every call.

#include "device/cuda/card.h"
#include "device/cuda/cufft_plan.h"
#include "device/cuda/queue.h"
#include "ops/cfar/cuda/kernels.h"

namespace pulsecomp::backend::cuda {

/// From compressed pulses to power maps: one kernel where it fits, and else cuFFT.
class DopplerStep {
public:
    DopplerStep(const MapPlan& plan, const Card& card);

    void enqueue(const MapLayout& layout, const Queue& queue) const;
    std::string method() const;
    std::size_t device_bytes() const { return 2 * signal_.size(); }

private:
    Kernel kernel_;
    Memory weights_, twiddles_, chirp_spectrum_;
    std::size_t width_ = 0;
    Memory signal_, spectrum_;
    std::optional<CufftPlan> cufft_;
};

/// From power maps to reports.
class CfarStep {
public:
    CfarStep(const MapPlan& plan, const Card& card);

    void enqueue(const MapLayout& layout, LostPulses lost, std::byte* reports, bool clear_rest,
                 const Queue& queue) const;
    std::size_t device_bytes() const {
        return keys_.size() + factors_.size() + thinned_.size() + ratios_.size() +
               segments_.size() + candidates_.size();
    }

private:
    void prepare_vetting(const MapPlan& plan, const Card& card);

    Kernel survey_ = survey_kernel();
    Kernel search_;
    Kernel pick_ = pick_kernel();
    Kernel vet_cells_ = vet_kernel();
    Kernel report_ = report_kernel();
    CfarParams params_;
    Memory counts_, keys_, doppler_window_, turns_;
    Memory row_weights_, column_weights_, factors_, row_kinds_, least_factors_;
    bool dense_;
    std::optional<VetParams> vet_;
    Memory tables_, thinned_, ratios_, segments_, candidates_;
    std::size_t resident_warps_ = 1; ///< Of the vetting, on the whole card.
};

} // namespace pulsecomp::backend::cuda
