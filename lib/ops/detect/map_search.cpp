#include "ops/detect/map_search.h"

#include "ops/cfar/threshold_factor.h"
#include "ops/cfar/thresholds.h"
#include "ops/cfar/vetting/line_training.h"
#include "ops/detect/sidelobe_tables.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

namespace pulsecomp {
namespace {

using backend::Vetting;

/// The search takes no more columns than this from each resolution cell.
constexpr double finest_search = 6;
/// A peak that lies between those columns is rarely stronger than they are by more than this.
constexpr float thinned_leniency = 0.6F;

/// Whole cells that cover this many, but for a little.
std::size_t cells_to_cover(double cells) {
    return static_cast<std::size_t>(std::max(1.0, std::ceil(cells - 0.2)));
}

/// The share of an independent cell that each of a row of cells is worth.
template <class Correlation>
float worth_of(Correlation correlation) {
    double sum = 1;
    for (int apart = 1; apart <= 4; ++apart) {
        sum += 2 * std::pow(correlation(apart), 2);
    }
    return static_cast<float>(1 / sum);
}

/// Appends the factor over a backend::Level for each number of independent cells.
int add_level_factors(double pfa, double looks, std::vector<float>& tables) {
    const auto log_factor = [&](int cells) {
        // Of one or two cells the level is the greater, so their mean's factor is enough.
        const auto rule = cells <= 2 ? CfarWindow::Rule::mean : CfarWindow::Rule::rank;
        return std::log(independent_factor({rule, pfa, looks, backend::Level::rank_share}, cells));
    };
    const auto first = static_cast<int>(tables.size());
    double fewer = log_factor(1);
    tables.insert(tables.end(), 2, static_cast<float>(std::exp(fewer)));
    // It is nearly linear in 1 / cells.
    for (int from = 1; from < Vetting::row_cells; from *= 2) {
        const double more = log_factor(2 * from);
        for (int cells = from + 1; cells <= 2 * from; ++cells) {
            tables.push_back(
                static_cast<float>(std::exp(std::lerp(fewer, more, 2 - 2.0 * from / cells))));
        }
        fewer = more;
    }
    return first;
}

void add_sidelobes(const MapResponse& response, const CfarWindow& window, Vetting& vetting,
                   std::vector<float>& tables) {
    const auto received = [&](int column) {
        return static_cast<std::int64_t>(response.samples) - vetting.whole_column(column);
    };
    const std::vector<std::int64_t> lengths =
        cut_lengths(response.range.echo_length(), received(window.last - 1));
    vetting.cut_tables = static_cast<int>(tables.size());
    for (int column = 0; column < window.columns; ++column) {
        const auto longer =
            std::ranges::lower_bound(lengths, received(column), std::greater()) - lengths.begin();
        tables.push_back(static_cast<float>(
            longer == 0 ? 0
                        : backend::Sidelobes::cut - 1 + std::min(longer, std::ssize(lengths) - 1)));
    }

    const auto add = [&](const std::vector<RangeResponse::Echo>& forms) {
        const backend::Sidelobes place = add_range_sidelobes(
            response.range, vetting.stride, window.columns, forms, lengths, tables);
        for (int distance = 6 * vetting.along_row.step; distance <= place.reach; ++distance) {
            for (const int table : {backend::Sidelobes::straddled, backend::Sidelobes::shifted}) {
                const float amplitude = std::max(tables[place.index(table, -distance)],
                                                 tables[place.index(table, distance)]);
                vetting.sidelobe_level = std::max(vetting.sidelobe_level,
                                                  backend::Leakage::margin * amplitude * amplitude);
            }
        }
        return place;
    };
    vetting.range = add({{}});
    vetting.mirrored = response.real_samples;
    vetting.harmonics = static_cast<int>(response.range.harmonics());
    std::vector<RangeResponse::Echo> traces;
    // The harmonics of a long cycle are much alike, so some of them stand for all.
    const int step = (vetting.harmonics + 15) / 16;
    for (int form = 1; form < vetting.harmonics * (vetting.mirrored ? 2 : 1); form += step) {
        traces.push_back(
            {.harmonic = form % vetting.harmonics, .mirrored = form >= vetting.harmonics});
    }
    vetting.traces = traces.empty() ? backend::Sidelobes() : add(traces);
    if (response.range.spreads()) {
        vetting.spread =
            add_spread(response.range, vetting.stride, window.columns, lengths, tables);
    }
    vetting.doppler = add_doppler_sidelobes(response.doppler_window, window.rows, tables);

    const int training = std::min(vetting.along_row.cells * vetting.along_row.step, 1024);
    vetting.echo_segments =
        (vetting.range.reach + std::max(vetting.range.reach, training)) / backend::segment_columns +
        1;
    vetting.sidelobe_segments = (vetting.range.reach + training) / backend::segment_columns + 1;
    vetting.ringing = static_cast<float>(response.range.ringing() / std::pow(vetting.stride, 2));
    vetting.echo_columns = static_cast<int>(response.range.echo_length() / vetting.stride);
    vetting.cycles_per_row = static_cast<float>(
        static_cast<double>(response.range.echo_length()) /
        (std::max(response.samples_in_pri, static_cast<double>(response.samples)) * window.rows));
}

/// As Vetting::sparse_factor.
float sparse_factor(const backend::Thresholds& thresholds, double looks, double pfa) {
    // This many cells are tested for each false alarm.
    constexpr double tested = 300;
    const CfarWindow& window = thresholds.window;
    const Vetting& vetting = *thresholds.vetting;
    if (window.rule == CfarWindow::Rule::rank || window.rows < 32 || tested * pfa > 3e-3) {
        return 0;
    }
    // The more that a window's estimate varies, the further its factor is above the ideal.
    const int column = std::midpoint(window.first, window.last);
    const std::size_t kind = std::ranges::max(thresholds.row_kinds);
    const double factor = static_cast<double>(thresholds.factors[kind * window.columns + column]) *
                          window.count(column) / vetting.leniency;
    return factor > 1.2 * vetting.ideal_factor
               ? 0
               : static_cast<float>(known_noise_factor(looks, tested * pfa) * vetting.leniency);
}

/// Fills in all of the vetting but its stride and columns.
void add_vetting(const MapResponse& response, const CfarOptions& options,
                 backend::Thresholds& thresholds) {
    const CfarWindow& window = thresholds.window;
    std::vector<float>& tables = thresholds.tables;
    const auto looks = static_cast<double>(response.looks);
    Vetting& vetting = *thresholds.vetting;
    const int stride = vetting.stride;
    vetting.looks = static_cast<float>(looks);
    vetting.ideal_factor = static_cast<float>(known_noise_factor(looks, options.pfa));
    if (response.range.spreads()) {
        vetting.spread_factor = static_cast<float>(known_noise_factor(1, options.pfa));
    }
    vetting.geometric_to_mean = static_cast<float>(1 / geometric_mean(looks));
    vetting.window_level = static_cast<float>(estimate_level(window, response.looks));
    if (stride > 1) {
        vetting.leniency = thinned_leniency;
        for (std::vector<float>* factors : {&thresholds.factors, &thresholds.least_factors}) {
            std::ranges::for_each(*factors, [](float& factor) { factor *= thinned_leniency; });
        }
    }

    vetting.sparse_factor = sparse_factor(thresholds, looks, options.pfa);

    const double cell = response.range.resolution() / stride;
    const auto step = static_cast<int>(std::max(1L, std::lround(cell)));
    vetting.along_row = {static_cast<int>(cells_to_cover(2 * cell)), step, Vetting::row_cells / 2,
                         worth_of([&](std::int64_t apart) {
                             return response.range.clutter_correlation(apart * step * stride);
                         })};
    // No further than a quarter of the way round, so that the two sides lie apart.
    const int far_row = std::min((window.rows - 1) / 2, std::max(4, window.rows / 4));
    const AxisNoise plain_rows = doppler_noise({1}, response.doppler_window, window.rows);
    vetting.along_column = {
        2, 1, std::clamp(far_row - 2, 0, Vetting::column_cells / 2), worth_of([&](int apart) {
            return std::abs(plain_rows.covariance(apart, 0) / plain_rows.covariance(0, 0));
        })};

    vetting.noise_factors = add_level_factors(options.pfa, looks, tables);
    vetting.clutter_factors =
        looks > 1 ? add_level_factors(options.pfa, 1, tables) : vetting.noise_factors;
    vetting.whole_weights = static_cast<int>(tables.size());
    const std::vector<float> weights = cell_weights(response.range_noise, vetting.whole_columns);
    const float scale =
        thresholds.column_weights[window.first] / weights[vetting.whole_column(window.first)];
    std::ranges::transform(weights, std::back_inserter(tables),
                           [scale](float weight) { return weight * scale; });
    vetting.offset_gains = static_cast<int>(tables.size());
    const double noise = std::ranges::max(response.range_noise.power);
    for (int column = 0; column < window.columns; ++column) {
        tables.push_back(
            static_cast<float>(response.range_noise.offset_power[vetting.whole_column(column)] /
                               noise * thresholds.column_weights[column]));
    }
    add_sidelobes(response, window, vetting, tables);
}

} // namespace

MapSearch::MapSearch(const MapResponse& response, const DopplerOptions& options) {
    const double resolution = response.range.resolution();
    const Cells shape = response.shape;
    const std::size_t most_rows = (shape.doppler - 1) / 2;
    guard =
        options.guard.value_or(Cells{std::min<std::size_t>(2, most_rows),
                                     std::min(cells_to_cover(2 * resolution), shape.range / 4)});
    train = options.train.value_or(
        Cells{std::min<std::size_t>(4, most_rows - std::min(most_rows, guard.doppler)),
              cells_to_cover(8 * resolution)});

    if (const std::size_t least = cells_to_cover(5 * resolution);
        !options.train && train.doppler == 0 && shape.range < least) {
        throw std::invalid_argument(
            fmt::format("a target would fill all {} range bins of the map, and leave CFAR no noise "
                        "to train on; "
                        "it needs a gate and a pulse of {} bins, or 7 pulses in an interval",
                        shape.range, least));
    }

    // A narrow gate, or a narrow window of the user's, keeps enough columns to train on.
    const std::size_t span = train.range > 0 ? std::min(train.range, shape.range / 2) : shape.range;
    const std::size_t stride =
        std::min(static_cast<std::size_t>(std::ceil(resolution / finest_search)),
                 std::max<std::size_t>(1, span / 16));
    const auto thinned = [stride](Cells cells) {
        return Cells{cells.doppler, ceil_div(cells.range, stride)};
    };
    Cells searched_train = thinned(train);
    if (!options.train) {
        searched_train.range = std::min(searched_train.range, thinned(shape).range);
    }
    const CfarWindow window =
        make_window(thinned(shape), thinned(guard), searched_train, options.cfar);
    guard.range = window.guard_columns * stride;
    train.range = searched_train.range * stride;

    Vetting columns;
    columns.stride = static_cast<int>(stride);
    columns.whole_columns = static_cast<int>(shape.range);
    auto made = std::make_shared<backend::Thresholds>(
        make_thresholds(window, options.cfar.pfa, response.looks, response.doppler_noise,
                        thinned_noise(response.range_noise, window.columns, [columns](int column) {
                            return columns.whole_column(column);
                        })));
    made->vetting = columns;
    add_vetting(response, options.cfar, *made);
    thresholds = std::move(made);
}

} // namespace pulsecomp
