#pragma once

#include "ops/cfar/plan.h"

#include <map>

namespace pulsecomp {

/// Searches again, on the host, the part of a map whose CFAR windows hold a NaN or infinite cell.
/// The backends' sums are spoiled there. One thread at a time may call it.
class LostCellMender {
public:
    /// `thresholds` were made for this `pfa` and `looks`, with no weights. They must outlive it.
    LostCellMender(const backend::Thresholds& thresholds, double pfa, std::size_t looks);

    /// Corrects the sorted `hits` of `map`, and returns how many cells are lost. Throws
    /// std::invalid_argument if a cell is negative.
    std::size_t mend(std::vector<float> map, std::vector<backend::Hit>& hits);

private:
    std::vector<bool> near_lost(const std::vector<float>& map) const;
    std::optional<backend::Hit> test(const std::vector<float>& map, int row, int column);
    double factor(CfarWindow::Rule rule, int cells);

    const backend::Thresholds& thresholds_;
    const CfarWindow& window_;
    double pfa_;
    double looks_;
    std::map<std::pair<CfarWindow::Rule, int>, double> factors_;
    std::vector<float> training_;
};

} // namespace pulsecomp
