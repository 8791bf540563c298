#include "ops/cfar/lost_cells.h"

#include "ops/cfar/peak_fit.h"
#include "ops/cfar/threshold_factor.h"

#include <cmath>
#include <numeric>
#include <stdexcept>

namespace pulsecomp {

LostCellMender::LostCellMender(const backend::Thresholds& thresholds, double pfa, std::size_t looks)
    : thresholds_(thresholds), window_(thresholds.window), pfa_(pfa),
      looks_(static_cast<double>(looks)) {}

/// Whether each cell has a lost one in its window, or next to it.
std::vector<bool> LostCellMender::near_lost(const std::vector<float>& map) const {
    const int reach = std::max(window_.reach_columns, 1);
    const int rows = std::max(window_.reach_rows, 1);
    std::vector<bool> near(map.size());
    for (int row = 0; row < window_.rows; ++row) {
        int marked = 0;
        for (int column = 0; column < window_.columns; ++column) {
            if (!std::isnan(map[row * window_.columns + column])) {
                continue;
            }
            const int first = std::max(marked, column - reach);
            marked = std::min(column + reach + 1, window_.columns);
            for (int other = row - rows; other <= row + rows; ++other) {
                const auto cells =
                    near.begin() + std::ptrdiff_t{window_.wrap(other)} * window_.columns;
                std::fill(cells + first, cells + marked, true);
            }
        }
    }
    return near;
}

/// For this many independent cells.
double LostCellMender::factor(CfarWindow::Rule rule, int cells) {
    const auto [entry, fresh] = factors_.try_emplace({rule, cells});
    if (fresh) {
        const double rank = static_cast<double>(window_.rank(cells)) / cells;
        entry->second = independent_factor({rule, pfa_, looks_, rank}, cells);
    }
    return entry->second;
}

std::optional<backend::Hit> LostCellMender::test(const std::vector<float>& map, int row,
                                                 int column) {
    training_.clear();
    window_.for_each_run(column, [&](int down, int begin, int end, bool /*is_before*/) {
        const float* centre = &map[window_.wrap(row + down) * window_.columns + column];
        std::copy_if(centre + begin, centre + end, std::back_inserter(training_),
                     [](float cell) { return !std::isnan(cell); });
    });
    const auto cells = static_cast<int>(training_.size());
    if (cells == 0) {
        return std::nullopt;
    }
    // The halves pool, as they do at the ends of the range axis.
    const bool ranked = window_.rule == CfarWindow::Rule::rank;
    double estimate = std::reduce(training_.begin(), training_.end(), 0.0) / cells;
    if (ranked) {
        std::ranges::nth_element(training_, training_.begin() + window_.rank(cells) - 1);
        estimate = training_[window_.rank(cells) - 1];
    }
    // The stored factor allows for the cells' correlation, which raises this one as much.
    const int all = window_.count(column);
    const double stored =
        thresholds_.factors[thresholds_.row_kinds[row] * window_.columns + column];
    const double allowance = stored * (ranked ? 1 : all) / factor(window_.rule_at(column), all);
    const int cell = row * window_.columns + column;
    if (!(map[cell] >
          allowance * factor(ranked ? window_.rule : CfarWindow::Rule::mean, cells) * estimate)) {
        return std::nullopt;
    }
    backend::Hit hit{
        static_cast<std::uint32_t>(cell), static_cast<float>(map[cell] / estimate), map[cell], {}};
    for (int side = 0; side < 4; ++side) {
        hit.neighbours[side][0] = window_.magnitude_beside(map.data(), cell, side);
    }
    return hit;
}

std::size_t LostCellMender::mend(std::vector<float> map, std::vector<backend::Hit>& hits) {
    std::size_t lost = 0;
    for (float& cell : map) {
        if (cell < 0) {
            throw std::invalid_argument(
                "power has a negative cell; CFAR needs linear power, not dB");
        }
        if (!std::isfinite(cell)) {
            cell = NAN;
            ++lost;
        }
    }
    const std::vector<bool> near = near_lost(map);
    std::erase_if(hits, [&](const backend::Hit& hit) { return near[hit.cell]; });
    for (int cell = 0; cell < std::ssize(map); ++cell) {
        const int row = cell / window_.columns;
        const int column = cell % window_.columns;
        if (near[cell] &&
            window_.reports(map.data(), thresholds_.column_weights.data(), row, column)) {
            if (const auto hit = test(map, row, column)) {
                hits.push_back(*hit);
            }
        }
    }
    sort_hits(hits, window_.columns);
    return lost;
}

} // namespace pulsecomp
