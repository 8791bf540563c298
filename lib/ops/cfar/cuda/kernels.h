#pragma once

// The CFAR kernels and their parameters, for both nvcc and the host compiler.

#include "ops/cfar/report.h"
#include "ops/cfar/vetting/vetting.h"
#include "ops/doppler/cuda/kernels.h"

namespace pulsecomp::backend::cuda {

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
    const float2* phasors = nullptr; ///< As doppler_phasors().
    std::byte* reports = nullptr;
    std::size_t report_bytes = 0;
    unsigned cap = 0;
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
