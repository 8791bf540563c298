#pragma once

// The CFAR step reads the port `maps` and writes `reports`. Where the maps are the Doppler step's,
// it also reads `compressed`, for the phases of the cells round each hit.

#include "ops/cfar/report.h"
#include "ops/cfar/vetting/vetting.h"
#include "ops/doppler/plan.h"

namespace pulsecomp::backend {

/// All that CFAR needs to know of one shape of map.
struct Thresholds {
    CfarWindow window;
    /// A cell times the weights of its row and column has the same noise power everywhere.
    std::vector<float> row_weights;
    std::vector<float> column_weights;
    /// `[kind][column]`: a weighted cell is over its threshold above this many times its training
    /// sum, or its ordered statistic. Infinite where a cell is not tested.
    std::vector<float> factors;
    std::vector<int> row_kinds;
    /// For each column, the least of its factors. Empty unless CfarWindow::band()'s bound clears
    /// so many cells that it pays to sum the windows of only the rest.
    std::vector<float> least_factors;

    /// For maps of our own making, whose response is known. All of the above then describes the
    /// columns that are searched. Without it, each cell that passes the window is a hit.
    std::optional<Vetting> vetting;
    std::vector<float> tables;

    /// Whether the window must be applied to all the cells.
    bool dense() const { return !vetting || !vetting->sparse(); }
};

struct CfarPlan : MapShape {
    std::shared_ptr<const Thresholds> thresholds;
    std::size_t cap = 0; ///< The hits that a report has room for.
    /// The step that makes the maps, unless they are the input.
    std::optional<DopplerPlan> doppler = std::nullopt;
    std::size_t slots = 1;
    std::size_t threads = 1;

    std::size_t report_bytes() const { return sizeof(Report) + cap * sizeof(Hit); }
    Port report_port() const { return {port::reports, Port::Role::report, report_bytes(), maps()}; }
    Report& report(const Batch& batch, std::size_t map) const {
        return *reinterpret_cast<Report*>(batch[port::reports].data() + map * report_bytes());
    }
};

namespace cpu {
std::shared_ptr<Step> make_cfar_step(const CfarPlan& plan);
} // namespace cpu

namespace cuda {
std::shared_ptr<Step> make_cfar_step(const CfarPlan& plan, const Card& card);
} // namespace cuda

} // namespace pulsecomp::backend
