#pragma once

#include "ops/cfar/vetting/survey.h"

namespace pulsecomp::backend {

/// Picks the cells that are worth vetting in one strip of a surveyed map.
template <class Team>
class CandidatePicker {
public:
    PULSECOMP_INLINE CandidatePicker(const SurveyedMap& survey, int strip)
        : survey_(survey), window_(survey.window), vetting_(survey.vetting),
          width_(segments_in_strip(window_)), left_(strip * width_) {
        measure_floor();
    }

    /// Calls `take(candidate)`, on the whole team, for each in the 32 rows from `top`.
    template <class Take>
    PULSECOMP_INLINE void pick(int top, Take take) const {
        const auto row_of = [&](int i) { return top + (width_ == 1 ? i : i % window_.rows); };
        const auto segment_of = [&](int i) { return left_ + (width_ == 1 ? 0 : i / window_.rows); };
        for_each_of_32<Team>(
            [&](int i) {
                const int row = row_of(i);
                const int segment = segment_of(i);
                return survey_.brightest < INFINITY && row < window_.rows &&
                       segment < lesser(left_ + width_, segments_in(window_)) &&
                       survey_.map.row_kinds[row] != 0 && may_hold_any(row, segment);
            },
            [&](int i) { pick_in(row_of(i), segment_of(i), take); });
    }

private:
    /// The weighted powers below which a cell has no chance.
    struct Least {
        float proposed;
        float unproposed;
        bool in_sidelobes = false;
    };

    /// Finds the noise in those of the strip's rows that hold nothing else.
    PULSECOMP_INLINE void measure_floor() {
        const int left = greater(0, lesser(left_, segments_in(window_) - width_));
        const auto levels_at = [&](int offset) {
            return Powers<Team, 32>([&](int i) {
                const int row = width_ == 1 ? i * window_.rows / 32 : i % window_.rows;
                const int segment = left + (width_ == 1 ? 0 : i / window_.rows);
                return segment < lesser(left + width_, segments_in(window_)) &&
                               survey_.map.row_kinds[row] != 0
                           ? survey_.level(row, survey_.typical(row, segment + offset))
                           : NAN;
            });
        };
        const Powers<Team, 32> before = levels_at(-1);
        const Powers<Team, 32> own = levels_at(0);
        const Powers<Team, 32> after = levels_at(1);
        const Powers<Team, 32> levels([&](int i) {
            return own[i] >= 0 ? float_of(bits_of(before[i]) / 3 + bits_of(own[i]) / 3 +
                                          bits_of(after[i]) / 3)
                               : NAN;
        });
        const float most = 2 * levels.ordered(levels.count() / 4 + 1);
        const int quiet = levels.sum([most](int, float level) { return level <= most ? 1 : 0; });
        const auto quiet_mean = [&](const Powers<Team, 32>& powers) {
            return levels.sum([&](int i, float level) { return level <= most ? powers[i] : 0; }) /
                   static_cast<float>(greater(quiet, 1));
        };
        floor_ = quiet_mean(levels);
        // Where the noise steps, the floor is above that on the quiet side.
        quietest_ = vetting_.sparse()
                        ? lesser(floor_, 1.1F * lesser(quiet_mean(before), quiet_mean(after)))
                        : floor_;
    }

    /// No echo within reach of the segment is brighter than `echo`.
    PULSECOMP_INLINE Least least_in(int row, int segment, float echo) const {
        const float local = survey_.level(row, survey_.least_typical(row, segment));
        const float over_floor = vetting_.unproposed_factor() * floor_;
        const float tested = vetting_.sparse_factor * lesser(quietest_, 3 * local);
        if (!(echo * survey_.map.row_weights[row] * vetting_.sidelobe_level > local)) {
            const float over_local = vetting_.ideal_factor / 2 * local;
            const bool ridge = local > 4 * floor_ && window_.reach_rows > 0;
            return {ridge ? over_local * vetting_.leniency : tested,
                    greater(over_floor, over_local)};
        }
        // Sidelobes may make this level, and a target need not stand far over those. In a map of
        // few rows they may make the floor too.
        return {tested, window_.rows < 4 ? lesser(over_floor, 2.5F * local) : over_floor, true};
    }

    PULSECOMP_INLINE bool may_hold_any(int row, int segment) const {
        const RowSegment& summary = survey_.at(row, segment);
        const float power = float_of(summary.brightest) * survey_.map.row_weights[row];
        const Least least = least_in(row, segment, survey_.brightest);
        return power > least.unproposed ||
               (power > least.proposed && (vetting_.sparse() || summary.proposed != 0));
    }

    template <class Take>
    PULSECOMP_INLINE void pick_in(int row, int segment, Take take) const {
        const VettedMap& map = survey_.map;
        Least least = least_in(row, segment, survey_.brightest);
        if (least.in_sidelobes && !vetting_.leaves_traces()) {
            least = least_in(row, segment,
                             float_of(survey_.brightest_within_reach<Team>(row, segment)));
        }
        const std::uint32_t proposed = survey_.at(row, segment).proposed;
        const int left = segment * segment_columns;
        const float* cells = map.searched + row * window_.columns;
        for_each_of_32<Team>(
            [&](int i) {
                const int column = left + i;
                const float power =
                    window_.has(column)
                        ? cells[column] * map.column_weights[column] * map.row_weights[row]
                        : 0;
                if ((proposed >> i & 1) != 0) {
                    return power > least.proposed;
                }
                return (power > least.unproposed ||
                        (vetting_.sparse() && power > least.proposed)) &&
                       window_.reports(map.searched, map.column_weights, row, column);
            },
            [&](int i) { take(Candidate{row * window_.columns + left + i, floor_}); });
    }

    const SurveyedMap& survey_;
    const CfarWindow& window_;
    const Vetting& vetting_;
    int width_;
    int left_;
    float floor_ = 0;
    float quietest_ = 0;
};

} // namespace pulsecomp::backend
