#include "ops/cfar/peak_fit.h"

#include <cmath>

namespace pulsecomp {
namespace {

/// Noise can make the wrong cell the greatest, so shapes reach a little past half a cell.
constexpr double shape_step = 1.0 / 16;
constexpr int shapes_per_side = 11;

Beside pair_at(const backend::Hit& hit, std::size_t first) {
    return {{{hit.neighbours[first][0], hit.neighbours[first][1]},
             {hit.neighbours[first + 1][0], hit.neighbours[first + 1][1]}}};
}

/// As for a Gaussian peak.
double offset_from_magnitudes(const Beside& beside) {
    double before = std::abs(beside[0]);
    double after = std::abs(beside[1]);
    // A neighbour of 0 has no logarithm; there the parabola goes through the magnitudes.
    const bool logs = before > 0 && after > 0;
    before = logs ? std::log(before) : before - 1;
    after = logs ? std::log(after) : after - 1;
    return before + after < 0 ? std::clamp((before - after) / (2 * (before + after)), -0.5, 0.5)
                              : 0;
}

} // namespace

Beside doppler_neighbours(const backend::Hit& hit) {
    return pair_at(hit, 0);
}

Beside range_neighbours(const backend::Hit& hit) {
    return pair_at(hit, 2);
}

PeakFit::PeakFit(const std::function<std::complex<double>(double)>& response) {
    for (int step = -shapes_per_side; step <= shapes_per_side; ++step) {
        const double cell = -step * shape_step;
        const std::complex<double> peak = response(cell);
        shapes_.push_back({response(cell - 1) / peak, response(cell + 1) / peak});
    }
}

double PeakFit::offset(const Beside& beside) const {
    if (shapes_.empty()) {
        return offset_from_magnitudes(beside);
    }
    double best = 0;
    double least = INFINITY;
    for (std::size_t i = 0; i + 1 < shapes_.size(); ++i) {
        // The nearest point on the line from this shape to the next.
        double length = 0;
        double along = 0;
        double distance = 0;
        for (std::size_t side = 0; side < 2; ++side) {
            if (std::isfinite(std::norm(beside[side]))) {
                const auto line = shapes_[i + 1][side] - shapes_[i][side];
                const auto gap = beside[side] - shapes_[i][side];
                length += std::norm(line);
                along += (gap * std::conj(line)).real();
                distance += std::norm(gap);
            }
        }
        constexpr double no_change = 1e-18;
        const double part = std::clamp(along / length, 0.0, 1.0);
        distance += part * (part * length - 2 * along);
        if (length > no_change && distance < least) {
            least = distance;
            best = (static_cast<double>(i) + part - shapes_per_side) * shape_step;
        }
    }
    return best;
}

void sort_hits(std::vector<backend::Hit>& hits, std::size_t columns) {
    std::ranges::sort(hits, {}, [columns = static_cast<std::uint32_t>(columns)](const auto& hit) {
        return std::pair(hit.cell % columns, hit.cell);
    });
}

std::vector<backend::Hit> sorted_hits(const backend::Report& report,
                                      const backend::CfarPlan& plan) {
    std::vector<backend::Hit> hits(report.hits(),
                                   report.hits() + std::min<std::size_t>(report.found, plan.cap));
    sort_hits(hits, plan.columns);
    return hits;
}

Detection to_detection(const backend::Hit& hit, const backend::MapShape& shape, double level,
                       double doppler_offset, double range_offset) {
    const std::size_t row = hit.cell / shape.columns;
    const auto rows = static_cast<double>(shape.rows);
    const double doppler = static_cast<double>(row) + doppler_offset;
    return {.doppler_bin = doppler - rows * std::floor((doppler + 0.5) / rows),
            .range_bin = static_cast<double>(hit.cell % shape.columns) + range_offset,
            .snr_db = 10 * std::log10(hit.ratio * level),
            .power = hit.power};
}

} // namespace pulsecomp
