#pragma once

#include "device/dft.h"

#include <cmath>
#include <cstdint>

namespace pulsecomp {

/// The training cells round a cell under test, and the rules that the thresholds and both
/// backends must agree on.
///
/// The window is a box less the guard box at its centre. Its first half is the cells at shorter
/// range, with those at the same range and lower Doppler; the other cells are its second half.
struct CfarWindow {
    enum class Rule { mean, greater_half, smaller_half, rank };

    int rows = 0;
    int columns = 0;
    /// Only the columns `first <= c < last` hold noise. The others count as absent.
    int first = 0;
    int last = 0;
    int guard_rows = 0;
    int guard_columns = 0;
    /// Guard and training cells together, on one side.
    int reach_rows = 0;
    int reach_columns = 0;
    Rule rule = Rule::mean;
    /// The rank as a share of the training cells, in 65,536ths.
    int rank_share = 0;
    bool group = true;
    /// From the noise's geometric mean to a level that the ordered statistic is rarely below.
    float level_boost = 1;
    /// Peaks within this many columns are one, unless the power between them falls to a half.
    int merged_columns = 0;

    PULSECOMP_ANYWHERE static bool is_power(float cell) {
        return (cell >= 0) & (cell <= 3.4028234e38F);
    }

    /// The cells within reach, guard cells and absent ones included.
    PULSECOMP_ANYWHERE int box() const { return (2 * reach_rows + 1) * (2 * reach_columns + 1); }

    /// Rows that share a lower bound on their training sums: the sum over the training columns of
    /// their own band and, if the window has any height, of the bands above and below.
    PULSECOMP_ANYWHERE int band() const {
        return reach_rows < 3 ? 1 : reach_rows < 7 ? (reach_rows + 1) / 2 : 4;
    }

    PULSECOMP_ANYWHERE int wrap(int row) const {
        return row < 0 ? row + rows : row >= rows ? row - rows : row;
    }

    PULSECOMP_ANYWHERE bool has(int column) const { return column >= first && column < last; }

    /// Columns that exist within `reach` of `column`, itself included.
    PULSECOMP_ANYWHERE int columns_within(int column, int reach) const {
        const int before = column - first;
        const int after = last - 1 - column;
        return 1 + (before < reach ? before : reach) + (after < reach ? after : reach);
    }

    PULSECOMP_ANYWHERE int count(int column) const {
        return (2 * reach_rows + 1) * columns_within(column, reach_columns) -
               (2 * guard_rows + 1) * columns_within(column, guard_columns);
    }

    /// Whether the cell this far from the cell under test, and within reach, is a training cell.
    PULSECOMP_ANYWHERE bool trains(int down, int along) const {
        return down < -guard_rows || down > guard_rows || along < -guard_columns ||
               along > guard_columns;
    }

    /// Whether the cell this far from the cell under test lies in the window's first half.
    PULSECOMP_ANYWHERE static bool is_before(int down, int along) {
        return (along != 0 ? along : down) < 0;
    }

    /// Calls `visit(down, begin, end, is_before)` for each run `begin <= along < end` of the
    /// training cells that a cell in `column` has. A run may be empty.
    template <class Visit>
    PULSECOMP_ANYWHERE void for_each_run(int column, Visit visit) const {
        const int before = column - first < reach_columns ? column - first : reach_columns;
        const int after = last - 1 - column < reach_columns ? last - 1 - column : reach_columns;
        for (int down = -reach_rows; down <= reach_rows; ++down) {
            const bool whole = trains(down, 0);
            const int middle = is_before(down, 0) ? 1 : 0;
            visit(down, -before,
                  whole ? middle : -(before < guard_columns ? before : guard_columns), true);
            visit(down, whole ? middle : 1 + (after < guard_columns ? after : guard_columns),
                  after + 1, false);
        }
    }

    /// A half that the edge has cut short is too noisy to stand alone, so there the halves pool.
    PULSECOMP_ANYWHERE Rule rule_at(int column) const {
        const bool whole = column - first >= reach_columns && last - column > reach_columns;
        return whole || rule == Rule::rank ? rule : Rule::mean;
    }

    /// Which of `count` cells, from the smallest at 1, the ordered statistic is.
    PULSECOMP_ANYWHERE int rank(int count) const {
        return static_cast<int>((std::int64_t{count} * rank_share + 65535) >> 16);
    }

    /// The sum over the whole window that the sums of its halves stand for.
    PULSECOMP_ANYWHERE static float combine(Rule rule, float before, float after) {
        if (rule == Rule::mean || rule == Rule::rank) {
            return before + after;
        }
        return 2 * ((before > after) == (rule == Rule::greater_half) ? before : after);
    }

    /// Spares nearly every cell a search for the ordered statistic: when enough of its training
    /// cells are at or `above` some `level`, so is the statistic.
    PULSECOMP_ANYWHERE bool may_outrank(float cell, float factor, float level, float above,
                                        int column) const {
        return cell > factor * level ||
               above <= static_cast<float>(count(column) - rank(count(column)));
    }

    /// Whether a cell that is over its threshold is reported. It must be finite and, if grouping,
    /// have no greater neighbour. Of equal neighbours, the first in memory is the peak. `weights`
    /// are the columns': an echo that is cut short peaks where it stands highest over the noise.
    PULSECOMP_ANYWHERE bool reports(const float* map, const float* weights, int row,
                                    int column) const {
        const int cell = row * columns + column;
        const float own = map[cell] * weights[column];
        // No branch parts the loads, so a GPU makes them all at once.
        bool lower = false;
        for (int i = 0; group && i < 9; ++i) {
            const int c = has(column + i % 3 - 1) ? column + i % 3 - 1 : column;
            const int other = wrap(row + i / 3 - 1) * columns + c;
            const float beside = map[other] * weights[c];
            lower |= other < cell ? beside >= own : beside > own;
        }
        return !lower && own > 0 && is_power(own) && !(group && is_ripple(map, row, column));
    }

    /// Whether a peak is only noise on the side or the top of a wide one.
    PULSECOMP_ANYWHERE bool is_ripple(const float* map, int row, int column) const {
        const float own = map[row * columns + column];
        bool joined_before = true;
        bool joined_after = true;
        const auto leads_higher = [&](int c, bool& joined) {
            joined = joined && has(c);
            float most = 0;
            for (int r = row - 1; joined && r <= row + 1; ++r) {
                most = fmaxf(most, map[wrap(r) * columns + c]);
            }
            joined = 2 * most > own;
            return c < column ? most >= own : most > own;
        };
        for (int distance = 1; distance <= merged_columns && (joined_before || joined_after);
             ++distance) {
            if (leads_higher(column - distance, joined_before) ||
                leads_higher(column + distance, joined_after)) {
                return true;
            }
        }
        return false;
    }

    /// The magnitude of neighbour number `side`, as a Hit orders them, over the cell's own.
    PULSECOMP_ANYWHERE float magnitude_beside(const float* map, int cell, int side) const {
        const int step = side % 2 == 0 ? -1 : 1;
        const int row = wrap(cell / columns + (side < 2 ? step : 0));
        const int column = cell % columns + (side < 2 ? 0 : step);
        return has(column) ? sqrtf(map[row * columns + column] / map[cell]) : NAN;
    }
};

} // namespace pulsecomp
