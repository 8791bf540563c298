#pragma once

// What the CFAR step finds in a map. nvcc reads this too.

#include "device/dft.h"

#include <cstdint>

namespace pulsecomp::backend {

/// A cell that is reported.
struct Hit {
    std::uint32_t cell; ///< `row * columns + column`.
    float ratio; ///< The weighted cell over its noise estimate, or if vetted over the noise's mean.
    float power;
    /// The neighbours at lower and higher Doppler, then at shorter and longer range: as
    /// `neighbour * conj(cell) / power`, real and imaginary. Without the complex cells, the real
    /// part is the ratio of the magnitudes. NaN past the edge, and unset unless grouping.
    float neighbours[4][2];
};

/// What a map's hits follow in memory. There is room for the plan's `cap` of them; past that, they
/// are the ones with the greatest ratio, and then the lowest cell. They are in no order.
struct Report {
    std::uint32_t found;
    std::uint32_t improper; ///< Not zero if the map has a cell that is negative or not finite.
    /// With vetting, the greatest RowSegment::brightest. No map is vetted unless that is finite.
    std::uint32_t brightest;
    std::uint32_t candidates; ///< Cells that the GPU vetted.

    PULSECOMP_ANYWHERE Hit* hits() { return reinterpret_cast<Hit*>(this + 1); }
    const Hit* hits() const { return reinterpret_cast<const Hit*>(this + 1); }
};

} // namespace pulsecomp::backend
