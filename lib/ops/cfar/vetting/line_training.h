#pragma once

// The level of noise or clutter along one row or column.

#include "ops/cfar/vetting/echo.h"

namespace pulsecomp::backend {

/// The mean of noise, judged by a rank so that targets among the cells do not move it.
struct Level {
    /// Five eighths of noise cells are below its mean, very nearly, for any number of looks.
    static constexpr double rank_share = 0.625;

    float power = 0;
    int cells = 0;

    template <class Team, int Count>
    PULSECOMP_INLINE static Level of(const Powers<Team, Count>& powers) {
        const int cells = powers.count();
        return {cells > 0 ? powers.ordered((5 * cells + 7) / 8) : 0, cells};
    }
};

/// Up to `Count` training cells along a line, weighted to one noise power. The even ones lie before
/// the cell under test and the odd ones after it, nearest first.
template <class Team, int Count>
class LineTraining {
public:
    PULSECOMP_INLINE LineTraining(const MapLine& line, Spacing spacing)
        : line_(line), spacing_(spacing), powers_([&](int i) {
              const int at = place(i);
              return i < 2 * spacing.cells && line.has(at) ? line.power(at) * line.weight_at(at)
                                                           : NAN;
          }),
          bounds_([](int) { return 0.0F; }), level_(Level::of(powers_)) {}

    PULSECOMP_INLINE const Level& level() const { return level_; }

    /// Leaves out the cells whose power may be mere sidelobes. `sidelobes(at)` bounds their power.
    /// Those go where that passes `level()`, which falls as they go, and so shows up more of them.
    template <class Bound, class Current>
    PULSECOMP_INLINE void leave_out(Bound sidelobes, Current level) {
        bounds_ = Powers<Team, Count>([&](int i) {
            const float bound =
                powers_[i] >= 0 ? Leakage::margin * sidelobes(place(i)) * line_.weight_at(place(i))
                                : 0;
            return powers_[i] < Leakage::most_error * bound ? bound : 0;
        });
        for (int pass = 0; pass < 6 && level_.cells > 0; ++pass) {
            const float least = level();
            powers_ = Powers<Team, Count>(
                [&](int i) { return bounds_[i] > least ? -fabsf(powers_[i]) : powers_[i]; });
            if (powers_.count() == level_.cells) {
                return;
            }
            level_ = Level::of(powers_);
        }
    }

    /// Whether more than chance allows of the sidelobes that stand clear of `noise` are higher than
    /// their bounds.
    PULSECOMP_INLINE bool passes_bounds(float noise) const {
        // Each that passes makes up for eight that do not.
        return powers_.sum([&](int i, float power) {
            return power < 0 && bounds_[i] > 8 * noise ? (-power > bounds_[i] ? 8 : -1) : 0;
        }) > 10;
    }

    /// The level of the nearest `Near` cells on one side, if that is above `least` and no more than
    /// `most_left_out` of them were left out. A few that remain may all be targets.
    template <int Near>
    PULSECOMP_INLINE Level side_above(int side, float least, int most_left_out = Near) const {
        const Powers<Team, 2 * Near> near([&](int i) { return i % 2 == side ? powers_[i] : NAN; });
        // Three counts in one sum.
        const int counts = near.sum([least](int, float power) {
            return (power > least ? 1 : 0) + (power >= 0 ? 0x100 : 0) + (power < 0 ? 0x10000 : 0);
        });
        const int above = counts & 0xff;
        const int cells = counts >> 8 & 0xff;
        return 8 * above > 3 * cells && counts >> 16 <= most_left_out ? Level::of(near) : Level();
    }

private:
    PULSECOMP_INLINE int place(int i) const {
        const int distance = spacing_.guard + (i / 2 + 1) * spacing_.step;
        return i % 2 == 0 ? -distance : distance;
    }

    const MapLine& line_;
    Spacing spacing_;
    Powers<Team, Count> powers_; ///< Negated once they are left out.
    Powers<Team, Count> bounds_;
    Level level_;
};

} // namespace pulsecomp::backend
