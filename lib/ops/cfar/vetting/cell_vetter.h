#pragma once

#include "ops/cfar/vetting/surroundings.h"

#include <cfloat>

namespace pulsecomp::backend {

/// Decides whether one cell is a detection.
template <class Team>
class CellVetter {
public:
    PULSECOMP_INLINE CellVetter(const SurveyedMap& survey, Candidate candidate)
        : cell_(survey, candidate.cell), floor_(candidate.floor), peak_column_(cell_.column) {}

    /// Calls `report(cell, ratio)`, on one member of the team, for each detection that it gives.
    /// That cell is one of the whole map.
    template <class Report>
    PULSECOMP_INLINE void vet(Report report) {
        if (cell_.vetting.sparse()) {
            ratio_ = around().window_ratio();
            if (!proposed() && cell_.power <= cell_.vetting.unproposed_factor() * floor_) {
                return;
            }
        } else if ((cell_.at(cell_.row, cell_.segment()).proposed >>
                        cell_.column % segment_columns &
                    1) != 0) {
            ratio_ = cell_.map.ratios[cell_.row * cell_.window.columns + cell_.column];
        }
        const float peak = cell_.vetting.stride > 1 ? find_whole_peak() : cell_.power;
        // The sums are rounded to about -140 dB of the strongest echo, in no even pattern.
        const float rounding = greater(1e-13F * cell_.brightest, FLT_MIN) * cell_.weight;
        if (!(peak > cell_.vetting.ideal_factor * rounding)) {
            return;
        }
        Threshold threshold = proposed() ? window_threshold() : Threshold{INFINITY, INFINITY};
        if (!(threshold.noise < 2 * floor_ && around().are_plain(floor_))) {
            threshold = full_threshold(peak);
        }
        const float least_noise = greater(rounding, cell_.window.rows < 4 ? 0 : floor_ / 2);
        report_above(threshold.power, greater(threshold.noise, least_noise), peak, report);
    }

private:
    struct Threshold {
        float power;
        float noise;
    };

    static constexpr int near_cells = RowLevels::near_cells;

    PULSECOMP_INLINE Surroundings<Team> around() const { return Surroundings<Team>(cell_); }
    PULSECOMP_INLINE bool proposed() const { return ratio_ > 0; }

    /// It may stop early, at any threshold that `peak` does not pass.
    PULSECOMP_INLINE Threshold full_threshold(float peak) const {
        Leakage leakage;
        const EchoFinder<Team, false> row_echoes(cell_);
        const FoundEcho in_row = row_echoes.find(leakage);
        if ((peak > Leakage::margin * in_row.gives || !cell_.window.group) &&
            leakage.power > in_row.gives) {
            // That echo's own sidelobes are peaks too, and must not count again.
            row_echoes.find(leakage = {}, in_row.echo);
        }
        if (cell_.window.group && !(peak > leakage.bound())) {
            return {INFINITY, 0};
        }
        // Without grouping a target's sidelobes are listed, but those of many echoes are clutter.
        const bool clutter = !cell_.window.group && leakage.echoes() > 2;
        const RowLevels row = around().along_row(in_row, clutter, floor_);
        leakage.scale(row.distorted ? Leakage::most_error : 1);
        Threshold threshold = row_threshold(row);
        if (!(peak > threshold.power)) {
            return threshold;
        }
        // Targets of like strength at one range do not hide each other.
        if (const FoundEcho in_column = EchoFinder<Team, true>(cell_).find(leakage);
            in_column.brightest * cell_.weight > 4 * peak) {
            raise_to_column(in_column, threshold);
        }
        if (cell_.vetting.spreads()) {
            const float spread = row_echoes.spread();
            threshold.power = greater(threshold.power, cell_.vetting.spread_factor * spread);
            // A canceller leaves zero Doppler unsearched. It hides a still echo, but not what that
            // spreads over its column.
            if (cell_.map.row_kinds[cell_.window.rows / 2] == 0) {
                raise_to_whole_column(threshold.noise + spread, threshold);
            }
        }
        leakage = cell_.window.group ? leakage : Leakage();
        if (cell_.at_zero_doppler() && cell_.cut_table(0) > 0) {
            leakage.add(around().offset_power(threshold.noise));
        }
        // Noise adds to a sidelobe. Few cells hold one, so they need less than the full margin.
        const float both = 1.1F * sqrtf(leakage.power) + 0.75F * sqrtf(threshold.power);
        threshold.power = greater(threshold.power, greater(leakage.bound(), both * both));
        return threshold;
    }

    /// The threshold over a `level` from this many independent cells, of which `noise` is noise.
    PULSECOMP_INLINE float threshold_over(float level, float noise, float cells) const {
        const auto count = static_cast<int>(cells);
        noise = lesser(noise, level);
        return cell_.map.tables[cell_.vetting.noise_factors + count] * noise +
               cell_.map.tables[cell_.vetting.clutter_factors + count] * (level - noise);
    }

    /// A level is only an estimate, so one that is barely above `even`, which chance can give,
    /// moves a threshold only part of the way from `from` to `to`.
    PULSECOMP_INLINE static float raise(float from, float to, float level, float even) {
        const float excess = level / even;
        return excess > 1 ? greater(from, lesser(to, from * excess * excess * excess)) : from;
    }

    PULSECOMP_INLINE float independent(const Level& level) const {
        return static_cast<float>(level.cells) * cell_.vetting.along_row.worth;
    }

    /// The threshold that the window set, for a cell that it proposed.
    PULSECOMP_INLINE Threshold window_threshold() const {
        const float estimate = cell_.power / ratio_;
        const float terms = cell_.window.rule == CfarWindow::Rule::rank
                                ? 1
                                : static_cast<float>(cell_.window.count(cell_.column));
        const float power = cell_.factor() * terms * estimate / cell_.vetting.leniency;
        // Where the window saw the very cell, rounding must not undo its decision.
        return {cell_.vetting.stride == 1 ? lesser(power, 0.999F * cell_.power) : power,
                estimate / cell_.vetting.window_level};
    }

    /// The window's threshold holds unless the cell's own row shows more noise than the others.
    /// The row's threshold serves too, for a cell that its window's other rows would hide.
    PULSECOMP_INLINE Threshold row_threshold(const RowLevels& row) const {
        if (row.level.cells == 0) {
            return proposed() ? window_threshold() : Threshold{INFINITY, 0};
        }
        // Ground is to be expected round zero Doppler, so less evidence of it will do.
        const bool in_ground = around().in_ground(floor_);
        const bool expected = in_ground || cell_.at_zero_doppler();
        const float even = cell_.by_chance(floor_, independent(row.level), expected ? 1.5F : 2.5F);
        const float floor = row.cleared ? lesser(floor_, row.level.power) : floor_;
        Threshold threshold{greater(threshold_over(row.level.power, even, independent(row.level)),
                                    cell_.vetting.unproposed_factor() * floor),
                            greater(row.level.power, row.near.power)};
        const float by_near =
            threshold_over(row.near.power, even, greater(independent(row.near), near_cells / 2.0F));
        // The window was right to hold a cell back if it is the noise at this range that is high.
        float unproposed = greater(threshold.power, by_near);
        if (cell_.window.rows >= 3 && cell_.power > unproposed * cell_.vetting.leniency) {
            const float others = around().in_other_rows();
            unproposed = raise(unproposed, threshold_over(others, even, near_cells / 2.0F), others,
                               greater(row.level.power, floor));
        }
        if (!proposed()) {
            return {unproposed, threshold.noise};
        }
        Threshold own = window_threshold();
        own.power = lesser(own.power, unproposed);
        if (cell_.window.reach_rows > 0) {
            own.power = raise(own.power, threshold.power, row.level.power, even);
        }
        // A long target, or a few close together, look like a patch of clutter too. So only ground,
        // and what is left of an echo from before the first column, are taken for it.
        if (cell_.window.reach_rows > 0 && (in_ground || around().at_start())) {
            own.power = raise(own.power, by_near, row.near.power, row.near_by_chance);
        }
        const bool differs = threshold.noise > 2 * own.noise || 2 * threshold.noise < own.noise;
        return {own.power, differs && row.level.cells >= near_cells ? threshold.noise : own.noise};
    }

    PULSECOMP_INLINE void raise_to_column(const FoundEcho& found, Threshold& threshold) const {
        const Spacing& spacing = cell_.vetting.along_column;
        const float even =
            cell_.by_chance(threshold.noise, static_cast<float>(spacing.cells) * spacing.worth, 2);
        const float level = around().along_column(found, even);
        // So few cells would need a factor that hid real targets, and the spread is seldom random.
        threshold.power = greater(threshold.power, threshold_over(level, even, near_cells));
        threshold.noise = greater(threshold.noise, level);
    }

    /// `known` is the noise that the column is already known to hold.
    PULSECOMP_INLINE void raise_to_whole_column(float known, Threshold& threshold) const {
        const Level level = around().in_whole_column();
        const float cells = static_cast<float>(level.cells) * cell_.vetting.along_column.worth;
        const float even = cell_.by_chance(known, cells, 2);
        threshold.power = raise(
            threshold.power, threshold_over(level.power, even, greater(cells, near_cells / 2.0F)),
            level.power, even);
    }

    /// The columns of the whole map that the cell stands for. A peak may lie in a neighbour's too.
    PULSECOMP_INLINE int first_whole() const {
        return greater(0, cell_.window.group
                              ? cell_.vetting.whole_column(cell_.column) - cell_.vetting.stride + 1
                              : cell_.column * cell_.vetting.stride);
    }
    PULSECOMP_INLINE int last_whole() const {
        return lesser(cell_.vetting.whole_columns,
                      (cell_.window.group ? cell_.vetting.whole_column(cell_.column)
                                          : cell_.column * cell_.vetting.stride) +
                          cell_.vetting.stride);
    }

    PULSECOMP_INLINE float whole_cell(int column) const {
        return cell_.map.whole[cell_.row * cell_.vetting.whole_columns + column] *
               cell_.map.tables[cell_.vetting.whole_weights + column] * cell_.along_row.weight;
    }

    PULSECOMP_INLINE float find_whole_peak() {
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
    PULSECOMP_INLINE void report_above(float threshold, float noise, float peak,
                                       Report report) const {
        const int first_cell = cell_.row * cell_.vetting.whole_columns;
        if (cell_.window.group || cell_.vetting.stride == 1) {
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

    MapCell cell_;
    float floor_;
    float ratio_ = 0; ///< The cell over the window's estimate, if the window proposes it.
    int peak_column_; ///< In the whole map.
};

} // namespace pulsecomp::backend
