#pragma once

// The survey of a map, and the choice of the cells that are worth vetting.

#include "backend/cell_vetter.h"

namespace pulsecomp::backend {

/// Fills in `count` segments of a row from `first`, which are at most `Most`, and thins their cells
/// out of the whole map. Returns the greatest of their `brightest`.
template <class Team, int Most>
PULSECOMP_TEAM std::uint32_t survey(const CfarWindow& window, const Vetting& vetting,
                                    const VettedMap& map, int row, int first, int count) {
    const int left = first * segment_columns;
    const int right = lesser(left + count * segment_columns, window.columns);
    float* cells = map.searched + row * window.columns;
    for (int column = left + Team::lane(); vetting.stride > 1 && column < right;
         column += Team::size) {
        cells[column] = map.whole[row * vetting.whole_columns + vetting.whole_column(column)];
    }
    // Each member reads back only what it wrote. All the loads go out before the first is needed.
    const bool all_there = right - left == Most * segment_columns;
    const auto weighted = [&](int i) { return cells[left + i] * map.column_weights[left + i]; };
    using Run = Powers<Team, Most * segment_columns>;
    const Run powers = all_there ? Run(weighted) : Run([&](int i) { return left + i < right ? weighted(i) : 0; });

    std::uint32_t of_run = 0;
    PULSECOMP_UNROLL
    for (int segment = 0; segment < Most; ++segment) {
        std::uint32_t brightest = 0;
        std::uint32_t total = 0;
        PULSECOMP_UNROLL
        for (int own = 0; own < segment_columns / Team::size; ++own) {
            const int i = own * Team::size + Team::lane();
            // Without its sign, a NaN is greater than any number.
            const std::uint32_t bits = bits_of(powers[segment * segment_columns + i]) & 0x7fffffe0;
            brightest = greater(brightest, bits | static_cast<std::uint32_t>(i));
            total += bits / segment_columns;
        }
        brightest = Team::greatest(brightest);
        total = Team::sum(total);
        of_run = greater(of_run, brightest);
        // A column that is not searched has no weight.
        const int begin = left + segment * segment_columns;
        const int searched = lesser(begin + segment_columns, window.last) - greater(begin, window.first);
        if (Team::lane() == 0 && segment < count) {
            map.segments[row * segments_in(window) + first + segment] = {
                brightest,
                searched == segment_columns ? total : total / greater(searched, 1) * segment_columns,
                0};
        }
    }
    return of_run;
}

/// Vets the cells of one strip of a surveyed map, once the window has made its proposals.
template <class Team>
class StripVetter {
public:
    /// `brightest` is the greatest of the whole map's segments.
    PULSECOMP_TEAM StripVetter(const CfarWindow& window, const Vetting& vetting,
                               const VettedMap& map, std::uint32_t brightest, int strip)
        : window_(window), vetting_(vetting), map_(map), brightest_(float_of(brightest)),
          width_(segments_in_strip(window)), left_(strip * width_) {
        floor_ = noise_floor();
    }

    /// Calls `report(cell, ratio)`, on one member of the team, for each detection in the 32 rows
    /// from `top`. The cell is one of the whole map.
    template <class Report>
    PULSECOMP_TEAM void vet(int top, Report report) const {
        const auto row_of = [&](int i) { return top + (width_ == 1 ? i : i % window_.rows); };
        const auto segment_of = [&](int i) { return left_ + (width_ == 1 ? 0 : i / window_.rows); };
        for_each_of_32<Team>(
            [&](int i) {
                const int row = row_of(i);
                const int segment = segment_of(i);
                return brightest_ < INFINITY && row < window_.rows &&
                       segment < lesser(left_ + width_, segments_in(window_)) &&
                       map_.row_kinds[row] != 0 &&
                       (at(row, segment).proposed != 0 ||
                        float_of(at(row, segment).brightest) * map_.row_weights[row] >
                            bright(row, segment, brightest_));
            },
            [&](int i) { vet_segment(row_of(i), segment_of(i), report); });
    }

private:
    PULSECOMP_TEAM const RowSegment& at(int row, int segment) const {
        return map_.segments[row * segments_in(window_) + segment];
    }

    /// The bits of the geometric mean in this segment, or in the nearest that is searched.
    PULSECOMP_TEAM std::uint32_t typical(int row, int segment) const {
        return at(row, lesser(greater(segment, window_.first / segment_columns),
                              (window_.last - 1) / segment_columns))
            .typical;
    }

    PULSECOMP_TEAM float mean_for(int row, std::uint32_t typical) const {
        return float_of(typical) * vetting_.geometric_to_mean * map_.row_weights[row];
    }

    /// The noise in those of the strip's rows that hold nothing else.
    PULSECOMP_TEAM float noise_floor() const {
        const int left = greater(0, lesser(left_, segments_in(window_) - width_));
        const Powers<Team, 32> levels([&](int i) {
            const int row = width_ == 1 ? i * window_.rows / 32 : i % window_.rows;
            const int segment = left + (width_ == 1 ? 0 : i / window_.rows);
            if (row >= window_.rows || segment >= segments_in(window_) || map_.row_kinds[row] == 0) {
                return NAN;
            }
            return mean_for(row, typical(row, segment - 1) / 3 + typical(row, segment) / 3 +
                                     typical(row, segment + 1) / 3);
        });
        const float most = 2 * levels.ordered(levels.count() / 4 + 1);
        const int quiet = levels.sum([most](int, float level) { return level <= most ? 1 : 0; });
        return levels.sum([most](int, float level) { return level <= most ? level : 0; }) /
               static_cast<float>(greater(quiet, 1));
    }

    /// The weighted power from which a cell is vetted though the window did not propose it.
    /// No echo within reach is brighter than `echo`.
    PULSECOMP_TEAM float bright(int row, int segment, float echo) const {
        const float local = mean_for(row, lesser(typical(row, segment), lesser(typical(row, segment - 1),
                                                                     typical(row, segment + 1))));
        const float over_floor = CellVetter<Team>::unproposed_factor(vetting_) * floor_;
        if (!(echo * map_.row_weights[row] * vetting_.sidelobe_level > local)) {
            return greater(over_floor, vetting_.ideal_factor / 2 * local);
        }
        // Sidelobes may make this level, and a target need not stand far over those. In a map of
        // few rows they may make the floor too.
        return window_.rows < 4 ? lesser(over_floor, 2.5F * local) : over_floor;
    }

    PULSECOMP_TEAM float brightest_within_reach(int row, int segment) const {
        const int last = lesser(segment + vetting_.echo_segments, segments_in(window_) - 1);
        std::uint32_t most = 0;
        for (int other = greater(segment - vetting_.echo_segments, 0) + Team::lane(); other <= last;
             other += Team::size) {
            most = greater(most, at(row, other).brightest);
        }
        return float_of(Team::greatest(most));
    }

    /// Whether this row's level is part of the ground's ridge, which reaches to zero Doppler.
    PULSECOMP_TEAM bool holds_ground(int row, int segment) const {
        const int zero = window_.rows / 2;
        const float least = float_of(typical(row, segment)) / 4;
        const std::uint32_t at_zero = greater(
            typical(zero, segment), greater(typical(zero, segment - 1), typical(zero, segment + 1)));
        return mean_for(zero, at_zero) > 2 * floor_ && float_of(at_zero) > least &&
               float_of(typical((row + zero) / 2, segment)) > least;
    }

    template <class Report>
    PULSECOMP_TEAM void vet_segment(int row, int segment, Report report) const {
        const bool traces = vetting_.harmonics > 1 || vetting_.mirrored;
        const float least =
            bright(row, segment, traces ? brightest_ : brightest_within_reach(row, segment));
        const std::uint32_t proposed = at(row, segment).proposed;
        const int left = segment * segment_columns;
        const float* cells = map_.searched + row * window_.columns;
        for_each_of_32<Team>(
            [&](int i) {
                const int column = left + i;
                return (proposed >> i & 1) != 0 ||
                       (window_.has(column) &&
                        cells[column] * map_.column_weights[column] * map_.row_weights[row] > least &&
                        window_.reports(map_.searched, map_.column_weights, row, column));
            },
            [&](int i) {
                CellVetter<Team>(window_, vetting_, map_, row, left + i)
                    .vet({floor_, brightest_, (proposed >> i & 1) != 0, holds_ground(row, segment)},
                         report);
            });
    }

    const CfarWindow& window_;
    const Vetting& vetting_;
    const VettedMap& map_;
    float brightest_;
    int width_;
    int left_;
    float floor_ = 0;
};

} // namespace pulsecomp::backend
