#pragma once

#include "ops/cfar/cuda/hits.cuh"

namespace pulsecomp::backend::cuda {

__device__ __forceinline__ void add(float4& sums, float4 values) {
    sums = {sums.x + values.x, sums.y + values.y, sums.z + values.z, sums.w + values.w};
}

/// The tile that a thread block searches.
struct CfarTile {
    __device__ CfarTile(const CfarParams& params, int height, int width) : p(params) {
        const unsigned column_tile = blockIdx.x / p.tiles_down;
        map = static_cast<int>(column_tile / p.tiles_across);
        left = static_cast<int>(column_tile % p.tiles_across) * width;
        top = static_cast<int>(blockIdx.x % p.tiles_down) * height;
        // The first group needs no division.
        power = map < p.layout.intervals
                    ? p.layout.power + std::int64_t{map} * (p.window.rows * p.window.columns)
                    : p.layout.power_of(map);
        last = blockIdx.x == p.tiles_across * p.tiles_down * p.layout.maps - 1;
    }

    __device__ float weighted(int row, int column, float column_weight) const {
        return __ldg(power + (row * p.window.columns + column)) *
               (__ldg(p.row_weights + row) * column_weight);
    }
    __device__ float weighted(int row, int column) const {
        return weighted(row, column, __ldg(p.column_weights + column));
    }
    __device__ float factor(int row, int column) const {
        return __ldg(p.factors + std::int64_t{__ldg(p.row_kinds + row)} * p.window.columns +
                     column);
    }

    __device__ bool is_peak(int row, int column) const {
        return p.window.reports(power, p.column_weights, row, column);
    }

    struct Training {
        float power;
        bool before; ///< In the window's first half.
    };
    /// One `place` of the box round a cell; `absent` if that holds no training cell.
    __device__ Training training(int row, int column, int place, float absent) const {
        const CfarWindow& window = p.window;
        const int down = place / (2 * window.reach_columns + 1) - window.reach_rows;
        const int along = place % (2 * window.reach_columns + 1) - window.reach_columns;
        const bool there =
            place < window.box() && window.trains(down, along) && window.has(column + along);
        return {there ? weighted(window.wrap(row + down), column + along) : absent,
                CfarWindow::is_before(down, along)};
    }

    /// Reports a cell if it is over the threshold that the sums of its window's halves set.
    __device__ void test(int row, int column, float cell, float before, float after) const {
        const float sum = CfarWindow::combine(p.window.rule_at(column), before, after);
        if (cell > factor(row, column) * sum && is_peak(row, column)) {
            report(row, column, cell / sum * static_cast<float>(p.window.count(column)));
        }
    }

    __device__ void report(int row, int column, float ratio) const {
        if (p.segments == nullptr) {
            keys_of(p, map)[atomicAdd(&p.counts[map].found, 1U)] =
                hit_key(ratio, row * p.window.columns + column);
            return;
        }
        const std::int64_t line = std::int64_t{map} * p.window.rows + row;
        p.ratios[line * p.window.columns + column] = ratio;
        atomicOr(&p.segments[line * segments_in(p.window) + column / segment_columns].proposed,
                 1U << column % segment_columns);
    }

    const CfarParams& p;
    const float* power;
    int map, left, top;
    bool last;
};

} // namespace pulsecomp::backend::cuda
