#pragma once

#include "ops/cfar/vetting/map_line.h"
#include "ops/cfar/vetting/survey.h"

namespace pulsecomp::backend {

/// The cell under test, in the searched map. Its power, and all levels and thresholds round it, are
/// weighted to one noise power. Only an Echo has the map's own.
struct MapCell : SurveyedMap {
    int row;
    int column;
    MapLine along_row = row_line(row);
    MapLine along_column{map.searched + column,
                         window.columns,
                         map.row_weights,
                         map.column_weights[column],
                         row,
                         0,
                         window.rows,
                         true};
    float weight = along_row.weight_at(0);
    float power = along_row.power(0) * weight;

    PULSECOMP_INLINE MapCell(const SurveyedMap& survey, int cell)
        : SurveyedMap(survey), row(cell / window.columns), column(cell % window.columns) {}

    PULSECOMP_INLINE int segment() const { return column / segment_columns; }

    /// As Thresholds::factors.
    PULSECOMP_INLINE float factor() const {
        return map.factors[std::int64_t{map.row_kinds[row]} * window.columns + column];
    }

    /// Any row, with its centre in the cell's column.
    PULSECOMP_INLINE MapLine row_line(int other) const {
        return {map.searched + other * window.columns,
                1,
                map.column_weights,
                map.row_weights[other],
                column,
                window.first,
                window.last,
                false};
    }

    /// Whether the main lobe of something still takes it in.
    PULSECOMP_INLINE bool at_zero_doppler() const {
        return row >= window.rows / 2 - 1 && row <= window.rows / 2 + 1;
    }

    /// The Sidelobes::Table of an echo that is cut short this far along the row, or else 0.
    PULSECOMP_INLINE int cut_table(int at) const {
        return static_cast<int>(map.tables[vetting.cut_tables + column + at]);
    }

    /// The weighted noise that rows far from `own` show, this far along the row, or 0 if there are
    /// too few rows. Where that noise rises or falls, it errs high.
    PULSECOMP_INLINE float level_in_other_rows(int own, int at) const {
        const int there = (column + at) / segment_columns;
        const auto level_in = [&](int away) {
            const int other = window.wrap(own + away);
            return level(other, greater(typical(other, there), greater(typical(other, there - 1),
                                                                       typical(other, there + 1))));
        };
        // Ground may fill one of the two.
        return window.rows < 3 ? 0 : lesser(level_in(window.rows / 3), level_in(-window.rows / 3));
    }

    /// The most that the level of this many independent cells of `noise` shows, but by more than
    /// `sigmas` of chance.
    PULSECOMP_INLINE float by_chance(float noise, float cells, float sigmas) const {
        // A rank varies as much as the mean of 58% of the cells does.
        return noise * (1 + sigmas / sqrtf(0.58F * greater(cells, 1.0F) * vetting.looks));
    }
};

} // namespace pulsecomp::backend
