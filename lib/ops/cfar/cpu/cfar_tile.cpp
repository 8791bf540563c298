#include "ops/cfar/cpu/cfar_tile.h"

#include "device/cpu/instruction_sets.h"

#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace pulsecomp::backend::cpu {
namespace {

/// Whole bands, whatever their size.
constexpr std::size_t tile_rows = 48;

std::size_t tile_columns(std::size_t rows) {
    return rows < 8 ? 1024 : 512;
}

void add_to(float* __restrict sums, const float* __restrict values, int count) {
    for (int i = 0; i < count; ++i) {
        sums[i] += values[i];
    }
}

/// Adds `count` rows to `sums`, three to a pass.
void sum_rows(float* __restrict sums, const float* rows, int count, int pitch) {
    for (; count >= 3; count -= 3, rows += std::ptrdiff_t{3} * pitch) {
        const float* second = rows + pitch;
        const float* third = second + pitch;
        for (int i = 0; i < pitch; ++i) {
            sums[i] += rows[i] + second[i] + third[i];
        }
    }
    for (; count > 0; --count, rows += pitch) {
        add_to(sums, rows, pitch);
    }
}

/// Calls `visit(i)` where `passes(i)`, which is rare, so it is first asked of whole vectors.
template <class Test, class Visit>
void for_each_where(int count, Test passes, Visit visit) {
    constexpr int block = 64;
    for (int start = 0; start < count; start += block) {
        const int end = std::min(start + block, count);
        int any = 0;
        for (int i = start; i < end; ++i) {
            any |= passes(i) ? 1 : 0;
        }
        for (int i = start; any != 0 && i < end; ++i) {
            if (passes(i)) {
                visit(i);
            }
        }
    }
}

} // namespace

std::size_t CfarTile::count(std::size_t rows, std::size_t columns) {
    return ceil_div(rows, tile_rows) * ceil_div(columns, tile_columns(rows));
}

const float* CfarTile::cells_of(int row) const {
    return cells_.data() + std::ptrdiff_t{row - top_ + window_.reach_rows} * pitch_ +
           window_.reach_columns;
}

const float* CfarTile::factors_of(int row) const {
    return thresholds_->factors.data() +
           std::ptrdiff_t{thresholds_->row_kinds[row]} * window_.columns + left_;
}

/// Calls `visit(begin, end, is_before)` for each run of the training cells round `cell`.
template <class Visit>
void CfarTile::for_each_run(const float* cell, int column, Visit visit) const {
    window_.for_each_run(column, [&](std::ptrdiff_t down, int begin, int end, bool is_before) {
        visit(cell + down * pitch_ + begin, cell + down * pitch_ + end, is_before);
    });
}

/// Copies the weighted tile with its margins. Absent cells become 0.
bool CfarTile::load(const float* map) {
    const Thresholds& thresholds = *thresholds_;
    const int start = left_ - window_.reach_columns;
    const int first = std::max(start, window_.first);
    const int count = std::min(start + pitch_, window_.last) - first;
    const int rows = height_ + 2 * window_.reach_rows;
    cells_.resize(static_cast<std::size_t>(rows) * pitch_);
    if (count < pitch_) {
        std::ranges::fill(cells_, 0.0F);
    }
    int improper = 0;
    const float* weights = thresholds.column_weights.data() + first;
    for (int r = 0; r < rows; ++r) {
        const std::ptrdiff_t row = window_.wrap(top_ - window_.reach_rows + r);
        const float* in = map + row * window_.columns + first;
        float* out = cells_.data() + std::ptrdiff_t{r} * pitch_ + (first - start);
        const float row_weight = thresholds.row_weights[row];
        for (int i = 0; i < count; ++i) {
            out[i] = in[i] * (row_weight * weights[i]);
            improper |= CfarWindow::is_power(in[i]) ? 0 : 1;
        }
    }
    return improper != 0;
}

/// Marks with 1 the cells at or above a typical level, and returns that level.
float CfarTile::mark_above_typical() {
    // The mean of the cells' bits is close to their geometric mean, which no outlier moves far.
    std::uint64_t bits = 0;
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < cells_.size(); i += 7) {
        bits += cells_[i] > 0 ? std::bit_cast<std::uint32_t>(cells_[i]) : 0;
        count += cells_[i] > 0 ? 1 : 0;
    }
    const float level =
        window_.level_boost *
        std::bit_cast<float>(static_cast<std::uint32_t>(bits / std::max(count, 1UL)));
    marks_.resize(cells_.size());
    std::ranges::transform(cells_, marks_.begin(),
                           [&](float x) { return x < level ? 0.0F : 1.0F; });
    return level;
}

/// Adds, to the halves' sums, the runs of `length` values that start at `first` and `second`.
/// Runs are built by doubling and never by subtraction, so a huge cell leaves no trace elsewhere.
void CfarTile::add_runs(const float* values, int length, int first, int second) {
    for (int run = 1; run <= length; run *= 2) {
        if (run > 1) {
            float* doubled = runs_.data() + (values == runs_.data() ? pitch_ : 0);
            std::transform(values, values + pitch_ - run + 1, values + run / 2, doubled,
                           std::plus());
            values = doubled;
        }
        if ((length & run) != 0) {
            add_to(before_.data(), values + std::exchange(first, first + run), width_);
            add_to(after_.data(), values + std::exchange(second, second + run), width_);
        }
    }
}

/// Sums each half of the window for one row, which starts with its margin at `centre`.
void CfarTile::sum_halves(const float* centre) {
    const int guard = window_.guard_columns;
    const int reach = window_.reach_columns;
    const int train_rows = window_.reach_rows - window_.guard_rows;
    const auto row = [&](std::ptrdiff_t down) { return centre + down * pitch_; };
    if (train_rows == 0) {
        before_.assign(width_, 0);
        after_.assign(width_, 0);
        whole_.assign(pitch_, 0);
    } else {
        lower_.assign(pitch_, 0);
        higher_.assign(pitch_, 0);
        sum_rows(lower_.data(), row(-window_.reach_rows), train_rows, pitch_);
        sum_rows(higher_.data(), row(window_.guard_rows + 1), train_rows, pitch_);
        before_.assign(lower_.begin() + reach, lower_.end() - reach);
        after_.assign(higher_.begin() + reach, higher_.end() - reach);
        whole_.resize(pitch_);
        std::ranges::transform(lower_, higher_, whole_.begin(), std::plus());
        add_runs(whole_.data(), guard, reach - guard, reach + 1);
    }
    sum_rows(whole_.data(), row(-window_.guard_rows), 2 * window_.guard_rows + 1, pitch_);
    add_runs(whole_.data(), reach - guard, 0, reach + guard + 1);
}

void CfarTile::test_sum(int row, int i, float before, float after, const float* map,
                        std::vector<Hit>& hits) const {
    const int column = left_ + i;
    const float power = cells_of(row)[i];
    const float sum = CfarWindow::combine(window_.rule_at(column), before, after);
    if (power > factors_of(row)[i] * sum &&
        window_.reports(map, thresholds_->column_weights.data(), row, column)) {
        const auto cell = static_cast<std::uint32_t>(row * window_.columns + column);
        hits.push_back(
            {cell, power / sum * static_cast<float>(window_.count(column)), map[cell], {}});
    }
}

void CfarTile::test_sums(int row, const float* map, std::vector<Hit>& hits) const {
    const float* cells = cells_of(row);
    const float* factors = factors_of(row);
    const float* before = before_.data();
    const float* after = after_.data();
    // No rule's sum is below twice the smaller half.
    for_each_where(
        width_,
        [=](int i) {
            return !(cells[i] <= factors[i] * (2 * (before[i] < after[i] ? before[i] : after[i])));
        },
        [&](int i) { test_sum(row, i, before[i], after[i], map, hits); });
}

/// Leaves in `before_` what no threshold is below, in the band that starts at row `first`.
void CfarTile::bound_band(int first) {
    const int margin = window_.reach_rows > 0 ? window_.band() : 0;
    const int reach = window_.reach_columns;
    whole_.assign(pitch_, 0);
    sum_rows(whole_.data(), cells_of(first - margin) - reach, window_.band() + 2 * margin, pitch_);
    before_.assign(width_, 0);
    after_.assign(width_, 0);
    add_runs(whole_.data(), reach - window_.guard_columns, 0, reach + window_.guard_columns + 1);
    if (window_.rule == CfarWindow::Rule::smaller_half) {
        std::ranges::transform(before_, after_, before_.begin(),
                               [](float a, float b) { return a < b ? a : b; });
        after_ = before_;
    }
    const float* factors = thresholds_->least_factors.data() + left_;
    for (int i = 0; i < width_; ++i) {
        // Short of it by more than any rounding.
        before_[i] = 0.999F * factors[i] * (before_[i] + after_[i]);
    }
}

void CfarTile::screen(const float* map, std::vector<Hit>& hits) {
    for (int row = top_; row < top_ + height_; ++row) {
        if ((row - top_) % window_.band() == 0) {
            bound_band(row);
        }
        const float* cells = cells_of(row);
        const float* bounds = before_.data();
        const auto test_in_full = [&](int i) {
            if (!window_.reports(map, thresholds_->column_weights.data(), row, left_ + i)) {
                return;
            }
            float before = 0;
            float after = 0;
            for_each_run(cells + i, left_ + i,
                         [&](const float* x, const float* end, bool is_before) {
                             (is_before ? before : after) += std::reduce(x, end);
                         });
            test_sum(row, i, before, after, map, hits);
        };
        for_each_where(width_, [=](int i) { return !(cells[i] <= bounds[i]); }, test_in_full);
    }
}

/// The ordered statistic round `cell`, or NaN unless the cell is over `factor` times it.
float CfarTile::ordered_statistic(const float* cell, int column, float factor) {
    const auto is_below = [factor, power = *cell](float x) { return factor * x < power; };
    int below = 0;
    for_each_run(cell, column, [&](const float* x, const float* end, bool /*is_before*/) {
        for (; x != end; ++x) {
            below += is_below(*x) ? 1 : 0;
        }
    });
    const int rank = window_.rank(window_.count(column));
    if (below < rank || rank == 0) {
        return NAN;
    }
    training_.clear();
    for_each_run(cell, column, [&](const float* x, const float* end, bool /*is_before*/) {
        std::copy_if(x, end, std::back_inserter(training_), is_below);
    });
    std::ranges::nth_element(training_, training_.begin() + rank - 1);
    return training_[rank - 1];
}

void CfarTile::test_ranks(int row, float level, const float* map, std::vector<Hit>& hits) {
    const float* cells = cells_of(row);
    const float* factors = factors_of(row);
    const float* before = before_.data();
    const float* after = after_.data();
    // No window leaves more cells above its ordered statistic than a whole one.
    const int whole =
        window_.box() - (2 * window_.guard_rows + 1) * (2 * window_.guard_columns + 1);
    const auto spare = static_cast<float>(whole - window_.rank(whole));
    const auto test_in_full = [&](int i) {
        const int column = left_ + i;
        if (window_.may_outrank(cells[i], factors[i], level, before[i] + after[i], column) &&
            window_.reports(map, thresholds_->column_weights.data(), row, column)) {
            if (const float noise = ordered_statistic(cells + i, column, factors[i]); noise >= 0) {
                const auto cell = static_cast<std::uint32_t>(row * window_.columns + column);
                hits.push_back({cell, cells[i] / noise, map[cell], {}});
            }
        }
    };
    for_each_where(
        width_,
        [=](int i) { return (cells[i] > factors[i] * level) | (before[i] + after[i] <= spare); },
        test_in_full);
}

bool CfarTile::search(const Thresholds& thresholds, const float* map, std::size_t tile,
                      std::vector<Hit>& hits) {
    thresholds_ = &thresholds;
    window_ = thresholds.window;
    const std::size_t wide = tile_columns(window_.rows);
    const std::size_t across = ceil_div(window_.columns, wide);
    top_ = static_cast<int>(tile / across * tile_rows);
    left_ = std::max(static_cast<int>(tile % across * wide), window_.first);
    height_ = std::min<int>(tile_rows, window_.rows - top_);
    width_ = std::min(static_cast<int>((tile % across + 1) * wide), window_.last) - left_;
    if (width_ <= 0) {
        return false;
    }
    pitch_ = width_ + 2 * window_.reach_columns;
    runs_.resize(std::size_t{2} * pitch_);

    bool improper = false;
    with_wide_vectors([&] {
        improper = load(map);
        if (thresholds.least_factors.empty()) {
            test_all(map, hits);
        } else {
            screen(map, hits);
        }
    });
    return improper;
}

void CfarTile::test_all(const float* map, std::vector<Hit>& hits) {
    const bool ranked = window_.rule == CfarWindow::Rule::rank;
    const float level = ranked ? mark_above_typical() : 0;
    for (int row = top_; row < top_ + height_; ++row) {
        sum_halves((ranked ? marks_ : cells_).data() +
                   std::ptrdiff_t{row - top_ + window_.reach_rows} * pitch_);
        if (ranked) {
            test_ranks(row, level, map, hits);
        } else {
            test_sums(row, map, hits);
        }
    }
}

} // namespace pulsecomp::backend::cpu
