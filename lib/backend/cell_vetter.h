#pragma once

// Decides whether one cell is a detection. All powers here are weighted to one noise power, but
// for those of an Echo.

#include "backend/map_line.h"

namespace pulsecomp::backend {

template <class Team>
class CellVetter {
public:
    /// What the survey and the window have shown.
    struct Known {
        float floor;     ///< The noise in the quiet rows at this range.
        float brightest; ///< In the whole map.
        bool proposed;
        bool in_ground; ///< The row's level here is part of a ridge that reaches zero Doppler.
    };

    /// A cell that the window did not propose must be this far over the floor. That is too far
    /// for noise, so the vetting adds next to no false alarms to the window's.
    PULSECOMP_TEAM static float unproposed_factor(const Vetting& vetting) {
        return 1.2F * vetting.ideal_factor;
    }

    PULSECOMP_TEAM CellVetter(const CfarWindow& window, const Vetting& vetting,
                              const VettedMap& map, int row, int column)
        : window_(window), vetting_(vetting), map_(map), row_(row), column_(column),
          along_row_(row_line(row)),
          along_column_{map.searched + column,      window.columns, map.row_weights,
                        map.column_weights[column], row,            0,
                        window.rows,                true},
          weight_(along_row_.weight_at(0)), cell_(along_row_.power(0) * weight_) {}

    /// Calls `report(cell, ratio)`, on one member of the team, for each detection that it gives.
    template <class Report>
    PULSECOMP_TEAM void vet(const Known& known, Report report) {
        const float peak = vetting_.stride > 1 ? find_whole_peak() : cell_;
        // The sums are rounded to about -140 dB of the strongest echo, in no even pattern.
        const float rounding = 1e-13F * known.brightest * weight_;
        if (!(peak > vetting_.ideal_factor * rounding)) {
            return;
        }
        Leakage leakage;
        const Found in_row = find_echoes<false>(leakage, INFINITY, Echo());
        if (peak > Leakage::margin * in_row.gives && leakage.power > in_row.gives) {
            // The echo's own sidelobes are peaks too, and must not count again.
            find_echoes<false>(leakage = {}, INFINITY, in_row.echo);
        }
        if (window_.group && !(peak > leakage.bound())) {
            return;
        }
        const Row row = look_along_row(known, in_row);
        leakage.power *= row.distorted ? Leakage::most_error : 1;
        Threshold threshold = row_threshold(known, row);
        if (!(peak > threshold.power)) {
            return;
        }
        if (const Found in_column = find_echoes<true>(leakage, INFINITY, Echo()); in_column.gives > 0) {
            raise_to_column(in_column, threshold);
        }
        leakage = window_.group ? leakage : Leakage();
        if (at_zero_doppler() && cut_table(0) > 0) {
            leakage.add(offset_power(threshold.noise));
        }
        // Noise adds to a sidelobe. Few cells hold one, so they need less than the full margin.
        const float both = 1.1F * sqrtf(leakage.power) + 0.75F * sqrtf(threshold.power);
        threshold.power = greater(threshold.power, greater(leakage.bound(), both * both));
        report_above(threshold.power, greater(threshold.noise, rounding), peak, report);
    }

private:
    struct Threshold {
        float power;
        float noise;
    };

    /// Of the brighter echoes on a line, the one that gives the cell most.
    struct Found {
        Echo echo;
        float gives = 0; ///< Above 0 if there is any.
    };

    static constexpr int near_cells = 16;

    PULSECOMP_TEAM MapLine row_line(int row) const {
        return {map_.searched + row * window_.columns,
                1,
                map_.column_weights,
                map_.row_weights[row],
                column_,
                window_.first,
                window_.last,
                false};
    }

    PULSECOMP_TEAM const Sidelobes& sidelobes_of(const Echo& echo, bool in_column) const {
        return in_column ? vetting_.doppler : echo.trace ? vetting_.traces : vetting_.range;
    }

    PULSECOMP_TEAM float reaches(const Echo& echo, bool in_column, int at) const {
        const MapLine& line = in_column ? along_column_ : along_row_;
        return echo.reaches(sidelobes_of(echo, in_column), map_.tables, line.distance(echo.at, at));
    }

    PULSECOMP_TEAM bool at_zero_doppler() const {
        return row_ >= window_.rows / 2 - 1 && row_ <= window_.rows / 2 + 1;
    }

    PULSECOMP_TEAM int cut_table(int at) const {
        return static_cast<int>(map_.tables[vetting_.cut_tables + column_ + at]);
    }

    /// The weighted power that an echo in the row gives the cell by ringing.
    PULSECOMP_TEAM float ringing_of(const Echo& echo) const {
        const auto gap = static_cast<float>(greater(-echo.at - vetting_.echo_columns, 1));
        return cut_table(0) == 0 || echo.at > 0
                   ? 0
                   : echo.power * along_row_.weight * vetting_.ringing / (gap * gap);
    }

    PULSECOMP_TEAM Echo echo_in_row(const MapLine& line, int row, int at, bool trace) const {
        Echo echo(line, at, vetting_.range);
        echo.shift = lesser(
            1.0F, 2 * vetting_.cycles_per_row * (fabsf(static_cast<float>(row - window_.rows / 2)) + 0.5F));
        echo.cut = cut_table(at);
        echo.trace = trace;
        return echo;
    }

    PULSECOMP_TEAM static bool is_brighter_peak(const MapLine& line, int at, float than) {
        const float own = line.brightness(at);
        return own > than && own > line.brightness(at - 1) && own >= line.brightness(at + 1);
    }

    /// Calls `visit(echo)`, on some member, for each peak in `row` that is brighter than the cell.
    /// Beyond the segments next to its own, only each segment's brightest counts.
    template <class Visit>
    PULSECOMP_TEAM void for_each_in_row(int row, bool trace, Visit visit) const {
        const MapLine line = row_line(row);
        const float than = along_row_.brightness(0);
        const int own = column_ / segment_columns;
        const RowSegment* segments = map_.segments + row * segments_in(window_);
        const int last = lesser(own + vetting_.echo_segments, segments_in(window_) - 1);
        const auto look_at = [&](int column) {
            const int at = column - column_;
            if (is_brighter_peak(line, at, than) && (trace || at < -1 || at > 1)) {
                visit(echo_in_row(line, row, at, trace));
            }
        };
        for (int segment = greater(own - 1, 0); segment <= lesser(own + 1, last); ++segment) {
            const bool any = float_of(segments[segment].brightest | 31) > than;
            for (int i = Team::lane(); any && i < segment_columns; i += Team::size) {
                look_at(segment * segment_columns + i);
            }
        }
        constexpr int ringing_segments = 256;
        const int back = cut_table(0) == 0 ? vetting_.echo_segments : ringing_segments;
        for (int segment = greater(own - back, 0) + Team::lane(); segment <= last;
             segment += Team::size) {
            const std::uint32_t brightest = segments[segment].brightest;
            if (float_of(brightest) > than && (segment < own - 1 || segment > own + 1)) {
                look_at(segment * segment_columns + static_cast<int>(brightest % segment_columns));
            }
        }
    }

    template <bool InColumn, class Visit>
    PULSECOMP_TEAM void for_each_echo(Visit visit) const {
        const int rows = window_.rows;
        if constexpr (InColumn) {
            const float than = along_column_.power(0);
            const int reach = vetting_.doppler.reach;
            for (int at = -lesser(reach, (rows - 1) / 2) + Team::lane(); at <= reach;
                 at += Team::size) {
                if (is_brighter_peak(along_column_, at, than)) {
                    visit(Echo(along_column_, at, vetting_.doppler));
                }
            }
        } else {
            const int mirror = window_.wrap(rows / 2 * 2 - row_);
            for (int i = 0; i < vetting_.harmonics * (vetting_.mirrored ? 2 : 1); ++i) {
                const int harmonic = i % vetting_.harmonics;
                const int away = (2 * harmonic * rows + vetting_.harmonics) / (2 * vetting_.harmonics);
                for_each_in_row(window_.wrap((i == harmonic ? row_ : mirror) + away), i > 0, visit);
            }
        }
    }

    /// Adds to `leakage` the brighter echoes that give the cell less than `below`, but for the
    /// sidelobes of `parent`.
    template <bool InColumn>
    PULSECOMP_TEAM Found find_echoes(Leakage& leakage, float below, const Echo& parent) const {
        Found own;
        Leakage parts;
        for_each_echo<InColumn>([&](const Echo& echo) {
            // Even an echo that gives this cell nothing may fill its training cells.
            const int distance = greater(echo.at, -echo.at);
            const float gives =
                greater(reaches(echo, InColumn, 0) * weight_, InColumn ? 0 : ringing_of(echo));
            const float rank = gives + 1e-15F * echo.power / static_cast<float>(distance + 1);
            const bool own_sidelobe =
                echo.power < parent.power && !echo.trace &&
                echo.power < Leakage::margin * reaches(parent, InColumn, echo.at);
            if (rank < below && !own_sidelobe) {
                parts.add(gives);
                own = rank > own.gives ? Found{echo, rank} : own;
            }
        });
        const std::uint32_t best = Team::greatest(bits_of(own.gives));
        if (best == 0) {
            return {};
        }
        leakage.power += Team::sum(parts.power);
        leakage.amplitude += Team::sum(parts.amplitude);
        const auto lane = static_cast<int>(
            Team::greatest(bits_of(own.gives) == best ? static_cast<std::uint32_t>(Team::lane()) : 0));
        return Team::of_lane(own, lane);
    }

    /// The cell's own echo, and the three others that give it most.
    struct Echoes {
        Echo each[4];
    };

    template <bool InColumn>
    PULSECOMP_TEAM Echoes strongest_echoes(Found found) const {
        Echoes echoes{{InColumn ? Echo(along_column_, 0, vetting_.doppler)
                                : echo_in_row(along_row_, row_, 0, false),
                       found.echo}};
        for (int more = 0; more < 2 && found.gives > 0; ++more) {
            Leakage again;
            found = find_echoes<InColumn>(again, found.gives, echoes.each[1]);
            echoes.each[3] = echoes.each[2];
            echoes.each[2] = found.echo;
        }
        return echoes;
    }

    /// An echo that is not `far_above` a line's level may be just one of the peaks in clutter.
    template <class Training>
    PULSECOMP_TEAM void leave_out_sidelobes(Training& training, const Echoes& echoes,
                                            bool in_column, float far_above) const {
        const MapLine zero = row_line(window_.rows / 2);
        Echo still;
        still.power = at_zero_doppler() || !window_.group ? 0 : 1;
        const float leak = still.reaches(vetting_.doppler, map_.tables, row_ - window_.rows / 2);
        training.leave_out([&](int at) {
            // Still ground leaks into the other rows in a known proportion.
            float sum = in_column ? 0 : leak * zero.power(at);
            PULSECOMP_UNROLL
            for (const Echo& echo : echoes.each) {
                sum += echo.power > far_above ? reaches(echo, in_column, at) : 0;
            }
            return sum;
        }, [&] { return greater(training.level().power, in_column ? 0 : higher_side(training).power); });
    }

    /// The most that the level of this many cells of `noise` shows, but by `sigmas` of chance.
    PULSECOMP_TEAM float by_chance(float noise, float cells, float sigmas) const {
        // A rank varies as much as the mean of 58% of the cells does.
        return noise * (1 + sigmas / sqrtf(0.58F * greater(cells, 1.0F) * vetting_.looks));
    }

    /// The threshold over a `level` from this many independent cells, of which `noise` is noise.
    PULSECOMP_TEAM float threshold_over(float level, float noise, float cells) const {
        const auto count = static_cast<int>(cells);
        noise = lesser(noise, level);
        return map_.tables[vetting_.noise_factors + count] * noise +
               map_.tables[vetting_.clutter_factors + count] * (level - noise);
    }

    /// A level is only an estimate, so one that is barely above `even`, which chance can give,
    /// moves a threshold only part of the way from `from` to `to`.
    PULSECOMP_TEAM static float raise(float from, float to, float level, float even) {
        const float excess = level / even;
        return excess > 1 ? greater(from, lesser(to, from * excess * excess * excess)) : from;
    }

    /// What the cell's own row shows, of all but the sidelobes that echoes are known to have.
    struct Row {
        Level level;
        Level near;           ///< The level on one side, if that is clearly higher.
        bool cleared = false; ///< Sidelobes were left out.
        bool distorted = false; ///< They are higher than the tables have them.
    };

    PULSECOMP_TEAM float independent(const Level& level) const {
        return static_cast<float>(level.cells) * vetting_.along_row.worth;
    }

    /// Clutter falls with range, and here no cells show how much stronger it is nearer in.
    PULSECOMP_TEAM bool at_start() const {
        return !along_row_.has(-vetting_.along_row.guard - near_cells / 2 * vetting_.along_row.step);
    }

    PULSECOMP_TEAM float even_near(const Level& level) const {
        return by_chance(level.power, near_cells * vetting_.along_row.worth, at_start() ? 0 : 2.5F);
    }

    /// The level of the nearest cells on one side, if that is clearly above that of them all.
    template <class Training>
    PULSECOMP_TEAM Level higher_side(const Training& training) const {
        Level higher;
        for (int side = 0; side < 2; ++side) {
            const Level level =
                training.template side_above<near_cells>(side, even_near(training.level()), near_cells / 2);
            const bool clear = 3 * level.cells > near_cells ||
                               (side == 0 && level.cells > 1 && level.power > 30 * training.level().power);
            higher = clear && level.power > higher.power ? level : higher;
        }
        return higher;
    }

    /// The noise at the cell's own range, in the rows above or below it, whichever is less.
    PULSECOMP_TEAM float level_in_other_rows() const {
        const int rows = lesser(8, (window_.rows - 1) / 2);
        const auto level = [&](int side) {
            return Level::of(Powers<Team, 32>([&](int i) {
                const MapLine line = row_line(window_.wrap(row_ + side * lesser(i / 4 + 1, rows)));
                const int at = (i % 4 * 2 - 3) * vetting_.along_row.step;
                return i / 4 < rows && line.has(at) ? line.power(at) * line.weight_at(at) : NAN;
            }));
        };
        return lesser(level(-1).power, level(1).power);
    }

    PULSECOMP_TEAM Row look_along_row(const Known& known, const Found& found) const {
        Spacing spacing = vetting_.along_row;
        LineTraining<Team, Vetting::row_cells> training(along_row_, spacing);
        const Level all = training.level();
        const float far_above = 12 * greater(all.power, higher_side(training).power) / weight_;
        const Echoes echoes = strongest_echoes<false>(found);
        leave_out_sidelobes(training, echoes, false, far_above);
        Row row{training.level(), {}, training.level().cells < all.cells};
        if (4 * row.level.cells < all.cells) {
            // Whatever lies under the sidelobes can be seen only beyond them.
            spacing.step = greater(4 * spacing.step, 2 * vetting_.range.reach / spacing.cells);
            LineTraining<Team, Vetting::row_cells> far(along_row_, spacing);
            leave_out_sidelobes(far, echoes, false, far_above);
            row.level = 2 * far.level().cells >= near_cells ? far.level()
                                                            : Level{known.floor, all.cells};
            row.level.power = lesser(row.level.power, all.power);
            row.distorted = training.passes_bounds(row.level.power);
            return row;
        }
        row.distorted = training.passes_bounds(row.level.power);

        // Clutter may begin, end or fall away within the training cells. But an echo that is cut
        // short looks like a patch of it.
        row.near = cut_table(0) == 0 || found.gives > 0 ? higher_side(training) : Level();
        if (at_start() && row.near.cells > 0) {
            row.near.power *= lesser(2.0F, row.near.power / row.level.power);
        }
        return row;
    }

    /// The threshold that the window set, for a cell that it proposed.
    PULSECOMP_TEAM Threshold window_threshold() const {
        const float estimate = cell_ / map_.ratios[row_ * window_.columns + column_];
        const float terms = window_.rule == CfarWindow::Rule::rank
                                ? 1
                                : static_cast<float>(window_.count(column_));
        const float factor =
            map_.factors[std::int64_t{map_.row_kinds[row_]} * window_.columns + column_];
        const float power = factor * terms * estimate / vetting_.leniency;
        // Where the window saw the very cell, rounding must not undo its decision.
        return {vetting_.stride == 1 ? lesser(power, 0.999F * cell_) : power,
                estimate / vetting_.window_level};
    }

    /// The window's threshold holds unless the cell's own row shows more noise than the others.
    /// The row's threshold serves too, for a cell that its window's other rows would hide.
    PULSECOMP_TEAM Threshold row_threshold(const Known& known, const Row& row) const {
        if (row.level.cells == 0) {
            return known.proposed ? window_threshold() : Threshold{INFINITY, 0};
        }
        // Ground is to be expected round zero Doppler, so less evidence of it will do.
        const bool expected = known.in_ground || at_zero_doppler();
        const float even = by_chance(known.floor, independent(row.level), expected ? 1.5F : 2.5F);
        const float floor = row.cleared ? lesser(known.floor, row.level.power) : known.floor;
        Threshold threshold{greater(threshold_over(row.level.power, even, independent(row.level)),
                                    unproposed_factor(vetting_) * floor),
                            greater(row.level.power, row.near.power)};
        const float by_near = threshold_over(row.near.power, even, greater(independent(row.near), near_cells / 2.0F));
        // The window was right to hold a cell back if it is the noise at this range that is high.
        float unproposed = greater(threshold.power, by_near);
        if (window_.rows >= 3 && cell_ > unproposed * vetting_.leniency) {
            const float around = level_in_other_rows();
            unproposed = raise(unproposed, threshold_over(around, even, near_cells / 2), around,
                               greater(row.level.power, floor));
        }
        if (!known.proposed) {
            return {unproposed, threshold.noise};
        }
        Threshold own = window_threshold();
        own.power = lesser(own.power, unproposed);
        if (window_.reach_rows > 0) {
            own.power = raise(own.power, threshold.power, row.level.power, even);
        }
        // A long target, or a few close together, look like a patch of clutter too. So only ground,
        // and what is left of an echo from before the first column, are taken for it.
        if (window_.reach_rows > 0 && (known.in_ground || at_start())) {
            own.power = raise(own.power, by_near, row.near.power, even_near(row.level));
        }
        const bool differs = threshold.noise > 2 * own.noise || 2 * threshold.noise < own.noise;
        return {own.power, differs && row.level.cells >= near_cells ? threshold.noise : own.noise};
    }

    /// A DC offset is even along the row of zero Doppler, but for the last columns, which only part
    /// of the reference meets. This is the power that it gives the cell, as the others there show,
    /// and as the row's `level` allows.
    PULSECOMP_TEAM float offset_power(float level) const {
        const float* gains = map_.tables + vetting_.offset_gains + column_;
        const Powers<Team, 32> offsets([&](int i) {
            const int distance = i / 2 * (1 + i * i * vetting_.echo_columns / 16384);
            const int at = i % 2 == 0 ? -distance : distance + 1;
            return along_row_.has(at) && 4 * gains[at] > gains[0]
                       ? along_row_.power(at) * along_row_.weight_at(at) / gains[at]
                       : NAN;
        });
        const float even_gain = gains[greater(-vetting_.echo_columns, window_.first - column_)];
        return gains[0] * lesser(offsets.ordered(offsets.count() / 4 + 1), level / even_gain);
    }

    /// Lost pulses, phase noise and jitter spread a brighter echo over its whole column. That shows
    /// on both sides of the cell, whereas ground lies to one side.
    PULSECOMP_TEAM void raise_to_column(const Found& found, Threshold& threshold) const {
        constexpr int side_cells = Vetting::column_cells / 2;
        const Spacing& spacing = vetting_.along_column;
        LineTraining<Team, Vetting::column_cells> training(along_column_, spacing);
        const float far_above = training.level().power / weight_;
        leave_out_sidelobes(training, strongest_echoes<true>(found), true, far_above);
        const float even =
            by_chance(threshold.noise, static_cast<float>(spacing.cells) * spacing.worth, 2);
        const float level = lesser(training.template side_above<side_cells>(0, even).power,
                                   training.template side_above<side_cells>(1, even).power);
        // So few cells would need a factor that hid real targets, and the spread is seldom random.
        const float power = threshold_over(level, even, near_cells);
        threshold.power = greater(threshold.power, power);
        threshold.noise = greater(threshold.noise, level);
    }

    /// The columns of the whole map that the cell stands for. A peak may lie in a neighbour's too.
    PULSECOMP_TEAM int first_whole() const {
        return greater(0, window_.group ? vetting_.whole_column(column_) - vetting_.stride + 1
                                        : column_ * vetting_.stride);
    }
    PULSECOMP_TEAM int last_whole() const {
        return lesser(vetting_.whole_columns,
                      (window_.group ? vetting_.whole_column(column_) : column_ * vetting_.stride) +
                          vetting_.stride);
    }

    PULSECOMP_TEAM float whole_cell(int column) const {
        return map_.whole[row_ * vetting_.whole_columns + column] *
               map_.tables[vetting_.whole_weights + column] * along_row_.weight;
    }

    PULSECOMP_TEAM float find_whole_peak() {
        std::uint32_t own = 0;
        int own_column = 0;
        for (int column = first_whole() + Team::lane(); column < last_whole();
             column += Team::size) {
            if (const std::uint32_t bits = bits_of(whole_cell(column)); bits > own) {
                own = bits;
                own_column = column;
            }
        }
        const std::uint32_t best = Team::greatest(own);
        peak_column_ = static_cast<int>(
            ~Team::greatest(own == best ? ~static_cast<std::uint32_t>(own_column) : 0));
        return float_of(best);
    }

    template <class Report>
    PULSECOMP_TEAM void report_above(float threshold, float noise, float peak, Report report) const {
        const int first_cell = row_ * vetting_.whole_columns;
        if (window_.group || vetting_.stride == 1) {
            if (peak > threshold && Team::lane() == 0) {
                report(first_cell + peak_column_, peak / noise);
            }
            return;
        }
        for (int column = first_whole() + Team::lane(); column < last_whole();
             column += Team::size) {
            if (const float power = whole_cell(column); power > threshold) {
                report(first_cell + column, power / noise);
            }
        }
    }

    const CfarWindow& window_;
    const Vetting& vetting_;
    const VettedMap& map_;
    int row_;
    int column_;
    int peak_column_ = column_;
    MapLine along_row_;
    MapLine along_column_;
    float weight_;
    float cell_;
};

} // namespace pulsecomp::backend
