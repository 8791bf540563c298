#pragma once

#include "ops/cfar/cfar_window.h"

#include <complex>
#include <cstddef>
#include <optional>
#include <vector>

// The factor by which a cell must exceed its noise estimate: the mean of the training cells or of
// one half of them, or their ordered statistic.

namespace pulsecomp {

struct FactorGoal {
    CfarWindow::Rule rule = CfarWindow::Rule::mean;
    double pfa = 0;
    double looks = 1;
    /// The ordered statistic's rank as a share of the cells.
    double rank = 1;
};

/// The factor for `cells` independent training cells, which need not be a whole number.
double independent_factor(const FactorGoal& goal, double cells);

/// The factor for noise whose mean is known.
double known_noise_factor(double looks, double pfa);

/// The geometric mean of noise cells whose mean is 1.
double geometric_mean(double looks);

/// The quantile at `share` of noise cells whose mean is 1.
double noise_quantile(double looks, double share);

/// A window's cells along one axis.
struct WindowAxis {
    /// Ascending distances from the cell under test, with 0 among them.
    std::vector<int> offsets;
    int guard = 0;
    /// The cells' correlation matrix, by columns.
    std::vector<std::complex<double>> correlation;
};

/// The factor for Gaussian noise with these correlations, the cell under test included. The mean
/// has a formula. The other rules are integrated over `draws` seeded draws. Empty where the goal
/// is too extreme for either.
std::optional<double> correlated_factor(const FactorGoal& goal, const WindowAxis& doppler,
                                        const WindowAxis& range, std::size_t draws);

} // namespace pulsecomp
