#pragma once

#include "ops/cfar/cell_noise.h"
#include "ops/cfar/plan.h"

#include <pulsecomp/cfar.h>

namespace pulsecomp {

/// Throws std::invalid_argument unless the window and options suit a map of this shape.
CfarWindow make_window(Cells shape, Cells guard, Cells train, const CfarOptions& options);

/// Thresholds that give each cell the false-alarm probability `pfa` in this noise.
backend::Thresholds make_thresholds(CfarWindow window, double pfa, std::size_t looks,
                                    const AxisNoise& doppler, const AxisNoise& range);

/// A window's noise estimate in noise of mean 1, given many training cells.
double estimate_level(const CfarWindow& window, std::size_t looks);

} // namespace pulsecomp
