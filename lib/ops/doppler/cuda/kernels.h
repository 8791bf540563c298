#pragma once

// The Doppler kernels and their parameters, for both nvcc and the host compiler.

#include "device/cuda/kernel.h"
#include "device/dft.h"

#include <vector_types.h>

namespace pulsecomp::backend::cuda {

/// A batch's maps, which are numbered `[group][interval]`, and the pulses that they come from.
struct MapLayout {
    const float2* pulses = nullptr; ///< `[channel][pulse][column]`; null if maps are the input.
    float* power = nullptr;
    std::int64_t channel_pitch = 0;
    std::int64_t group_pitch = 0; ///< In `power`.
    int rows = 0;
    int columns = 0;
    int step = 0;
    int looks = 1;
    int intervals = 0;
    int maps = 0;
    int length = 0; ///< Of the window.
    int taps = 1;   ///< Of the canceller.
    float canceller[3] = {};

    PULSECOMP_ANYWHERE float* power_of(int map) const {
        return power + map / intervals * group_pitch +
               std::int64_t{map % intervals} * rows * columns;
    }

    PULSECOMP_ANYWHERE const float2* pulses_of(int map, int look) const {
        return pulses + (map / intervals * looks + look) * channel_pitch +
               std::int64_t{map % intervals} * step * columns;
    }

    /// The canceller's output for the pulse at `x`.
    PULSECOMP_ANYWHERE float2 cancelled(const float2* x) const {
        float2 sum = *x;
        if (taps > 1) {
            sum = {sum.x + canceller[1] * x[columns].x, sum.y + canceller[1] * x[columns].y};
        }
        if (taps > 2) {
            x += std::int64_t{2} * columns;
            sum = {sum.x + canceller[2] * x->x, sum.y + canceller[2] * x->y};
        }
        return sum;
    }
};

struct DopplerParams {
    Stamp stamp;
    MapLayout layout;
    /// The window, times the phase ramp that moves zero Doppler to the middle row, and any chirp.
    /// Zeros pad it to the size of the transform.
    const float2* weights = nullptr;
    const float2* twiddles = nullptr;
    const float2* chirp_spectrum =
        nullptr; ///< `[point][thread]`, as the transform leaves its bins.
    /// Around cuFFT: `[row][width]`, where the columns of every look of every map lie side by side.
    float2* signal = nullptr;
    float2* spectrum = nullptr;
    std::int64_t width = 0;
    /// The fused kernel adds one look to the map in each launch. A loop over them would spill.
    int look = 0;
};

inline constexpr int smallest_doppler = 16;
inline constexpr int largest_doppler = 4096;

/// Canceller, window, transform and power in one pass. Plain, it serves exactly `size` rows. With
/// `chirp` it is Bluestein's convolution, which serves any number up to half of `size`.
Kernel doppler_kernel(int size, bool chirp);

/// The passes before and after cuFFT, with one thread for each value that they write.
Kernel doppler_window_kernel();
Kernel doppler_power_kernel();

} // namespace pulsecomp::backend::cuda
