#pragma once

#include "ops/cfar/vetting/team.h"
#include "ops/cfar/vetting/vetting.h"

namespace pulsecomp::backend {

/// A row or a column, whose cells are named by their distance from the cell under test.
struct MapLine {
    const float* cells;
    int pitch;
    const float* weights; ///< Along the line.
    float weight;         ///< Across it.
    int centre;
    int first;
    int last;
    bool wraps;

    PULSECOMP_INLINE bool has(int at) const {
        return wraps || (centre + at >= first && centre + at < last);
    }
    /// Where a line wraps, `at` must be within one length of the centre.
    PULSECOMP_INLINE int place(int at) const {
        const int place = centre + at;
        return !wraps ? place : place < 0 ? place + last : place >= last ? place - last : place;
    }
    /// The shortest way from `from` to `to`.
    PULSECOMP_INLINE int distance(int from, int to) const {
        const int way = to - from;
        return !wraps ? way : 2 * way > last ? way - last : 2 * way < -last ? way + last : way;
    }
    PULSECOMP_INLINE float power(int at) const { return has(at) ? cells[place(at) * pitch] : 0; }
    PULSECOMP_INLINE float weight_at(int at) const { return weights[place(at)] * weight; }
    /// What peaks are ranked by. In range that is the power over the noise, which is greatest
    /// where an echo begins even if it is cut short. In Doppler it is the power.
    PULSECOMP_INLINE float brightness(int at) const {
        return wraps || !has(at) ? power(at) : power(at) * weights[place(at)];
    }
};

} // namespace pulsecomp::backend
