#pragma once

// What a strong echo gives the cells round it.

#include "ops/cfar/vetting/map_line.h"

namespace pulsecomp::backend {

/// A peak on a line, and so the response that it has all along that line.
struct Echo {
    int at = 0;
    float power = 0;
    float straddle = 0; ///< As Sidelobes::straddle().
    float shift = 0;    ///< From 0 for no Doppler to 1 for half a cycle within the pulse.
    int cut = 0;        ///< Its Sidelobes::Table if it is cut short.
    bool trace = false; ///< It lies in another row, and only its trace in this one.

    Echo() = default;

    PULSECOMP_INLINE Echo(const MapLine& line, int place, const Sidelobes& sidelobes)
        : at(place), power(line.power(place)), straddle(1) {
        if (line.has(at - 1) && line.has(at + 1)) {
            straddle =
                sidelobes.straddle(sqrtf(greater(line.power(at - 1), line.power(at + 1)) / power));
        }
    }

    /// The most power that it gives the cell `distance` past it.
    PULSECOMP_INLINE float reaches(const Sidelobes& sidelobes, const float* tables,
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

    PULSECOMP_INLINE void add(float part) {
        power += part;
        amplitude += sqrtf(part);
    }

    PULSECOMP_INLINE void scale(float factor) {
        power *= factor;
        amplitude *= sqrtf(factor);
    }

    /// How many echoes of equal effect would give as much.
    PULSECOMP_INLINE float echoes() const { return power > 0 ? amplitude * amplitude / power : 0; }

    /// The power that sidelobes alone cannot pass. Those of a few echoes may all add in phase,
    /// while those of many add as noise does.
    PULSECOMP_INLINE float bound() const {
        return power * greater(margin, lesser(1.2F * echoes(), 8.0F));
    }
};

} // namespace pulsecomp::backend
