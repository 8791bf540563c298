// Thresholds for correlated cells. docs/detection.md derives the formulas.
//
// Everything rests on one distribution: the noise, tilted by exp(t * cell - s * training sum).
// Its normaliser is the moment-generating function that gives the mean's false-alarm probability,
// and draws from it are mostly near-false alarms, which is what the other rules' integrals need.

#include "ops/cfar/threshold_factor.h"

#include <boost/math/tools/toms748_solve.hpp>
#include <eigen3/Eigen/Cholesky>
#include <eigen3/Eigen/Eigenvalues>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>

namespace pulsecomp {
namespace {

using Eigen::Index;
using Matrix = Eigen::MatrixXcd;
using Rule = CfarWindow::Rule;

/// One axis as independent modes: its cells are `shapes * modes`, and the power in the cells that
/// are tilted is the sum of `gains * |modes|^2`.
struct Modes {
    /// Tilts the cells on `side` of the centre, which is -1 or 1, or all of them for 0.
    Modes(const WindowAxis& axis, int side) {
        // A little white noise keeps fully correlated cells solvable.
        constexpr double white = 1e-4;
        const Index size = std::ssize(axis.offsets);
        Matrix correlation = Eigen::Map<const Matrix>(axis.correlation.data(), size, size);
        Eigen::SelfAdjointEigenSolver<Matrix> solver(correlation);
        shapes = solver.eigenvectors();
        gains = solver.eigenvalues().cwiseMax(white);
        for (Index mode = 0; mode < size; ++mode) {
            shapes.col(mode) *= std::sqrt(gains[mode]);
        }
        if (side != 0) {
            Matrix tilted = shapes;
            for (Index i = 0; i < size; ++i) {
                tilted.row(i) *= axis.offsets[i] * side >= 0 ? 1.0 : 0.0;
            }
            solver.compute(Matrix(Matrix(tilted.adjoint()) * tilted));
            shapes = shapes * solver.eigenvectors();
            gains = solver.eigenvalues().cwiseMax(0);
        }

        std::vector<Index> guarded;
        for (Index i = 0; i < size; ++i) {
            const int offset = axis.offsets[i];
            cells += offset * side >= 0 ? 1 : 0;
            if (offset != 0 && offset * side >= 0 && std::abs(offset) <= axis.guard) {
                guarded.push_back(i);
            }
        }
        guarded.push_back(std::ranges::find(axis.offsets, 0) - axis.offsets.begin());
        guard = shapes(guarded, Eigen::indexing::all);
        guard_adjoint = guard.adjoint();
    }

    Matrix shapes;
    Eigen::VectorXd gains;
    Index cells = 0;
    /// The rows of `shapes` for the tilted guard cells, and last for the cell under test.
    Matrix guard;
    Matrix guard_adjoint;
};

/// The axis that a window's halves lie along.
bool splits_in_range(const WindowAxis& range) {
    return range.offsets.size() > 1;
}

/// A window, or the half of it on one `side`.
struct Box {
    Box(const WindowAxis& doppler, const WindowAxis& range, int side)
        : rows(doppler, splits_in_range(range) ? 0 : side),
          columns(range, splits_in_range(range) ? side : 0), side(side) {}

    Index guard_cells() const { return rows.guard.rows() * columns.guard.rows(); }
    double training_cells() const {
        return static_cast<double>(rows.cells * columns.cells - guard_cells());
    }

    Modes rows;
    Modes columns;
    int side;
};

/// The noise with its training sum tilted by `s`. Tilting the whole box only scales each mode, so
/// that is done first, and then undone for the few guard cells.
struct Tilt {
    Tilt(const Box& box, double s)
        : variance(1 / (1 + s * (box.rows.gains * box.columns.gains.transpose()).array())) {
        const Index height = box.rows.guard.rows();
        const Index width = box.columns.guard.rows();
        Matrix undo = Matrix::Identity(height * width, height * width);
        Matrix scaled(width, variance.cols());
        for (Index mode = 0; mode < variance.rows(); ++mode) {
            for (Index k = 0; k < variance.cols(); ++k) {
                scaled.col(k) = box.columns.guard.col(k) * (s * variance(mode, k));
            }
            const Matrix along = scaled * box.columns.guard_adjoint;
            for (Index a = 0; a < height; ++a) {
                for (Index b = 0; b <= a; ++b) {
                    undo.block(a * width, b * width, width, width) -=
                        box.rows.guard(a, mode) * box.rows.guard_adjoint(mode, b) * along;
                }
            }
        }
        const Eigen::LLT<Matrix> cholesky(undo);
        root = cholesky.matrixL();
        const Eigen::ArrayXd pivots = root.diagonal().real().array().square();
        log_determinant = pivots.log().sum() - variance.log().sum();
        cell = cholesky.info() == Eigen::Success ? 1 / pivots[pivots.size() - 1] - 1 : NAN;
    }

    Eigen::ArrayXXd variance; ///< Of each mode, with the whole box tilted.
    Matrix root;              ///< The Cholesky factor of I - s * (the guard cells' covariance).
    double log_determinant;   ///< Of I + s * (the training cells' covariance).
    double cell;              ///< s times the variance of the cell under test.
};

/// The test "cell > ratio * training sum" whose saddle point is at tilt `s`.
struct Saddle {
    Saddle(const Box& box, double s, double looks) : s(s) {
        constexpr double step = 0.05; // In log(s), as are the derivatives.
        const Tilt below(box, s * std::exp(-step));
        const Tilt at(box, s);
        const Tilt above(box, s * std::exp(step));
        const auto slope = [&](double Tilt::* f) { return (above.*f - below.*f) / (2 * step); };
        const auto bend = [&](double Tilt::* f) {
            return (above.*f - 2 * at.*f + below.*f) / (step * step);
        };
        const double rise = slope(&Tilt::cell);
        const double gap = looks * rise / (looks * slope(&Tilt::log_determinant) + 1);
        const double curvature = looks * (bend(&Tilt::cell) / gap + rise * rise / (gap * gap) -
                                          bend(&Tilt::log_determinant));
        ratio = at.cell + gap;
        const double stirling = 1 / (12 * looks);
        log_pfa = -looks * (at.log_determinant + std::log(gap / ratio)) -
                  std::log(2 * std::numbers::pi * curvature) / 2 - stirling;
    }

    double s;
    double ratio;
    double log_pfa;
};

std::optional<Saddle> saddle_for(const Box& box, double pfa, double looks) {
    bool lost = false;
    const auto excess = [&](double s) {
        const double value = Saddle(box, s, looks).log_pfa - std::log(pfa);
        lost = lost || !std::isfinite(value);
        return lost ? 0 : value;
    };
    const double guess = std::pow(pfa, -1 / (looks * box.training_cells() + looks)) - 1;
    std::uintmax_t steps = 60;
    const auto [low, high] = boost::math::tools::bracket_and_solve_root(
        excess, guess * std::sqrt(looks), 2.0, false, boost::math::tools::eps_tolerance<double>(9),
        steps);
    return lost ? std::nullopt : std::optional(Saddle(box, (low + high) / 2, looks));
}

/// Unit complex normals. They are made once, since making them costs more than using them.
class Normals {
public:
    std::complex<float> operator()() {
        next_ = next_ + 1 < pool_.size() ? next_ + 1 : 0;
        return pool_[next_];
    }

private:
    static const std::vector<std::complex<float>>& shared_pool() {
        static const auto pool = [] {
            // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): thresholds must be the same in each run
            std::mt19937 generator(1);
            std::normal_distribution<float> normal(0, std::sqrt(0.5F));
            std::vector<std::complex<float>> values(262139); // A prime, so that no draw repeats.
            std::ranges::generate(
                values, [&] { return std::complex<float>{normal(generator), normal(generator)}; });
            return values;
        }();
        return pool;
    }

    const std::vector<std::complex<float>>& pool_ = shared_pool();
    std::size_t next_ = 0;
};

/// Applies `left` and `right` to the two axes of each of many small matrices, which are
/// interleaved as `[column][matrix][row]`.
Eigen::MatrixXcf transform(const Matrix& left, Eigen::MatrixXcf many, const Matrix& right) {
    const Index count = many.rows() / left.cols();
    many.resize(left.cols(), count * right.cols());
    Eigen::MatrixXcf half = Eigen::MatrixXcf(left.cast<std::complex<float>>()) * many;
    half.resize(left.rows() * count, right.cols());
    return half * Eigen::MatrixXcf(right.transpose().cast<std::complex<float>>());
}

/// One of the tilted distributions that draws come from.
class Proposal {
public:
    Proposal(const Box& box, const Saddle& saddle)
        : box_(box), tilt_(box, saddle.s), s_(saddle.s), t_(saddle.s / saddle.ratio) {
        Matrix root = tilt_.root;
        const Index last = root.rows() - 1;
        root(last, last) = std::sqrt(std::norm(root(last, last)) - t_ / (s_ + t_));
        const Matrix inverse =
            root.triangularView<Eigen::Lower>().solve(Matrix::Identity(root.rows(), root.rows()));
        guard_noise_ = (std::sqrt(s_) * inverse.adjoint()).cast<std::complex<float>>();
        log_normaliser_ = -tilt_.log_determinant - std::log(1 - tilt_.cell / saddle.ratio);
    }

    /// One look at the powers of `count` windows, as `[column][window][row]`.
    Eigen::ArrayXXf draw(Index count, Normals& normals) const {
        const Index height = box_.rows.guard.rows();
        const Index width = box_.columns.guard.rows();
        Eigen::MatrixXcf white(height * width, count);
        std::generate_n(white.data(), white.size(), std::ref(normals));
        const Eigen::MatrixXcf coloured = guard_noise_ * white;
        Eigen::MatrixXcf guard(height * count, width);
        for (Index n = 0; n < count; ++n) {
            for (Index cell = 0; cell < height * width; ++cell) {
                guard(n * height + cell / width, cell % width) = coloured(cell, n);
            }
        }

        Eigen::MatrixXcf modes =
            transform(box_.rows.guard_adjoint, std::move(guard), box_.columns.guard_adjoint);
        const Eigen::ArrayXXf variance = tilt_.variance.cast<float>();
        std::complex<float>* mode = modes.data();
        for (Index k = 0; k < variance.cols(); ++k) {
            for (Index n = 0; n < count; ++n) {
                for (Index m = 0; m < variance.rows(); ++m, ++mode) {
                    *mode = *mode * variance(m, k) + normals() * std::sqrt(variance(m, k));
                }
            }
        }
        return transform(box_.rows.shapes, std::move(modes), box_.columns.shapes).array().abs2();
    }

    /// How much likelier than in plain noise a window is here. `sides` holds the training sums
    /// before, level with and after the cell under test.
    double density(double cell, const std::array<double, 3>& sides, double looks) const {
        const double sum =
            (box_.side <= 0 ? sides[0] : 0) + sides[1] + (box_.side >= 0 ? sides[2] : 0);
        return std::exp(t_ * cell - s_ * sum - looks * log_normaliser_);
    }

private:
    const Box& box_;
    Tilt tilt_;
    double s_;
    double t_;
    Eigen::MatrixXcf guard_noise_;
    double log_normaliser_;
};

/// Importance sampling: collects weighted draws of the cell over its noise estimate.
class Integral {
public:
    Integral(const FactorGoal& goal, const WindowAxis& doppler, const WindowAxis& range,
             std::vector<Proposal> proposals)
        : goal_(goal), proposals_(std::move(proposals)), height_(std::ssize(doppler.offsets)),
          width_(std::ssize(range.offsets)) {
        for (Index c = 0; c < width_; ++c) {
            for (Index r = 0; r < height_; ++r) {
                const int down = doppler.offsets[r];
                const int along = range.offsets[c];
                const int split = splits_in_range(range) ? along : down;
                const Place place{r, c,
                                  split < 0    ? 0U
                                  : split == 0 ? 1U
                                               : 2U,
                                  (along != 0 ? along : down) < 0 ? 0U : 1U};
                if (down == 0 && along == 0) {
                    centre_ = place;
                } else if (std::abs(down) > doppler.guard || std::abs(along) > range.guard) {
                    training_.push_back(place);
                }
            }
        }
    }

    std::optional<double> factor(std::size_t draws) {
        constexpr Index at_once = 32;
        Normals normals;
        while (outcomes_.size() < draws) {
            for (const Proposal& proposal : proposals_) {
                Eigen::ArrayXXf powers = proposal.draw(at_once, normals);
                for (int look = 1; look < goal_.looks; ++look) {
                    powers += proposal.draw(at_once, normals);
                }
                for (Index n = 0; n < at_once; ++n) {
                    record(powers, n * height_);
                }
            }
        }
        std::ranges::sort(outcomes_, std::greater());
        double left = goal_.pfa * static_cast<double>(outcomes_.size());
        for (const auto& [ratio, weight] : outcomes_) {
            if ((left -= weight) <= 0) {
                return ratio;
            }
        }
        return std::nullopt;
    }

private:
    struct Place {
        Index row;
        Index column;
        unsigned side;
        unsigned half;
    };

    void record(const Eigen::ArrayXXf& powers, Index top) {
        std::array<double, 3> sides{};
        std::array<float, 2> halves{};
        values_.clear();
        for (const Place& place : training_) {
            const float value = values_.emplace_back(powers(top + place.row, place.column));
            sides[place.side] += value;
            halves[place.half] += value;
        }
        const auto count = static_cast<double>(values_.size());
        double estimate = CfarWindow::combine(goal_.rule, halves[0], halves[1]) / count;
        if (goal_.rule == Rule::rank) {
            const auto chosen = values_.begin() + std::lround(goal_.rank * count) - 1;
            std::ranges::nth_element(values_, chosen);
            estimate = *chosen;
        }
        const double cell = powers(top + centre_.row, centre_.column);
        double density = 0;
        for (const Proposal& proposal : proposals_) {
            density += proposal.density(cell, sides, goal_.looks);
        }
        outcomes_.emplace_back(cell / estimate, static_cast<double>(proposals_.size()) / density);
    }

    FactorGoal goal_;
    std::vector<Proposal> proposals_;
    Index height_;
    Index width_;
    Place centre_{};
    std::vector<Place> training_;
    std::vector<float> values_;
    std::vector<std::pair<double, double>> outcomes_;
};

} // namespace

std::optional<double> correlated_factor(const FactorGoal& goal, const WindowAxis& doppler,
                                        const WindowAxis& range, std::size_t draws) {
    // The saddle point is a tail approximation.
    if (goal.pfa > 0.05) {
        return std::nullopt;
    }
    // The smaller half fails when either half is low; the other rules when the whole window is.
    std::vector<Box> boxes;
    for (const int side : goal.rule == Rule::smaller_half ? std::vector{-1, 1} : std::vector{0}) {
        boxes.emplace_back(doppler, range, side);
    }
    std::vector<Proposal> proposals;
    for (const Box& box : boxes) {
        const auto saddle =
            saddle_for(box, goal.pfa / static_cast<double>(boxes.size()), goal.looks);
        if (!saddle) {
            return std::nullopt;
        }
        if (goal.rule == Rule::mean) {
            return saddle->ratio * box.training_cells();
        }
        proposals.emplace_back(box, *saddle);
        // A rank ignores the greatest cells, so its false alarms include windows with a high sum.
        if (goal.rule == Rule::rank) {
            for (const double milder : {0.5, 0.25}) {
                proposals.emplace_back(box, Saddle(box, milder * saddle->s, goal.looks));
            }
        }
    }
    return Integral(goal, doppler, range, std::move(proposals)).factor(draws);
}

} // namespace pulsecomp
