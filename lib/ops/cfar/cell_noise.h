#pragma once

#include "ops/compress/plan.h"

#include <complex>
#include <cstddef>
#include <functional>
#include <vector>

namespace pulsecomp {

/// The noise along one axis of a map. A map's covariance is the product of its two axes'.
struct AxisNoise {
    /// Relative power of each cell. Empty where all are equal.
    std::vector<double> power;
    /// `E[z[i] * conj(z[j])]`. Empty where the cells are independent. On the Doppler axis the
    /// indices may run past either end.
    std::function<std::complex<double>(int i, int j)> covariance;
    /// Between cells `steady_begin <= i < steady_end` it depends only on their distance.
    int steady_begin = 0;
    int steady_end = 0;
    /// A cell with no more than this share of the greatest power counts as absent.
    double least_share = 0;
    /// Cells that are never tested. Empty for none.
    std::vector<bool> blind;
};

/// What to multiply each of the axis's cells by, to give them all one noise power. It is 0 for a
/// cell that is absent.
std::vector<float> cell_weights(const AxisNoise& noise, int cells);

/// The noise in `cells` of an axis's cells, of which number i is `pick(i)`. They must ascend.
AxisNoise thinned_noise(const AxisNoise& noise, int cells, const std::function<int(int)>& pick);

/// Equal cells, with `correlation[lag]` between them.
AxisNoise steady_noise(int cells, const std::vector<std::complex<double>>& correlation);

struct RangeNoise : AxisNoise {
    std::vector<double> offset_power; ///< Of each cell, for input that is all ones.
};

/// White noise after compression by `taps`, in the `gate` of a pulse of `samples`. Near the pulse's
/// ends only some of the taps see any. `taps` must outlive the result.
RangeNoise range_noise(const backend::Taps& taps, std::size_t samples, Gate gate);

/// White noise after `canceller`, `window` and a transform with zero Doppler in row `rows / 2`.
AxisNoise doppler_noise(const std::vector<double>& canceller, const std::vector<double>& window,
                        int rows);

} // namespace pulsecomp
