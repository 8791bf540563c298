#pragma once

#include "ops/cfar/plan.h"

#include <pulsecomp/cfar.h>

#include <array>
#include <span>

namespace pulsecomp {

/// The cells before and after a peak, each over the peak's own. NaN where there is none.
using Beside = std::array<std::complex<double>, 2>;

Beside doppler_neighbours(const backend::Hit& hit);
Beside range_neighbours(const backend::Hit& hit);

/// Places a peak of known shape. Phase settles which side it lies on, where the magnitudes of a
/// critically sampled peak's neighbours are lost in noise.
class PeakFit {
public:
    /// For a peak that is smooth or of unknown shape: judges by magnitudes alone.
    PeakFit() = default;
    /// `response(x)` is the complex value of a cell that lies x cells after a target.
    explicit PeakFit(const std::function<std::complex<double>(double)>& response);

    /// How far the true peak is from its cell.
    double offset(const Beside& beside) const;

private:
    std::vector<Beside> shapes_;
};

/// By range and then Doppler.
void sort_hits(std::vector<backend::Hit>& hits, std::size_t columns);

/// The hits that a report holds, in that order.
std::vector<backend::Hit> sorted_hits(const backend::Report& report, const backend::CfarPlan& plan);

/// `hit` as a detection that lies these offsets from its cell. `level` is from estimate_level().
Detection to_detection(const backend::Hit& hit, const backend::MapShape& shape, double level,
                       double doppler_offset, double range_offset);

} // namespace pulsecomp
