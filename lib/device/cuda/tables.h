#pragma once

// The constant tables that the FFT kernels read.

#include "device/cuda/fft_shape.h"

#include <pulsecomp/sample.h>

#include <vector>

namespace pulsecomp::backend::cuda {

/// The twiddles for both directions, as FftShape lays them out.
std::vector<Sample> twiddle_table(FftShape shape);

} // namespace pulsecomp::backend::cuda
