#pragma once

#include "ops/cfar/vetting/echo_finder.h"
#include "ops/cfar/vetting/line_training.h"

namespace pulsecomp::backend {

/// What a cell's own row shows, of all but the sidelobes that echoes are known to have.
struct RowLevels {
    /// The training cells on each side that show whether clutter is even.
    static constexpr int near_cells = 16;

    Level level;
    Level near;               ///< The level of those on one side, if that is clearly higher.
    float near_by_chance = 0; ///< What is not clearly higher.
    bool cleared = false;     ///< Sidelobes were left out.
    bool distorted = false;   ///< They are higher than the tables have them.
};

/// Measures the noise and clutter round a cell.
template <class Team>
class Surroundings {
public:
    PULSECOMP_INLINE explicit Surroundings(const MapCell& cell) : cell_(cell) {}

    /// Clutter falls with range, and here no cells show how much stronger it is nearer in.
    PULSECOMP_INLINE bool at_start() const {
        return !cell_.along_row.has(-cell_.vetting.along_row.guard -
                                    near_cells / 2 * cell_.vetting.along_row.step);
    }

    /// Whether the row's level here is part of the ground's ridge, which reaches to zero Doppler.
    /// `floor` is the noise in the quiet rows.
    PULSECOMP_INLINE bool in_ground(float floor) const {
        const float least = float_of(cell_.typical(cell_.row, cell_.segment())) / 4;
        const auto is_ground = [&](int row) {
            const int segment = cell_.segment();
            const std::uint32_t typical =
                greater(cell_.typical(row, segment),
                        greater(cell_.typical(row, segment - 1), cell_.typical(row, segment + 1)));
            return cell_.level(row, typical) > 2 * floor && float_of(typical) > least;
        };
        const int zero = cell_.window.rows / 2;
        return is_ground(zero) && is_ground((cell_.row + zero) / 2);
    }

    /// Whether the survey shows nothing brighter in the cell's row or column, and no clutter.
    PULSECOMP_INLINE bool are_plain(float floor) const {
        const Vetting& vetting = cell_.vetting;
        const int segment = cell_.segment();
        std::uint32_t brightest = 0;
        for (int i = Team::lane(); i < lesser(cell_.window.rows, 2 * vetting.doppler.reach + 1);
             i += Team::size) {
            const int row = cell_.window.wrap(cell_.row - vetting.doppler.reach + i);
            brightest = greater(brightest, cell_.at(row, segment).brightest);
        }
        const int reach = lesser(2 * vetting.along_row.step, 15);
        const int first = greater(segment - reach, cell_.window.first / segment_columns);
        const int count =
            lesser(segment + reach, (cell_.window.last - 1) / segment_columns) + 1 - first;
        std::uint32_t typical = 0;
        for (int i = Team::lane(); i < count; i += Team::size) {
            typical += cell_.at(cell_.row, first + i).typical / count;
        }
        brightest = greater(Team::greatest(brightest),
                            cell_.template brightest_within_reach<Team>(cell_.row, segment));
        const float cells = static_cast<float>(count * segment_columns) * vetting.along_row.worth /
                            static_cast<float>(vetting.along_row.step);
        return float_of(brightest - brightest % segment_columns) <= cell_.along_row.brightness(0) &&
               cell_.level(cell_.row, Team::sum(typical)) <= cell_.by_chance(floor, cells, 2) &&
               !vetting.leaves_traces() && !vetting.spreads() && cell_.cut_table(0) == 0 &&
               !cell_.at_zero_doppler() && !at_start() && !in_ground(floor);
    }

    /// The cell's power over the mean of the CFAR window, or 0 unless it passes the window's test.
    PULSECOMP_INLINE float window_ratio() const {
        const CfarWindow& window = cell_.window;
        const int first = greater(-window.reach_columns, window.first - cell_.column);
        const int last = lesser(window.reach_columns, window.last - 1 - cell_.column);
        float before = 0;
        float after = 0;
        for (int along = first + Team::lane(); along <= last; along += Team::size) {
            const int column = cell_.column + along;
            float below = 0;
            float above = 0;
            PULSECOMP_UNROLL_BY_8
            for (int down = -window.reach_rows; down <= window.reach_rows; ++down) {
                const int row = window.wrap(cell_.row + down);
                const float power =
                    cell_.map.searched[row * window.columns + column] * cell_.map.row_weights[row];
                below += window.trains(down, along) && down < 0 ? power : 0;
                above += window.trains(down, along) && down >= 0 ? power : 0;
            }
            const float weight = cell_.map.column_weights[column];
            before += weight * (along < 0 ? below + above : along == 0 ? below : 0);
            after += weight * (along > 0 ? below + above : along == 0 ? above : 0);
        }
        const float sum =
            CfarWindow::combine(window.rule_at(cell_.column), Team::sum(before), Team::sum(after));
        return cell_.power > cell_.factor() * sum
                   ? cell_.power / sum * static_cast<float>(window.count(cell_.column))
                   : 0;
    }

    /// `found` is from the row's EchoFinder. With `clutter`, other echoes' sidelobes count as that.
    /// `floor` is the noise in the quiet rows.
    PULSECOMP_INLINE RowLevels along_row(const FoundEcho& found, bool clutter, float floor) const {
        Spacing spacing = cell_.vetting.along_row;
        LineTraining<Team, Vetting::row_cells> training(cell_.along_row, spacing);
        const Level all = training.level();
        const Level near_with_sidelobes = higher_side(training);
        const float far_above = 12 * greater(all.power, near_with_sidelobes.power) / cell_.weight;
        const auto echoes = EchoFinder<Team, false>(cell_).strongest(
            clutter || found.brightest <= far_above ? FoundEcho() : found);
        leave_out_sidelobes<false>(training, echoes, far_above, floor);
        RowLevels row{
            training.level(), {}, even_near(training.level()), training.level().cells < all.cells};
        const bool in_sidelobes = found.rank > 0 && -found.echo.at <= cell_.vetting.range.reach;
        // A long target, and an echo that is cut short, look like a patch of clutter. The brightest
        // cell of such a patch is spared, if the row is otherwise quiet.
        const int apart = greater(found.echo.at, -found.echo.at);
        const bool leads = found.rank == 0 || apart > 3 * near_cells * spacing.step;
        const bool spared = (cell_.cut_table(0) > 0 && !in_sidelobes) ||
                            (leads && row.level.power < 8 * floor && !at_start());
        if (4 * row.level.cells < all.cells) {
            // Whatever lies under the sidelobes can be seen only beyond them.
            spacing.step = greater(4 * spacing.step, 2 * cell_.vetting.range.reach / spacing.cells);
            LineTraining<Team, Vetting::row_cells> far(cell_.along_row, spacing);
            leave_out_sidelobes<false>(far, echoes, far_above, floor);
            row.level = 2 * far.level().cells >= near_cells ? far.level() : Level{floor, all.cells};
            row.level.power = lesser(row.level.power, all.power);
        } else if (!spared) {
            // Clutter may begin, end or fall away within the training cells.
            row.near = higher_side(training);
            if (at_start() && row.near.cells > 0) {
                row.near.power *= lesser(2.0F, row.near.power / row.level.power);
            }
        }
        // Ground is strongest nearby, just where the transmitter's leakage covers it.
        if (in_sidelobes && row.level.power > greater(4 * floor, 1e-4F * all.power) &&
            in_ground(floor)) {
            return {all, near_with_sidelobes, even_near(all)};
        }
        row.distorted = training.passes_bounds(row.level.power);
        return row;
    }

    /// Lost pulses, phase noise and jitter spread a brighter echo over its whole column. This is
    /// the level of that, or 0 unless it is above `least`. It shows on both sides of the cell,
    /// whereas ground lies to one side.
    PULSECOMP_INLINE float along_column(const FoundEcho& found, float least) const {
        constexpr int side_cells = Vetting::column_cells / 2;
        LineTraining<Team, Vetting::column_cells> training(cell_.along_column,
                                                           cell_.vetting.along_column);
        leave_out_sidelobes<true>(training, EchoFinder<Team, true>(cell_).strongest(found),
                                  training.level().power / cell_.weight);
        return lesser(training.template side_above<side_cells>(0, least).power,
                      training.template side_above<side_cells>(1, least).power);
    }

    /// The level of the cell's column all the way round, but for the cell's own sidelobes.
    PULSECOMP_INLINE Level in_whole_column() const {
        Spacing spacing = cell_.vetting.along_column;
        spacing.cells = lesser(greater((cell_.window.rows - 1) / 2 - spacing.guard, 0),
                               Vetting::column_cells / 2);
        LineTraining<Team, Vetting::column_cells> training(cell_.along_column, spacing);
        leave_out_sidelobes<true>(training, EchoFinder<Team, true>(cell_).strongest({}),
                                  training.level().power / cell_.weight);
        return training.level();
    }

    /// The noise at the cell's own range, in the rows above or below it, whichever is less.
    PULSECOMP_INLINE float in_other_rows() const {
        const int rows = lesser(8, (cell_.window.rows - 1) / 2);
        const auto level = [&](int side) {
            return Level::of(Powers<Team, 32>([&](int i) {
                const MapLine line =
                    cell_.row_line(cell_.window.wrap(cell_.row + side * lesser(i / 4 + 1, rows)));
                const int at = (i % 4 * 2 - 3) * cell_.vetting.along_row.step;
                return i / 4 < rows && line.has(at) ? line.power(at) * line.weight_at(at) : NAN;
            }));
        };
        return lesser(level(-1).power, level(1).power);
    }

    /// A DC offset is even along the row of zero Doppler, but for the last columns, which only part
    /// of the reference meets. This is the power that it gives the cell, as the others there show,
    /// and as the row's `level` allows.
    PULSECOMP_INLINE float offset_power(float level) const {
        const float* gains = cell_.map.tables + cell_.vetting.offset_gains + cell_.column;
        const Powers<Team, 32> offsets([&](int i) {
            const int distance =
                i / 2 * (1 + i * i * lesser(cell_.vetting.echo_columns, 1 << 20) / 16384);
            const int at = i % 2 == 0 ? -distance : distance + 1;
            return cell_.along_row.has(at) && 4 * gains[at] > gains[0]
                       ? cell_.along_row.power(at) * cell_.along_row.weight_at(at) / gains[at]
                       : NAN;
        });
        const float even_gain =
            gains[greater(-cell_.vetting.echo_columns, cell_.window.first - cell_.column)];
        return gains[0] * lesser(offsets.ordered(offsets.count() / 4 + 1), level / even_gain);
    }

private:
    static constexpr int near_cells = RowLevels::near_cells;

    PULSECOMP_INLINE float even_near(const Level& level) const {
        return cell_.by_chance(level.power, near_cells * cell_.vetting.along_row.worth,
                               at_start() ? 0 : 2.5F);
    }

    /// The level of the nearest cells on one side, if that is clearly above that of them all.
    template <class Training>
    PULSECOMP_INLINE Level higher_side(const Training& training) const {
        Level higher;
        for (int side = 0; side < 2; ++side) {
            const Level level = training.template side_above<near_cells>(
                side, even_near(training.level()), near_cells / 2);
            const bool clear =
                3 * level.cells > near_cells ||
                (side == 0 && level.cells > 1 && level.power > 30 * training.level().power);
            higher = clear && level.power > higher.power ? level : higher;
        }
        return higher;
    }

    /// An echo that is not `far_above` a line's level may be just one of the peaks in clutter.
    /// Along a row, what echoes spread over all rows goes too, where it is well above the cell's
    /// own `floor`.
    template <bool InColumn, class Training, class Echoes>
    PULSECOMP_INLINE void leave_out_sidelobes(Training& training, const Echoes& echoes,
                                              float far_above, float floor = 0) const {
        const MapLine zero = cell_.row_line(cell_.window.rows / 2);
        Echo still;
        still.power = cell_.at_zero_doppler() || !cell_.window.group ? 0 : 1;
        const float leak = still.reaches(cell_.vetting.doppler, cell_.map.tables,
                                         cell_.row - cell_.window.rows / 2);
        training.leave_out(
            [&](int at) {
                // Still ground leaks into the other rows in a known proportion.
                float sum = InColumn ? 0 : leak * zero.power(at);
                if (!InColumn && cell_.vetting.spreads()) {
                    const float spread = cell_.level_in_other_rows(cell_.row, at);
                    sum += spread > 4 * floor ? spread / cell_.along_row.weight_at(at) : 0;
                }
                PULSECOMP_UNROLL
                for (const Echo& echo : echoes.each) {
                    sum += echo.power > far_above
                               ? EchoFinder<Team, InColumn>(cell_).reaches(echo, at)
                               : 0;
                }
                return sum;
            },
            [&] {
                return greater(training.level().power, InColumn ? 0 : higher_side(training).power);
            });
    }

    const MapCell& cell_;
};

} // namespace pulsecomp::backend
