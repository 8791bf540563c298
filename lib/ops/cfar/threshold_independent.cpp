#include "ops/cfar/threshold_factor.h"

#include <boost/math/quadrature/gauss_kronrod.hpp>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/tools/roots.hpp>

#include <algorithm>
#include <cmath>

namespace pulsecomp {
namespace {

namespace math = boost::math;
using InDouble = math::policies::policy<math::policies::promote_double<false>>;

/// The probability that the noise estimate is below `level`, for cells of mean `looks`.
double estimate_below(const FactorGoal& goal, double cells, double level) {
    if (goal.rule == CfarWindow::Rule::rank) {
        const double rank = goal.rank * cells;
        const double cell = math::gamma_p(goal.looks, level, InDouble());
        return math::ibeta(rank, cells - rank + 1, cell, InDouble());
    }
    const double half = math::gamma_p(goal.looks * cells / 2, level * cells / 2, InDouble());
    return goal.rule == CfarWindow::Rule::greater_half ? half * half : half * (2 - half);
}

/// Integrates over the power of the cell under test.
double false_alarms(const FactorGoal& goal, double cells, double factor) {
    constexpr double negligible = 1e-5;
    const double low = math::gamma_p_inv(goal.looks, negligible * goal.pfa, InDouble());
    const double high = math::gamma_q_inv(goal.looks, negligible * goal.pfa, InDouble());
    const auto density = [&](double power) {
        return math::gamma_p_derivative(goal.looks, power, InDouble()) *
               estimate_below(goal, cells, power / factor);
    };
    return math::quadrature::gauss_kronrod<double, 31>::integrate(density, low, high, 10, 1e-4);
}

} // namespace

double independent_factor(const FactorGoal& goal, double cells) {
    // Cell over cell plus sum is beta-distributed.
    double rest = 0;
    const double share =
        math::ibetac_inv(goal.looks, goal.looks * cells, goal.pfa, &rest, InDouble());
    const double for_mean = cells * share / rest;
    if (goal.rule == CfarWindow::Rule::mean) {
        return for_mean;
    }
    const auto excess = [&](double factor) {
        return std::log(std::max(false_alarms(goal, cells, factor) / goal.pfa, 1e-30));
    };
    std::uintmax_t steps = 200;
    const auto [low, high] = math::tools::bracket_and_solve_root(
        excess, for_mean, 1.5, false, math::tools::eps_tolerance<double>(20), steps);
    return (low + high) / 2;
}

double known_noise_factor(double looks, double pfa) {
    return math::gamma_q_inv(looks, pfa, InDouble()) / looks;
}

double geometric_mean(double looks) {
    return std::exp(-1 / (2 * looks) - 1 / (12 * looks * looks));
}

double noise_quantile(double looks, double share) {
    return math::gamma_p_inv(looks, share, InDouble()) / looks;
}

} // namespace pulsecomp
