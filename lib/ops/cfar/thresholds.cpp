#include "ops/cfar/thresholds.h"

#include "core/choice.h"
#include "ops/cfar/threshold_factor.h"

#include <pulsecomp/limits.h>

#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <set>

namespace pulsecomp {
namespace {

using Rule = CfarWindow::Rule;

constexpr float untested = std::numeric_limits<float>::infinity();

/// One axis of the window round one cell.
struct Span {
    const AxisNoise& noise;
    int centre;
    int before; ///< Cells that exist on each side, within reach.
    int after;
    int guard;
    int reach;

    /// Keeps the model of a wide window small. What that loses is made up by effective counts.
    int stride() const { return std::max({1, (reach + 23) / 24, (guard + 7) / 8}); }

    /// The window at every `step`th cell.
    WindowAxis model(int step) const {
        WindowAxis axis{{0}, guard, {}};
        for (const int side : {-1, 1}) {
            const int end = side < 0 ? before : after;
            for (int distance = step; distance <= std::min(guard, end); distance += step) {
                axis.offsets.push_back(side * distance);
            }
            const int nearest = std::min(guard + 1 + (step - (side < 0 ? 1 : 0)) / 2, end);
            for (int distance = nearest; distance > guard && distance <= end; distance += step) {
                axis.offsets.push_back(side * distance);
            }
        }
        std::ranges::sort(axis.offsets);
        const auto covariance = [&](int a, int b) {
            return noise.covariance ? noise.covariance(centre + a, centre + b) : a == b ? 1.0 : 0.0;
        };
        std::vector<double> scales;
        for (const int offset : axis.offsets) {
            scales.push_back(1 / std::sqrt(covariance(offset, offset).real()));
        }
        for (std::size_t j = 0; j < scales.size(); ++j) {
            for (std::size_t i = 0; i < scales.size(); ++i) {
                axis.correlation.push_back(covariance(axis.offsets[i], axis.offsets[j]) *
                                           (scales[i] * scales[j]));
            }
        }
        return axis;
    }
};

/// Sums over an axis's cells, and over the squared correlations of their pairs.
struct Moments {
    explicit Moments(const WindowAxis& axis) {
        auto correlation = axis.correlation.begin();
        for (const int a : axis.offsets) {
            const int a_guards = std::abs(a) <= axis.guard ? 1 : 0;
            cells += 1;
            guard_cells += a_guards;
            for (const int b : axis.offsets) {
                const double squared = std::norm(*correlation++);
                all += squared;
                mixed += a_guards * squared;
                guard += std::abs(b) <= axis.guard ? a_guards * squared : 0;
            }
        }
    }

    double cells = 0, guard_cells = 0;
    double all = 0, mixed = 0, guard = 0;
};

double training_cells(const Moments& a, const Moments& b) {
    return a.cells * b.cells - a.guard_cells * b.guard_cells;
}

/// The number of independent cells whose mean varies as much as the training cells' does.
double effective_cells(const Moments& a, const Moments& b) {
    return std::pow(training_cells(a, b), 2) /
           (a.all * b.all - 2 * a.mixed * b.mixed + a.guard * b.guard);
}

Span rows_round(const CfarWindow& window, const AxisNoise& noise, int row) {
    const int reach = window.reach_rows;
    return {noise, row, reach, reach, window.guard_rows, reach};
}

/// Works out the factors along one kind of row. They are found at knots, which lie closer where
/// the factor bends, and interpolated between.
class RowFactors {
public:
    RowFactors(const CfarWindow& window, double pfa, std::size_t looks, const Span& rows,
               const AxisNoise& range, double share_of_rows)
        : window_(window), pfa_(pfa), looks_(static_cast<double>(looks)), range_(range),
          rows_(rows.model(rows.stride())), all_rows_(rows.model(1)), rows_stride_(rows.stride()),
          share_of_rows_(share_of_rows),
          independent_(!range.covariance && (!rows.noise.covariance || rows.reach == 0)) {}

    void fill(float* factors) {
        const std::vector<int> knots = place_knots();
        std::vector<double> logs;
        for (std::size_t k = 0; k < knots.size(); ++k) {
            const int governs = knots[std::min(k + 1, knots.size() - 1)] - knots[k - (k > 0)] + 1;
            const bool same = k > 0 && steady(knots[k - 1]) && steady(knots[k]);
            const int next = k + 2 < knots.size() && steady(knots[k]) ? knots[k + 1] - knots[k] : 0;
            logs.push_back(same ? logs.back()
                                : log_factor(knots[k], window_.rule_at(knots[k]), governs + next));
            factors[knots[k]] = stored(knots[k], logs[k]);
            if (same) {
                std::fill(factors + knots[k - 1], factors + knots[k], factors[knots[k]]);
            }
            for (int c = knots[k] - 1; !same && k > 0 && c > knots[k - 1]; --c) {
                const double part =
                    static_cast<double>(c - knots[k - 1]) / (knots[k] - knots[k - 1]);
                factors[c] = stored(c, std::lerp(logs[k - 1], logs[k], part));
            }
        }
    }

private:
    /// Whether the window here is whole, in noise that does not change along it.
    bool steady(int column) const {
        return column - window_.reach_columns >= std::max(range_.steady_begin, window_.first) &&
               column + window_.reach_columns < std::min(range_.steady_end, window_.last);
    }

    std::vector<int> place_knots() {
        const int reach = window_.reach_columns;
        std::set<int> knots;
        const auto add = [&](int column) {
            knots.insert(std::clamp(column, window_.first, window_.last - 1));
        };
        const auto add_at_ends = [&](int distance) {
            add(window_.first + distance);
            add(window_.last - 1 - distance);
        };
        for (int distance = 0; distance <= reach; ++distance) {
            const int past_guard = distance - window_.guard_columns;
            if (independent_ || distance == 0 || past_guard == 0 || distance == reach ||
                (distance == reach - 1 && window_.rule_at(window_.first) != window_.rule)) {
                add_at_ends(distance);
            }
        }
        add(range_.steady_begin + reach);
        add(range_.steady_end - 1 - reach);
        for (int distance = 3 * reach + 8; distance < window_.last - range_.steady_end;
             distance *= 3) {
            add(window_.last - distance);
        }
        const std::vector<int> fixed(knots.begin(), knots.end());
        for (std::size_t k = 1; k < fixed.size(); ++k) {
            refine(fixed[k - 1], fixed[k], knots);
        }
        return {knots.begin(), knots.end()};
    }

    /// The mean's factor is cheap and free of sampling error, so it guides every rule's knots.
    void refine(int left, int right, std::set<int>& knots) {
        constexpr double tolerance = 0.015;
        if (right - left < 2 || (steady(left) && steady(right))) {
            return;
        }
        const int middle = std::midpoint(left, right);
        const double line = std::lerp(log_mean_factor(left), log_mean_factor(right),
                                      static_cast<double>(middle - left) / (right - left));
        if (!(std::abs(line - log_mean_factor(middle)) < tolerance)) {
            knots.insert(middle);
            refine(left, middle, knots);
            refine(middle, right, knots);
        }
    }

    double log_mean_factor(int column) { return log_factor(column, Rule::mean, 1); }

    /// The rank steps with the count of cells. Dividing that out leaves a smooth curve.
    double level(Rule rule, int count) {
        if (rule != Rule::rank || count == 0) {
            return 1;
        }
        auto [entry, fresh] = levels_.try_emplace(count);
        if (fresh) {
            entry->second = noise_quantile(looks_, window_.rank(count) / (count + 1.0));
        }
        return entry->second;
    }

    FactorGoal goal(Rule rule, double count) const {
        return {rule, pfa_, looks_, window_.rank(static_cast<int>(count)) / count};
    }

    float stored(int column, double log_factor) {
        const int count = window_.count(column);
        const double divisor = window_.rule == Rule::rank ? level(Rule::rank, count) : count;
        return count > 0 ? static_cast<float>(std::exp(log_factor) / divisor) : untested;
    }

    /// The logarithm of the threshold in noise of mean 1, for a knot that `governs` some columns.
    double log_factor(int column, Rule rule, int governs) {
        const int count = window_.count(column);
        auto [entry, fresh] = known_.try_emplace({independent_ ? count : column, rule}, untested);
        if (fresh && count > 0) {
            entry->second = std::log(independent_ ? independent_factor(goal(rule, count), count) *
                                                        level(rule, count)
                                                  : correlated(column, rule, governs));
        }
        return entry->second;
    }

    double correlated(int column, Rule rule, int governs) {
        const int reach = window_.reach_columns;
        const Span span{range_,
                        column,
                        std::min(reach, column - window_.first),
                        std::min(reach, window_.last - 1 - column),
                        window_.guard_columns,
                        reach};
        const WindowAxis columns = span.model(span.stride());
        const double count = training_cells(Moments(rows_), Moments(columns));
        const FactorGoal wanted = goal(rule, count);
        // Draws cost in proportion to the looks, while the need for them falls.
        constexpr double most_looks_drawn = 8;
        const auto modelled = rule == Rule::mean || looks_ <= most_looks_drawn
                                  ? correlated_factor(wanted, rows_, columns, draws(governs, count))
                                  : std::nullopt;
        const auto plain = [&](const Moments& a, const Moments& b) {
            const double cells = effective_cells(a, b);
            const double typical = rule == Rule::rank ? wanted.rank * cells / (cells + 1) : 0;
            return independent_factor(wanted, cells) *
                   (typical > 0 ? noise_quantile(looks_, typical) : 1);
        };
        if (!modelled) {
            return plain(all_rows_, Moments(span.model(1)));
        }
        const double factor = *modelled * level(rule, static_cast<int>(count));
        if (span.stride() == 1 && rows_stride_ == 1) {
            return factor;
        }
        return factor * plain(all_rows_, Moments(span.model(1))) /
               plain(Moments(rows_), Moments(columns));
    }

    /// More for a knot that sets more of the map, and for a small window, whose draws vary more.
    std::size_t draws(int governs, double count) const {
        const double share = share_of_rows_ * governs / (window_.last - window_.first);
        return static_cast<std::size_t>(std::clamp(16384 * share, 384.0, 8192.0) *
                                        std::clamp(256 / count, 1.0, 8.0));
    }

    const CfarWindow& window_;
    double pfa_;
    double looks_;
    const AxisNoise& range_;
    WindowAxis rows_;
    Moments all_rows_;
    int rows_stride_;
    double share_of_rows_;
    bool independent_;
    std::map<std::pair<int, Rule>, double> known_;
    std::map<int, double> levels_;
};

/// Gives rows whose windows are correlated alike, or as mirror images, one kind. Kind 0 is the rows
/// that are not tested. Returns a row of each kind.
std::vector<int> sort_rows(const CfarWindow& window, const AxisNoise& noise,
                           std::vector<int>& kinds) {
    if (noise.steady_end == window.rows) {
        kinds.assign(window.rows, 1);
        return {0, 0};
    }
    const auto alike = [](auto a, auto end, auto b) {
        return std::equal(a, end, b, [](double x, double y) { return std::abs(x - y) < 0.04; });
    };
    std::vector<int> examples{0};
    std::vector<std::vector<double>> patterns(1);
    kinds.assign(window.rows, 0);
    for (int row = 0; row < window.rows; ++row) {
        if (noise.blind[row]) {
            continue;
        }
        const Span span = rows_round(window, noise, row);
        std::vector<double> pattern;
        for (const auto& correlation : span.model(span.stride()).correlation) {
            pattern.push_back(std::norm(correlation));
        }
        const auto found =
            std::find_if(patterns.begin() + 1, patterns.end(), [&](const auto& other) {
                return alike(pattern.begin(), pattern.end(), other.begin()) ||
                       alike(pattern.begin(), pattern.end(), other.rbegin());
            });
        kinds[row] = static_cast<int>(found - patterns.begin());
        if (found == patterns.end()) {
            patterns.push_back(std::move(pattern));
            examples.push_back(row);
        }
    }
    return examples;
}

/// It affects only speed. The margin is four standard deviations of a count of correlated cells.
float level_boost(const CfarWindow& window, double looks) {
    const double margin = 4 / std::sqrt(window.count(std::midpoint(window.first, window.last)) + 1);
    const double rank = window.rank_share / 65536.0;
    return static_cast<float>(noise_quantile(looks, std::max(rank - margin, rank / 3)) /
                              geometric_mean(looks));
}

std::vector<float> least_factors(const backend::Thresholds& thresholds, double looks) {
    const CfarWindow& window = thresholds.window;
    std::vector<float> least(window.columns, untested);
    for (auto kind = thresholds.factors.begin(); kind != thresholds.factors.end();
         kind += window.columns) {
        std::transform(least.begin(), least.end(), kind, least.begin(),
                       [](float a, float b) { return std::min(a, b); });
    }
    // The GPU takes the training columns four at a time.
    const int cells = (window.reach_rows > 0 ? 3 * window.band() : 1) * 2 *
                      ((window.reach_columns - window.guard_columns) / 4 * 4);
    const double bound =
        static_cast<double>(least[std::midpoint(window.first, window.last)]) * cells;
    const bool pays = window.rule != Rule::rank && bound >= noise_quantile(looks, 0.998);
    return pays ? least : std::vector<float>();
}

} // namespace

CfarMethod parse_cfar_method(std::string_view text) {
    return parse_choice<CfarMethod>("CFAR method", text,
                                    {{"ca", CfarMethod::ca},
                                     {"go", CfarMethod::go},
                                     {"so", CfarMethod::so},
                                     {"os", CfarMethod::os}});
}

CfarWindow make_window(Cells shape, Cells guard, Cells train, const CfarOptions& options) {
    const auto require = [](bool holds, const std::string& message) {
        if (!holds) {
            throw std::invalid_argument(message);
        }
    };
    check_size("the number of Doppler cells", shape.doppler, max_map_cells);
    check_size("the number of range cells", shape.range, max_map_cells);
    check_size("the number of cells in a map", shape.doppler * shape.range, max_map_cells);
    require(options.pfa >= 1e-20 && options.pfa <= 0.5,
            fmt::format("pfa is {}, but must be from 1e-20 to 0.5", options.pfa));
    require(options.rank >= 0.1 && options.rank <= 1,
            fmt::format("rank is {}, but must be a share from 0.1 to 1", options.rank));
    require(options.method == CfarMethod::os || options.rank == CfarOptions().rank,
            "rank applies only to the CFAR method os; choose that, or leave rank out");
    const Cells reach{guard.doppler + train.doppler, guard.range + train.range};
    const std::size_t widest = std::max(
        {guard.doppler, guard.range, train.doppler, train.range, reach.doppler, reach.range});
    require(widest <= max_cfar_reach,
            fmt::format("guard and train reach {} cells to one side, but may reach {}", widest,
                        max_cfar_reach));
    require(train.doppler + train.range > 0, "train is 0, but CFAR needs a training cell");
    require(2 * reach.doppler < shape.doppler,
            fmt::format("guard and train span {} Doppler cells, but the map has {}",
                        2 * reach.doppler + 1, shape.doppler));
    require(train.doppler > 0 || guard.range + 1 < shape.range,
            fmt::format("a guard of {} leaves no training cell among {} range cells", guard.range,
                        shape.range));

    const auto narrow = [](std::size_t cells) { return static_cast<int>(cells); };
    constexpr std::array rules{Rule::mean, Rule::greater_half, Rule::smaller_half, Rule::rank};
    return {.rows = narrow(shape.doppler),
            .columns = narrow(shape.range),
            .last = narrow(shape.range),
            .guard_rows = narrow(guard.doppler),
            .guard_columns = narrow(guard.range),
            .reach_rows = narrow(reach.doppler),
            .reach_columns = narrow(reach.range),
            .rule = rules.at(static_cast<std::size_t>(options.method)),
            .rank_share = static_cast<int>(options.rank * 65536),
            .group = options.group};
}

backend::Thresholds make_thresholds(CfarWindow window, double pfa, std::size_t looks,
                                    const AxisNoise& doppler, const AxisNoise& range) {
    check_size("looks", looks, max_looks);
    std::vector<float> column_weights = cell_weights(range, window.columns);
    const auto first = std::ranges::find_if(column_weights, std::identity());
    window.first = static_cast<int>(first - column_weights.begin());
    window.last =
        static_cast<int>(std::find(first, column_weights.end(), 0) - column_weights.begin());
    check_size("the number of range cells that the reference reaches", window.last - window.first,
               max_map_cells);

    const auto each = static_cast<double>(looks);
    window.level_boost = level_boost(window, each);
    backend::Thresholds result;
    result.window = window;
    const std::vector<int> examples = sort_rows(window, doppler, result.row_kinds);
    const std::size_t columns = window.columns;
    check_host_memory("the CFAR thresholds", (examples.size() + 1) * columns * sizeof(float));
    result.row_weights = cell_weights(doppler, window.rows);
    result.column_weights = std::move(column_weights);
    result.factors.assign(examples.size() * columns, untested);
    for (int kind = 1; kind < std::ssize(examples); ++kind) {
        const auto rows = static_cast<double>(std::ranges::count(result.row_kinds, kind));
        RowFactors(window, pfa, looks, rows_round(window, doppler, examples[kind]), range,
                   rows / window.rows)
            .fill(&result.factors[kind * columns]);
    }
    result.least_factors = least_factors(result, each);
    return result;
}

double estimate_level(const CfarWindow& window, std::size_t looks) {
    const int count = window.count(std::midpoint(window.first, window.last));
    return window.rule == Rule::rank && count > 0
               ? noise_quantile(static_cast<double>(looks), window.rank(count) / (count + 1.0))
               : 1;
}

} // namespace pulsecomp
