#pragma once

#include "ops/cfar/vetting/team.h"
#include "ops/cfar/vetting/vetting.h"

namespace pulsecomp::backend {

/// Fills in `count` segments of a row from `first`, which are at most `Most`, and thins their cells
/// out of the whole map. Returns the greatest of their `brightest`.
template <class Team, int Most>
PULSECOMP_INLINE std::uint32_t survey(const CfarWindow& window, const Vetting& vetting,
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
    const Run powers =
        all_there ? Run(weighted) : Run([&](int i) { return left + i < right ? weighted(i) : 0; });

    // A member keeps every `size`th segment's results.
    constexpr int kept = (Most + Team::size - 1) / Team::size;
    std::uint32_t brightests[kept] = {};
    std::uint32_t totals[kept] = {};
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
        if (segment % Team::size == Team::lane()) {
            brightests[segment / Team::size] = brightest;
            totals[segment / Team::size] = total;
        }
    }
    PULSECOMP_UNROLL
    for (int own = 0; own < kept; ++own) {
        const int segment = own * Team::size + Team::lane();
        // A column that is not searched has no weight, and has added nothing.
        const int begin = left + segment * segment_columns;
        const int searched =
            lesser(begin + segment_columns, window.last) - greater(begin, window.first);
        if (segment < count) {
            map.segments[row * segments_in(window) + first + segment] = {
                brightests[own],
                searched == segment_columns ? totals[own]
                                            : totals[own] / greater(searched, 1) * segment_columns,
                0};
        }
    }
    return of_run;
}

/// A map whose survey is complete.
struct SurveyedMap {
    const CfarWindow& window;
    const Vetting& vetting;
    const VettedMap& map;
    float brightest; ///< Of all its segments.

    PULSECOMP_INLINE const RowSegment& at(int row, int segment) const {
        return map.segments[row * segments_in(window) + segment];
    }

    /// The bits of the geometric mean in this segment, or in the nearest that is searched.
    PULSECOMP_INLINE std::uint32_t typical(int row, int segment) const {
        return at(row, lesser(greater(segment, window.first / segment_columns),
                              (window.last - 1) / segment_columns))
            .typical;
    }

    /// The least of that in this segment and its two neighbours.
    PULSECOMP_INLINE std::uint32_t least_typical(int row, int segment) const {
        return lesser(typical(row, segment),
                      lesser(typical(row, segment - 1), typical(row, segment + 1)));
    }

    /// The weighted mean of noise that has this `typical` value.
    PULSECOMP_INLINE float level(int row, std::uint32_t typical) const {
        return float_of(typical) * vetting.geometric_to_mean * map.row_weights[row];
    }

    /// The greatest RowSegment::brightest whose sidelobes can reach this segment.
    template <class Team>
    PULSECOMP_INLINE std::uint32_t brightest_within_reach(int row, int segment) const {
        const int last = lesser(segment + vetting.sidelobe_segments, segments_in(window) - 1);
        std::uint32_t most = 0;
        for (int other = greater(segment - vetting.sidelobe_segments, 0) + Team::lane();
             other <= last; other += Team::size) {
            most = greater(most, at(row, other).brightest);
        }
        return Team::greatest(most);
    }
};

} // namespace pulsecomp::backend
