#pragma once

// What the vetting of a map needs to know. docs/vetting.md describes the method.
//
// A CFAR window assumes that all its cells hold the same noise. Ground, a radio's DC offset and a
// strong echo's sidelobes break that, so the window's result is only a proposal. A survey first
// sums up each short segment of each row. The vetting then looks along the row and the column of
// each cell that the window proposed, or that is bright, and decides. The structs here are plain
// data, which a kernel can take as parameters.

#include "ops/cfar/cfar_window.h"

namespace pulsecomp::backend {

/// Columns in one segment of the survey.
inline constexpr int segment_columns = 32;

/// Where the tables lie that bound an echo's response along one axis. Each holds amplitudes over
/// that of the echo's brightest cell, for the distances from `-reach` to `reach`.
struct Sidelobes {
    /// The tables, in order. More follow `cut`, for echoes that are cut ever shorter.
    enum Table {
        centred,   ///< The echo lies on a cell, and has no Doppler shift.
        straddled, ///< It lies anywhere between two cells.
        shifted,   ///< Doppler turns its phase by up to half a cycle within the pulse.
        cut,       ///< The end of the receive window has cut it short.
    };

    int reach = 0;
    int first = 0; ///< The index of distance 0 in the first table.
    /// The amplitude beside the peak of a centred echo. More than that shows that it straddles.
    float beside = 0;

    /// From 0 for an echo on a cell to 1 for one midway between two, given the `amplitude` beside
    /// its peak. For a sinc, the sidelobes rise in proportion.
    PULSECOMP_ANYWHERE float straddle(float amplitude) const {
        const float excess = (amplitude - beside) / (1 - beside);
        return excess <= 0 ? 0 : excess < 1 ? 2 * excess / (1 + excess) : 1;
    }

    PULSECOMP_ANYWHERE int index(int table, int distance) const {
        return first + table * (2 * reach + 1) + distance;
    }
};

/// The training cells along one axis: on each side, `guard + step`, `guard + 2 * step`, and so on.
struct Spacing {
    int guard = 0;
    int step = 1;
    int cells = 0; ///< On each side.
    /// Neighbours are correlated, so that each counts as this share of an independent cell.
    float worth = 1;
};

struct Vetting {
    /// The most training cells along a row and along a column, both sides together.
    static constexpr int row_cells = 128;
    static constexpr int column_cells = 64;

    /// A wide response needs no finer search than this: the window and the vetting see only the
    /// middle one of every `stride` columns, and go back to the whole map for a detection's cell.
    int stride = 1;
    int whole_columns = 0;
    /// The window's factors are this much too low, since the peak may lie between those columns.
    float leniency = 1;

    float looks = 1;
    /// The threshold in noise of known mean 1.
    float ideal_factor = 0;
    /// Where false alarms are rare and the window is large, hardly a cell below this many times the
    /// noise passes it. So the vetting applies the window to the few others, and no search of all
    /// the cells is needed. Otherwise this is 0.
    float sparse_factor = 0;
    /// From the geometric mean of noise cells to their mean.
    float geometric_to_mean = 1;
    /// The window's noise estimate, in noise of mean 1.
    float window_level = 1;

    Spacing along_row;
    Spacing along_column;
    /// Segments to each side in which an echo can matter: by its sidelobes at a cell or among its
    /// training cells, or by showing that other peaks are only its sidelobes.
    int echo_segments = 0;
    int sidelobe_segments = 0; ///< For the first two reasons alone.
    Sidelobes range;
    Sidelobes doppler;
    /// The power in range sidelobes that is high enough, for long enough, to look like clutter.
    float sidelobe_level = 0;
    /// A band-limited echo rings on after its end. Compression rejects that, but not where only
    /// part of the reference meets the pulse. This is its weighted share there, one column past
    /// the echo's end; it falls with the square of the distance.
    float ringing = 0;
    int echo_columns = 0; ///< The length of an echo.
    /// Cycles by which Doppler turns an echo's phase within the pulse, for each row from zero.
    float cycles_per_row = 0;

    /// An echo also leaves traces in other rows: at each harmonic of a cycle of references, and
    /// for real samples at the opposite Doppler.
    Sidelobes traces;
    int harmonics = 1;
    bool mirrored = false;

    /// Where compression's response varies from pulse to pulse, an echo puts a noise of its own in
    /// every row. These tables have its RMS amplitude, for the echo's power summed over the rows.
    Sidelobes spread;
    /// The threshold over that noise, which is the same in all channels. It is 0 if there is none.
    float spread_factor = 0;

    // The indices of further tables.
    /// By the number of independent training cells: the factor for noise, and that for clutter,
    /// which may be the same in all the channels that were summed.
    int noise_factors = 0;
    int clutter_factors = 0;
    /// For each searched column, the Sidelobes::Table of an echo that is cut short there, or 0.
    int cut_tables = 0;
    /// For each searched column, the weighted power of a DC offset, on any one scale.
    int offset_gains = 0;
    /// For each column of the whole map, its weight. It is 0 where the column is not searched.
    int whole_weights = 0;

    PULSECOMP_ANYWHERE bool sparse() const { return sparse_factor > 0; }
    PULSECOMP_ANYWHERE bool spreads() const { return spread_factor > 0; }
    PULSECOMP_ANYWHERE bool leaves_traces() const { return harmonics > 1 || mirrored; }

    /// A cell that the window does not propose must be this far over the noise. That is too far for
    /// noise, so the vetting adds next to no false alarms to the window's.
    PULSECOMP_ANYWHERE float unproposed_factor() const { return 1.2F * ideal_factor; }

    /// The column of the whole map that a searched column stands for.
    PULSECOMP_ANYWHERE int whole_column(int column) const {
        const int middle = column * stride + stride / 2;
        return middle < whole_columns ? middle : whole_columns - 1;
    }
};

/// One row's part of the survey, for `segment_columns` columns. Powers are kept as the bits of
/// floats, which sort as they do, and whose mean is close to their geometric mean.
struct RowSegment {
    /// The greatest power, times its column's weight. The lowest five bits say which column.
    std::uint32_t brightest;
    std::uint32_t typical;
    /// A bit for each column that a search of all the cells has proposed.
    std::uint32_t proposed;
};

/// A cell of the searched map that is worth vetting.
struct Candidate {
    int cell;
    float floor; ///< The noise in the quiet rows at its range.
};

/// One map and its tables, in the memory of whichever device vets it.
struct VettedMap {
    const float* whole = nullptr;
    /// The columns that are searched. With a stride of 1 it is `whole`.
    float* searched = nullptr;
    /// For each searched cell that is proposed, its power over the window's noise estimate.
    float* ratios = nullptr;
    RowSegment* segments = nullptr; ///< `[row][segment]`.

    const float* tables = nullptr;
    // As in Thresholds.
    const float* row_weights = nullptr;
    const float* column_weights = nullptr;
    const float* factors = nullptr;
    const int* row_kinds = nullptr;
};

PULSECOMP_ANYWHERE inline int segments_in(const CfarWindow& window) {
    return (window.columns + segment_columns - 1) / segment_columns;
}

/// Neighbouring segments that share one estimate of the noise floor. With few rows it takes more.
PULSECOMP_ANYWHERE inline int segments_in_strip(const CfarWindow& window) {
    return window.rows >= 32 ? 1 : 32 / window.rows;
}

PULSECOMP_ANYWHERE inline int strips_in(const CfarWindow& window) {
    return (segments_in(window) + segments_in_strip(window) - 1) / segments_in_strip(window);
}

} // namespace pulsecomp::backend
