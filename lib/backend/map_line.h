#pragma once

// What the vetting sees along one row or column of a map: brighter echoes, and a level.

#include "backend/team.h"
#include "backend/vetting.h"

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

    PULSECOMP_TEAM bool has(int at) const {
        return wraps || (centre + at >= first && centre + at < last);
    }
    /// Where a line wraps, `at` must be within one length of the centre.
    PULSECOMP_TEAM int place(int at) const {
        const int place = centre + at;
        return !wraps ? place : place < 0 ? place + last : place >= last ? place - last : place;
    }
    /// The shortest way from `from` to `to`.
    PULSECOMP_TEAM int distance(int from, int to) const {
        const int way = to - from;
        return !wraps ? way : 2 * way > last ? way - last : 2 * way < -last ? way + last : way;
    }
    PULSECOMP_TEAM float power(int at) const { return has(at) ? cells[place(at) * pitch] : 0; }
    PULSECOMP_TEAM float weight_at(int at) const { return weights[place(at)] * weight; }
    /// What peaks are ranked by. In range that is the power over the noise, which is greatest
    /// where an echo begins even if it is cut short. In Doppler it is the power.
    PULSECOMP_TEAM float brightness(int at) const {
        return wraps || !has(at) ? power(at) : power(at) * weights[place(at)];
    }
};

/// A peak on a line, and so the response that it has all along that line.
struct Echo {
    int at = 0;
    float power = 0;
    float straddle = 0; ///< As Sidelobes::straddle().
    float shift = 0;    ///< From 0 for no Doppler to 1 for half a cycle within the pulse.
    int cut = 0;        ///< Its Sidelobes::Table if it is cut short.
    bool trace = false; ///< It lies in another row, and only its trace in this one.

    Echo() = default;

    PULSECOMP_TEAM Echo(const MapLine& line, int place, const Sidelobes& sidelobes)
        : at(place), power(line.power(place)), straddle(1) {
        if (line.has(at - 1) && line.has(at + 1)) {
            straddle =
                sidelobes.straddle(sqrtf(greater(line.power(at - 1), line.power(at + 1)) / power));
        }
    }

    /// The most power that it gives the cell `distance` past it.
    PULSECOMP_TEAM float reaches(const Sidelobes& sidelobes, const float* tables,
                                 int distance) const {
        if (distance < -sidelobes.reach || distance > sidelobes.reach) {
            return 0;
        }
        const auto table = [&](int which) { return tables[sidelobes.index(which, distance)]; };
        const float centred = table(Sidelobes::centred);
        float amplitude = centred + straddle * (table(Sidelobes::straddled) - centred) +
                          shift * (table(Sidelobes::shifted) - centred);
        amplitude = cut > 0 ? greater(amplitude, table(cut)) : amplitude;
        return power * amplitude * amplitude;
    }
};

/// What all the brighter echoes give the cell under test.
struct Leakage {
    /// The response that the tables bound may be this much stronger: a real one is never quite
    /// the model's. A target 10 dB over a sidelobe in antiphase with it is still 6.7 dB over.
    static constexpr float margin = 2.5F;
    /// A radio's distortion, or Doppler past the pulse rate, may raise it by this much more.
    static constexpr float most_error = 6;

    float power = 0; ///< The sum over the echoes.
    float amplitude = 0;

    PULSECOMP_TEAM void add(float part) {
        power += part;
        amplitude += sqrtf(part);
    }

    /// The power that sidelobes alone cannot pass. Those of a few echoes may all add in phase,
    /// while those of many add as noise does.
    PULSECOMP_TEAM float bound() const {
        return greater(margin * power, lesser(1.2F * amplitude * amplitude, 8 * power));
    }
};

/// The mean of noise, judged by a rank so that targets among the cells do not move it.
struct Level {
    /// Five eighths of noise cells are below its mean, very nearly, for any number of looks.
    static constexpr double rank_share = 0.625;

    float power = 0;
    int cells = 0;

    template <class Team, int Count>
    PULSECOMP_TEAM static Level of(const Powers<Team, Count>& powers) {
        const int cells = powers.count();
        return {cells > 0 ? powers.ordered((5 * cells + 7) / 8) : 0, cells};
    }
};

/// Up to `Count` training cells along a line, weighted to one noise power. The even ones lie before
/// the cell under test and the odd ones after it, nearest first.
template <class Team, int Count>
class LineTraining {
public:
    PULSECOMP_TEAM LineTraining(const MapLine& line, Spacing spacing)
        : line_(line), spacing_(spacing), powers_([&](int i) {
              const int at = place(i);
              return i < 2 * spacing.cells && line.has(at) ? line.power(at) * line.weight_at(at)
                                                           : NAN;
          }),
          level_(Level::of(powers_)) {}

    PULSECOMP_TEAM const Level& level() const { return level_; }

    /// Leaves out the cells whose power may be mere sidelobes. `sidelobes(at)` bounds their power.
    /// Those go where that passes `level()`, which falls as they go, and so shows up more of them.
    template <class Bound, class Current>
    PULSECOMP_TEAM void leave_out(Bound sidelobes, Current level) {
        bounds_ = Powers<Team, Count>([&](int i) {
            const float bound = powers_[i] >= 0 ? Leakage::margin * sidelobes(place(i)) *
                                                      line_.weight_at(place(i))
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
    PULSECOMP_TEAM bool passes_bounds(float noise) const {
        // Each that passes makes up for eight that do not.
        return powers_.sum([&](int i, float power) {
            return power < 0 && bounds_[i] > 8 * noise ? (-power > bounds_[i] ? 8 : -1) : 0;
        }) > 10;
    }

    /// The level of the nearest `Near` cells on one side, if that is above `least` and no more than
    /// `most_left_out` of them were left out. A few that remain may all be targets.
    template <int Near>
    PULSECOMP_TEAM Level side_above(int side, float least, int most_left_out = Near) const {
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
    PULSECOMP_TEAM int place(int i) const {
        const int distance = spacing_.guard + (i / 2 + 1) * spacing_.step;
        return i % 2 == 0 ? -distance : distance;
    }

    const MapLine& line_;
    Spacing spacing_;
    Powers<Team, Count> powers_; ///< Negated once they are left out.
    Powers<Team, Count> bounds_{[](int) { return 0.0F; }};
    Level level_;
};

} // namespace pulsecomp::backend
