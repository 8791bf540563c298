#pragma once

#include "backend/vetting/cell_vetter.h"

namespace pulsecomp::backend {

/// Picks the cells that are worth vetting in one strip of a surveyed map, and vets them. The window
/// must have made its proposals.
template <class Team>
class StripVetter {
public:
    /// `brightest` is the greatest of the whole map's segments.
    PULSECOMP_INLINE StripVetter(const CfarWindow& window, const Vetting& vetting,
                                 const VettedMap& map, std::uint32_t brightest, int strip)
        : window_(window), vetting_(vetting), map_(map), brightest_(float_of(brightest)),
          width_(segments_in_strip(window)), left_(strip * width_) {
        floor_ = noise_floor();
    }

    /// Calls `report(cell, ratio)`, on one member of the team, for each detection in the 32 rows
    /// from `top`. The cell is one of the whole map.
    template <class Report>
    PULSECOMP_INLINE void vet(int top, Report report) const {
        const auto row_of = [&](int i) { return top + (width_ == 1 ? i : i % window_.rows); };
        const auto segment_of = [&](int i) { return left_ + (width_ == 1 ? 0 : i / window_.rows); };
        for_each_of_32<Team>(
            [&](int i) {
                const int row = row_of(i);
                const int segment = segment_of(i);
                return brightest_ < INFINITY && row < window_.rows &&
                       segment < lesser(left_ + width_, segments_in(window_)) &&
                       map_.row_kinds[row] != 0 &&
                       (at(row, segment).proposed != 0 || is_bright(row, segment));
            },
            [&](int i) { vet_segment(row_of(i), segment_of(i), report); });
    }

private:
    PULSECOMP_INLINE const RowSegment& at(int row, int segment) const {
        return map_.segments[row * segments_in(window_) + segment];
    }

    /// The bits of the geometric mean in this segment, or in the nearest that is searched.
    PULSECOMP_INLINE std::uint32_t typical(int row, int segment) const {
        return at(row, lesser(greater(segment, window_.first / segment_columns),
                              (window_.last - 1) / segment_columns))
            .typical;
    }

    PULSECOMP_INLINE float mean_for(int row, std::uint32_t typical) const {
        return float_of(typical) * vetting_.geometric_to_mean * map_.row_weights[row];
    }

    /// The noise in those of the strip's rows that hold nothing else.
    PULSECOMP_INLINE float noise_floor() const {
        const int left = greater(0, lesser(left_, segments_in(window_) - width_));
        const Powers<Team, 32> levels([&](int i) {
            const int row = width_ == 1 ? i * window_.rows / 32 : i % window_.rows;
            const int segment = left + (width_ == 1 ? 0 : i / window_.rows);
            if (row >= window_.rows || segment >= segments_in(window_) ||
                map_.row_kinds[row] == 0) {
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

    /// The weighted powers below which a cell has no chance, so that it need not be vetted.
    struct Least {
        float proposed;
        float unproposed;
    };

    /// No echo within reach of the segment is brighter than `echo`.
    PULSECOMP_INLINE Least least_in(int row, int segment, float echo) const {
        const float local =
            mean_for(row, lesser(typical(row, segment),
                                 lesser(typical(row, segment - 1), typical(row, segment + 1))));
        const float over_floor = CellVetter<Team>::unproposed_factor(vetting_) * floor_;
        if (!(echo * map_.row_weights[row] * vetting_.sidelobe_level > local)) {
            const float over_local = vetting_.ideal_factor / 2 * local;
            const bool ridge = local > 4 * floor_ && window_.reach_rows > 0;
            return {ridge ? over_local * vetting_.leniency : 0, greater(over_floor, over_local)};
        }
        // Sidelobes may make this level, and a target need not stand far over those. In a map of
        // few rows they may make the floor too.
        return {0, window_.rows < 4 ? lesser(over_floor, 2.5F * local) : over_floor};
    }

    PULSECOMP_INLINE bool is_bright(int row, int segment) const {
        const float power = float_of(at(row, segment).brightest) * map_.row_weights[row];
        return (power > CellVetter<Team>::unproposed_factor(vetting_) * floor_ ||
                window_.rows < 4) &&
               power > least_in(row, segment, brightest_).unproposed;
    }

    PULSECOMP_INLINE float brightest_within_reach(int row, int segment) const {
        const int last = lesser(segment + vetting_.echo_segments, segments_in(window_) - 1);
        std::uint32_t most = 0;
        for (int other = greater(segment - vetting_.echo_segments, 0) + Team::lane(); other <= last;
             other += Team::size) {
            most = greater(most, at(row, other).brightest);
        }
        return float_of(Team::greatest(most));
    }

    /// Whether this row's level is part of the ground's ridge, which reaches to zero Doppler.
    PULSECOMP_INLINE bool holds_ground(int row, int segment) const {
        const int zero = window_.rows / 2;
        const float least = float_of(typical(row, segment)) / 4;
        const std::uint32_t at_zero =
            greater(typical(zero, segment),
                    greater(typical(zero, segment - 1), typical(zero, segment + 1)));
        return mean_for(zero, at_zero) > 2 * floor_ && float_of(at_zero) > least &&
               float_of(typical((row + zero) / 2, segment)) > least;
    }

    template <class Report>
    PULSECOMP_INLINE void vet_segment(int row, int segment, Report report) const {
        const bool traces = vetting_.harmonics > 1 || vetting_.mirrored;
        const Least least =
            least_in(row, segment, traces ? brightest_ : brightest_within_reach(row, segment));
        const std::uint32_t proposed = at(row, segment).proposed;
        const int left = segment * segment_columns;
        const float* cells = map_.searched + row * window_.columns;
        for_each_of_32<Team>(
            [&](int i) {
                const int column = left + i;
                const float power =
                    window_.has(column)
                        ? cells[column] * map_.column_weights[column] * map_.row_weights[row]
                        : 0;
                return (proposed >> i & 1) != 0
                           ? power > least.proposed
                           : power > least.unproposed &&
                                 window_.reports(map_.searched, map_.column_weights, row, column);
            },
            [&](int i) {
                const MapCell cell(window_, vetting_, map_, row, left + i);
                CellVetter<Team>(cell).vet(
                    {floor_, brightest_, (proposed >> i & 1) != 0, holds_ground(row, segment)},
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
