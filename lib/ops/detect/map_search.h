#pragma once

#include "ops/cfar/cell_noise.h"
#include "ops/cfar/plan.h"
#include "ops/detect/range_response.h"

#include <pulsecomp/doppler.h>

namespace pulsecomp {

/// What the compression and the Doppler filter of one job make of noise and of an echo.
struct MapResponse {
    Cells shape;
    std::size_t looks;
    AxisNoise doppler_noise;
    RangeNoise range_noise;
    const RangeResponse& range;
    const std::vector<double>& doppler_window;
    /// From the first sample of an echo in column 0 to the end of the receive window.
    std::size_t samples;
    /// From one pulse to the next.
    double samples_in_pri;
    bool real_samples;
};

/// How a map is searched for targets.
struct MapSearch {
    /// Takes the `guard`, `train` and `cfar` of `options`. Throws std::invalid_argument, naming
    /// the option, if they do not suit the map.
    MapSearch(const MapResponse& response, const DopplerOptions& options);

    /// In cells of the whole map.
    Cells guard;
    Cells train;
    std::shared_ptr<const backend::Thresholds> thresholds;
};

} // namespace pulsecomp
