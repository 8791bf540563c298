#pragma once

#include "ops/cfar/vetting/echo.h"
#include "ops/cfar/vetting/map_cell.h"

namespace pulsecomp::backend {

/// Of the brighter echoes on a line, the one that matters most to the cell.
struct FoundEcho {
    Echo echo;
    float rank = 0;      ///< How much it matters: above 0 if there is any.
    float gives = 0;     ///< To the cell.
    float brightest = 0; ///< The greatest power of them all.
};

/// Finds the echoes that are brighter than a cell, in its row or else in its column.
template <class Team, bool InColumn>
class EchoFinder {
public:
    /// The cell's own echo, and the three others that matter most to it.
    struct Echoes {
        Echo each[4];
    };

    PULSECOMP_INLINE explicit EchoFinder(const MapCell& cell) : cell_(cell) {}

    /// The most power that `echo` gives the cell this far along the line.
    PULSECOMP_INLINE float reaches(const Echo& echo, int at) const {
        const Vetting& vetting = cell_.vetting;
        const MapLine& line = InColumn ? cell_.along_column : cell_.along_row;
        return echo.reaches(InColumn     ? vetting.doppler
                            : echo.trace ? vetting.traces
                                         : vetting.range,
                            cell_.map.tables, line.distance(echo.at, at));
    }

    /// Adds to `leakage` the brighter echoes whose rank is less than `below`, but for the
    /// sidelobes of `parent`.
    PULSECOMP_INLINE FoundEcho find(Leakage& leakage, const Echo& parent = Echo(),
                                    float below = INFINITY) const {
        FoundEcho own;
        Leakage parts;
        float brightest = 0;
        for_each_echo([&](const Echo& echo) {
            // Even an echo that gives this cell nothing may fill its training cells.
            const int distance = greater(echo.at, -echo.at);
            const float gives =
                greater(reaches(mirrored(echo), 0) * cell_.weight, InColumn ? 0 : ringing_of(echo));
            const float rank = echo.power / static_cast<float>(distance + 1);
            const bool own_sidelobe = echo.power < parent.power && !echo.trace &&
                                      echo.power < Leakage::margin * reaches(parent, echo.at);
            if (rank < below && !own_sidelobe) {
                parts.add(gives);
                brightest = greater(brightest, echo.power);
                own = rank > own.rank ? FoundEcho{echo, rank, gives} : own;
            }
        });
        const std::uint32_t best = Team::greatest(bits_of(own.rank));
        if (best == 0) {
            return {};
        }
        leakage.power += Team::sum(parts.power);
        leakage.amplitude += Team::sum(parts.amplitude);
        const auto lane = static_cast<int>(Team::greatest(
            bits_of(own.rank) == best ? static_cast<std::uint32_t>(Team::lane()) : 0));
        own = Team::of_lane(own, lane);
        own.brightest = float_of(Team::greatest(bits_of(brightest)));
        return own;
    }

    PULSECOMP_INLINE Echoes strongest(FoundEcho found) const {
        Echoes echoes{{InColumn ? Echo(cell_.along_column, 0, cell_.vetting.doppler)
                                : echo_in_row(cell_.along_row, cell_.row, 0, false),
                       found.echo}};
        for (int more = 0; more < 2 && found.rank > 0; ++more) {
            Leakage again;
            found = find(again, echoes.each[1], found.rank);
            echoes.each[3] = echoes.each[2];
            echoes.each[2] = found.echo;
        }
        return echoes;
    }

    /// The weighted noise that the brighter echoes of all rows spread to the cell, as
    /// Vetting::spread has it.
    PULSECOMP_INLINE float spread() const {
        const int reach = cell_.vetting.spread.reach / segment_columns + 1;
        const int first = greater(cell_.segment() - reach, 0);
        const int last = lesser(cell_.segment() + reach, segments_in(cell_.window) - 1);
        const auto has_brighter = [&](int row) {
            std::uint32_t brightest = 0;
            for (int segment = first; segment <= last; ++segment) {
                brightest = greater(brightest, cell_.at(row, segment).brightest);
            }
            return cell_.map.row_kinds[row] != 0 &&
                   float_of(brightest) > cell_.along_row.brightness(0);
        };
        float sum = 0;
        const auto add_row = [&](int row) {
            for_each_in_row(row, true, [&](const Echo& echo) {
                sum += echo.reaches(cell_.vetting.spread, cell_.map.tables, -echo.at) *
                       cell_.map.row_weights[row];
            });
        };
        for (int top = 0; top < cell_.window.rows; top += 32) {
            for_each_of_32<Team>(
                [&](int i) { return top + i < cell_.window.rows && has_brighter(top + i); },
                [&](int i) { add_row(top + i); });
        }
        return Team::sum(sum) * cell_.map.column_weights[cell_.column];
    }

private:
    /// Whether a peak this far along `row` is only part of the floor that some echo spreads over
    /// all rows. It then has no sidelobes, and spreads nothing itself. That is moot beside the
    /// cell.
    PULSECOMP_INLINE bool is_in_spread(int row, int at) const {
        const MapLine line = cell_.row_line(row);
        return cell_.vetting.spreads() && greater(at, -at) > 2 * cell_.vetting.along_row.guard &&
               line.power(at) * line.weight_at(at) <
                   2 * cell_.vetting.spread_factor * cell_.level_in_other_rows(row, at);
    }

    /// How far a straddling echo's sidelobes rise depends on the receiver's filter, and the tables
    /// assume the worst. But they rise alike on both sides, so the other side shows how far.
    PULSECOMP_INLINE Echo mirrored(Echo echo) const {
        const MapLine& line = cell_.along_row;
        const int other = 2 * echo.at;
        // It matters only close to a sharp peak, and Doppler would spoil the symmetry.
        const bool close = cell_.vetting.along_row.step == 1 && other > -32 && other < 32;
        if (InColumn || !close || echo.trace || echo.cut > 0 || echo.shift > 0.1F ||
            !line.has(other - 1) || !line.has(other + 1)) {
            return echo;
        }
        float seen = 0;
        PULSECOMP_UNROLL
        for (int at = -1; at <= 1; ++at) {
            seen = greater(seen, line.power(other + at));
        }
        const float most = sqrtf(reaches(echo, 0));
        const float straddle = echo.straddle;
        echo.straddle = 0;
        const float least = sqrtf(reaches(echo, 0));
        const float rise = greater(1.1F * sqrtf(seen) - least, 0.0F);
        echo.straddle = rise < most - least ? straddle * rise / (most - least) : straddle;
        return echo;
    }

    /// The weighted power that an echo in the row gives the cell by ringing.
    PULSECOMP_INLINE float ringing_of(const Echo& echo) const {
        const auto gap = static_cast<float>(greater(-echo.at - cell_.vetting.echo_columns, 1));
        return cell_.cut_table(0) == 0 || echo.at > 0
                   ? 0
                   : echo.power * cell_.along_row.weight * cell_.vetting.ringing / (gap * gap);
    }

    PULSECOMP_INLINE Echo echo_in_row(const MapLine& line, int row, int at, bool trace) const {
        Echo echo(line, at, cell_.vetting.range);
        const int zero = cell_.window.rows / 2;
        // Its true Doppler may be half a row more.
        echo.shift = lesser(1.0F, 2 * cell_.vetting.cycles_per_row *
                                      (fabsf(static_cast<float>(row - zero)) + 0.5F));
        echo.cut = cell_.cut_table(at);
        echo.trace = trace;
        return echo;
    }

    PULSECOMP_INLINE static bool is_brighter_peak(const MapLine& line, int at, float than) {
        const float own = line.brightness(at);
        return own > than && own > line.brightness(at - 1) && own >= line.brightness(at + 1);
    }

    /// Calls `visit(echo)`, on some member, for each peak in `row` that is brighter than the cell.
    /// Beyond the segments next to its own, only those count in which something stands out, as
    /// sidelobes and clutter seldom do.
    template <class Visit>
    PULSECOMP_INLINE void for_each_in_row(int row, bool trace, Visit visit) const {
        constexpr int ringing_segments = 256;
        const MapLine line = cell_.row_line(row);
        const float than = cell_.along_row.brightness(0);
        const int own = cell_.segment();
        const int reach = cell_.vetting.echo_segments;
        const int last = lesser(own + reach, segments_in(cell_.window) - 1);
        const auto may_hold_one = [&](int segment) {
            const float brightest = float_of(cell_.at(row, segment).brightest | 31);
            return brightest > than &&
                   ((segment >= own - 1 && segment <= own + 1) ||
                    brightest > 10 * float_of(cell_.least_typical(row, segment)));
        };
        const auto look_in = [&](int segment) {
            for (int i = Team::lane(); i < segment_columns; i += Team::size) {
                const int at = segment * segment_columns + i - cell_.column;
                if (is_brighter_peak(line, at, than) && (trace || at < -1 || at > 1) &&
                    !is_in_spread(row, at)) {
                    visit(echo_in_row(line, row, at, trace));
                }
            }
        };
        const int back = greater(reach, cell_.cut_table(0) == 0 ? 0 : ringing_segments);
        for (int first = greater(own - back, 0); first <= last; first += 32) {
            for_each_of_32<Team>(
                [&](int i) { return first + i <= last && may_hold_one(first + i); },
                [&](int i) { look_in(first + i); });
        }
    }

    template <class Visit>
    PULSECOMP_INLINE void for_each_echo(Visit visit) const {
        const int rows = cell_.window.rows;
        if constexpr (InColumn) {
            const float than = cell_.along_column.power(0);
            const int reach = cell_.vetting.doppler.reach;
            for (int at = -lesser(reach, (rows - 1) / 2) + Team::lane(); at <= reach;
                 at += Team::size) {
                if (is_brighter_peak(cell_.along_column, at, than)) {
                    visit(Echo(cell_.along_column, at, cell_.vetting.doppler));
                }
            }
        } else {
            const int mirror = cell_.window.wrap(rows / 2 * 2 - cell_.row);
            for (int i = 0; i < cell_.vetting.harmonics * (cell_.vetting.mirrored ? 2 : 1); ++i) {
                const int harmonic = i % cell_.vetting.harmonics;
                const int away =
                    (2 * harmonic * rows + cell_.vetting.harmonics) / (2 * cell_.vetting.harmonics);
                for_each_in_row(cell_.window.wrap((i == harmonic ? cell_.row : mirror) + away),
                                i > 0, visit);
            }
        }
    }

    const MapCell& cell_;
};

} // namespace pulsecomp::backend
