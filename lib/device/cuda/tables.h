#pragma once

// The constant tables that the FFT kernels read.

#include "device/cuda/fft_shape.h"
#include "device/stage.h"

namespace pulsecomp::backend::cuda {

/// The twiddles for both directions, as FftShape lays them out.
std::vector<Sample> twiddle_table(FftShape shape);

/// The filters' spectra in the order that a fused kernel of shape `inner` holds its bins:
/// `[filter][outer position][inner]`. A transform that is not split has the default `outer`.
std::vector<Sample> arranged_spectra(const Taps& taps, FftShape inner, FftShape outer = {});

/// The filters' spectra in natural order, `[filter][size]`.
std::vector<Sample> natural_spectra(const Taps& taps, std::size_t size);

} // namespace pulsecomp::backend::cuda
