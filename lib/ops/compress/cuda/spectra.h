#pragma once

// A reference as the compression kernels read it.

#include "device/cuda/fft_shape.h"
#include "device/cuda/resources.h"
#include "ops/compress/plan.h"

#include <vector_types.h>

namespace pulsecomp::backend::cuda {

/// The filters' spectra in the order that a fused kernel of shape `inner` holds its bins:
/// `[filter][outer position][inner]`. A transform that is not split has the default `outer`.
std::vector<Sample> arranged_spectra(const Taps& taps, FftShape inner, FftShape outer = {});

/// The filters' spectra in natural order, `[filter][size]`.
std::vector<Sample> natural_spectra(const Taps& taps, std::size_t size);

/// The card's copy of a reference: its spectra, and any phases or window.
class DeviceTaps {
public:
    /// Each filter's spectrum has this many `points`. The card must be current.
    DeviceTaps(const CompressPlan& plan, std::size_t points);

    /// Returns the step that replaces them in a stream's order. Any thread may call it.
    std::function<void(cudaStream_t)> upload(std::vector<Sample> spectra, const Taps& taps) const;

    const float2* spectra() const { return memory_.get<float2>(); }
    /// These two are null if the reference has none.
    const float2* phases() const {
        return weights_at_ > phases_at_ ? spectra() + phases_at_ : nullptr;
    }
    const float* weights() const {
        return has_weights_ ? reinterpret_cast<const float*>(spectra() + weights_at_) : nullptr;
    }
    std::size_t bytes() const { return memory_.size(); }

private:
    std::size_t phases_at_;
    std::size_t weights_at_;
    bool has_weights_;
    Memory memory_;
};

} // namespace pulsecomp::backend::cuda
