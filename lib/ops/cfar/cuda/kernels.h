#pragma once

// The Doppler and CFAR kernels and their parameters, for both nvcc and the host compiler.

#include "device/cuda/kernel.h"
#include "ops/cfar/plan.h"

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
    /// The window, times the turn that moves zero Doppler to the middle row, and any chirp.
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

struct CfarParams {
    Stamp stamp;
    MapLayout layout;
    CfarWindow window;
    const float* row_weights = nullptr;
    const float* column_weights = nullptr;
    const float* factors = nullptr;
    const int* row_kinds = nullptr;
    const float* least_factors = nullptr; ///< For each column.
    unsigned tiles_down = 1;
    unsigned tiles_across = 1;

    /// For each map. They must start as zeros.
    Report* counts = nullptr;
    /// `[map][cells]`: each hit as a number that is greater for the one to keep.
    std::uint64_t* keys = nullptr;
    /// If the maps are vetted, the search makes no keys but leaves its proposals in these.
    RowSegment* segments = nullptr;
    float* ratios = nullptr;

    const float* doppler_window = nullptr;
    const float2* turns = nullptr; ///< `exp(-2 pi j n / rows)`.
    LostPulses lost;
    std::byte* reports = nullptr;
    std::size_t report_bytes = 0;
    unsigned cap = 0;
    /// Clears the room that a report does not use, so that all of it may be copied.
    bool clear_rest = false;
};

inline constexpr int cfar_tile_rows = 4;
inline constexpr int cfar_tile_columns = 256;

/// Finds the hits in one tile for each thread block.
Kernel cfar_kernel(const CfarWindow& window);

/// The tiles of the quicker search, which clears nearly every cell with a bound on its sum.
struct Screen {
    static constexpr int threads = 256;
    static constexpr int bands = 4; ///< In a tile.
    static constexpr int run = 4;   ///< Columns that the bound takes at a time.
    static constexpr int most_reach = 64;
};
Kernel screen_kernel(const CfarWindow& window);

/// For the survey of the maps, which comes before any search, and the vetting, which follows it.
struct VetParams {
    Stamp stamp;
    MapLayout layout;
    CfarWindow window;
    Vetting vetting;
    /// Its cells are in the layout, but for those that are thinned out.
    VettedMap first_map;
    Report* counts = nullptr;
    Candidate* candidates = nullptr; ///< `[map][searched cells]`.
    std::uint64_t* keys = nullptr;
    unsigned blocks = 1; ///< For each map.
};

inline constexpr int vet_warps = 4;   ///< In a thread block.
inline constexpr int survey_run = 16; ///< Segments.

PULSECOMP_ANYWHERE inline int survey_runs(const CfarWindow& window) {
    return (segments_in(window) + survey_run - 1) / survey_run;
}

/// A warp takes one run of one row.
Kernel survey_kernel();
/// A warp takes 32 rows of one strip.
Kernel pick_kernel();
/// A map's warps, however many, share its candidates.
Kernel vet_kernel();

/// Writes one map's report for each thread block.
Kernel report_kernel();

} // namespace pulsecomp::backend::cuda
