// The search of a power map. A thread takes four rows of one column: it sums the window down its
// column, and then along its neighbours' sums. No sum is ever subtracted from another.

#include "ops/cfar/cuda/cfar_tile.cuh"

namespace pulsecomp::backend::cuda {
namespace {

/// For each of the tile's rows, the window's sums in one column.
struct ColumnSums {
    float4 lower{}, guard{}, higher{};
};

/// With `Ranked`, it counts the cells at or above `level` instead.
template <bool Ranked>
__device__ __forceinline__ ColumnSums sum_column(const CfarTile& tile, int column, float level) {
    const CfarWindow& window = tile.p.window;
    ColumnSums sums;
    if (!window.has(column)) {
        return sums;
    }
    const float weight = __ldg(tile.p.column_weights + column);
    int row = window.wrap(tile.top - window.reach_rows);
    const auto next = [&] {
        const float value = tile.weighted(row, column, weight);
        row = row + 1 == window.rows ? 0 : row + 1;
        return !Ranked ? value : value < level ? 0.0F : 1.0F;
    };
    float4 cells{0, next(), next(), next()};
    const auto sum = [&](float4& total, int count) {
#pragma unroll 4
        for (int i = 0; i < count; ++i) {
            cells = {cells.y, cells.z, cells.w, next()};
            add(total, cells);
        }
    };
    sum(sums.lower, window.reach_rows - window.guard_rows);
    sum(sums.guard, 2 * window.guard_rows + 1);
    sum(sums.higher, window.reach_rows - window.guard_rows);
    return sums;
}

/// Leaves the sums of the window's halves for this thread's cells. The whole block must call it.
template <bool Ranked>
__device__ __forceinline__ void sum_halves(const CfarTile& tile, float level, float4& before,
                                           float4& after) {
    const int reach = tile.p.window.reach_columns;
    const int guard = tile.p.window.guard_columns;
    const int own = static_cast<int>(threadIdx.x);
    float4* outer = reinterpret_cast<float4*>(shared_points()) + reach;
    float4* whole = outer + (cfar_tile_columns + 2 * reach);
    // Its own column first, and then its share of the margins.
    for (int place = own; place < cfar_tile_columns + 2 * reach; place += cfar_tile_columns) {
        const int i =
            place < cfar_tile_columns + reach ? place : cfar_tile_columns + reach - 1 - place;
        ColumnSums sums = sum_column<Ranked>(tile, tile.left + i, level);
        if (place == own) {
            before = sums.lower;
            after = sums.higher;
        }
        add(sums.lower, sums.higher);
        add(sums.guard, sums.lower);
        outer[i] = sums.lower;
        whole[i] = sums.guard;
    }
    __syncthreads();
    for (int distance = 1; distance <= guard; ++distance) {
        add(before, outer[own - distance]);
        add(after, outer[own + distance]);
    }
#pragma unroll 4
    for (int distance = guard + 1; distance <= reach; ++distance) {
        add(before, whole[own - distance]);
        add(after, whole[own + distance]);
    }
}

/// Calls `test(row, column, cell, before, after)` for each of this thread's cells that exists.
template <bool Ranked, class Test>
__device__ __forceinline__ void for_own_cells(const CfarTile& tile, float level, Test test) {
    float4 before{};
    float4 after{};
    sum_halves<Ranked>(tile, level, before, after);
    const float befores[] = {before.x, before.y, before.z, before.w};
    const float afters[] = {after.x, after.y, after.z, after.w};
    const int column = tile.left + static_cast<int>(threadIdx.x);
#pragma unroll
    for (int i = 0; i < cfar_tile_rows; ++i) {
        if (tile.p.window.has(column) && tile.top + i < tile.p.window.rows) {
            const float cell = tile.weighted(tile.top + i, column);
            if (!CfarWindow::is_power(cell)) {
                tile.p.counts[tile.map].improper = 1;
            }
            test(tile.top + i, column, cell, befores[i], afters[i]);
        }
    }
}

__global__ void __launch_bounds__(cfar_tile_columns, blocks_that_fit(cfar_tile_columns, 5))
    cfar_by_sums(const CfarParams p) {
    const CfarTile tile(p, cfar_tile_rows, cfar_tile_columns);
    for_own_cells<false>(tile, 0, [&](int row, int column, float cell, float before, float after) {
        tile.test(row, column, cell, before, after);
    });
    if (tile.last && threadIdx.x == 0) {
        leave(p.stamp);
    }
}

/// The training cells of one cell, shared among a warp. Registers hold all of a usual window.
class WarpWindow {
public:
    __device__ WarpWindow(const CfarTile& tile, int row, int column)
        : tile_(tile), row_(row), column_(column), box_(tile.p.window.box()) {
#pragma unroll
        for (int i = 0; i < held; ++i) {
            held_[i] = load(lane() + i * warp_size);
        }
    }

    template <class Predicate>
    __device__ int count(Predicate predicate) const {
        int own = 0;
#pragma unroll
        for (const float value : held_) {
            own += predicate(value) ? 1 : 0;
        }
        for (int place = lane() + held * warp_size; place < box_; place += warp_size) {
            own += predicate(load(place)) ? 1 : 0;
        }
        return warp_sum(own);
    }

    /// The cell at `rank`, built bit by bit from the top.
    __device__ float ordered(int rank) const {
        unsigned bits = 0;
        for (unsigned bit = 1U << 30; bit != 0; bit /= 2) {
            const float trial = __uint_as_float(bits | bit);
            bits |= count([&](float value) { return value < trial; }) < rank ? bit : 0;
        }
        return __uint_as_float(bits);
    }

    __device__ static int lane() { return static_cast<int>(threadIdx.x) % warp_size; }

private:
    static constexpr int held = 18;

    /// NaN, which is below nothing, for a place that holds no training cell.
    __device__ float load(int place) const {
        return tile_.training(row_, column_, place, NAN).power;
    }

    const CfarTile& tile_;
    int row_, column_, box_;
    float held_[held];
};

/// Counts over a typical level clear most cells. A warp then ranks each of the few that are left.
__global__ void __launch_bounds__(cfar_tile_columns, blocks_that_fit(cfar_tile_columns, 4))
    cfar_by_rank(const CfarParams p) {
    __shared__ unsigned bits_sum, positives, waiting;
    __shared__ std::uint16_t candidates[cfar_tile_rows * cfar_tile_columns];
    const CfarTile tile(p, cfar_tile_rows, cfar_tile_columns);
    if (threadIdx.x == 0) {
        bits_sum = positives = waiting = 0;
    }
    __syncthreads();
    // The mean of the cells' bits is close to their geometric mean, which no outlier moves far.
    const int own = tile.left + static_cast<int>(threadIdx.x);
    const float sample = p.window.has(own) ? tile.weighted(tile.top, own) : 0;
    const unsigned bits = warp_sum(sample > 0 ? __float_as_uint(sample) / cfar_tile_columns : 0U);
    const unsigned count = warp_sum(sample > 0 ? 1U : 0U);
    if (WarpWindow::lane() == 0) {
        atomicAdd(&bits_sum, bits);
        atomicAdd(&positives, count);
    }
    __syncthreads();
    const float level =
        p.window.level_boost * __uint_as_float(bits_sum / max(positives, 1U) * cfar_tile_columns);

    for_own_cells<true>(
        tile, level, [&](int row, int column, float cell, float before, float after) {
            if (p.window.may_outrank(cell, tile.factor(row, column), level, before + after,
                                     column) &&
                tile.is_peak(row, column)) {
                candidates[atomicAdd(&waiting, 1U)] =
                    static_cast<std::uint16_t>((row - tile.top) * cfar_tile_columns + threadIdx.x);
            }
        });
    __syncthreads();

    for (unsigned i = threadIdx.x / warp_size; i < waiting; i += cfar_tile_columns / warp_size) {
        const int row = tile.top + candidates[i] / cfar_tile_columns;
        const int column = tile.left + candidates[i] % cfar_tile_columns;
        const float cell = tile.weighted(row, column);
        const float factor = tile.factor(row, column);
        const int rank = p.window.rank(p.window.count(column));
        const WarpWindow training(tile, row, column);
        if (rank > 0 &&
            training.count([&](float value) { return factor * value < cell; }) >= rank) {
            const float noise = training.ordered(rank);
            if (WarpWindow::lane() == 0) {
                tile.report(row, column, cell / noise);
            }
        }
    }
    if (tile.last && threadIdx.x == 0) {
        leave(p.stamp);
    }
}

} // namespace

Kernel cfar_kernel(const CfarWindow& window) {
    const bool ranked = window.rule == CfarWindow::Rule::rank;
    return {"CFAR kernel",
            ranked ? entry<cfar_by_rank>() : entry<cfar_by_sums>(),
            cfar_tile_columns,
            2 * sizeof(float4) * (cfar_tile_columns + 2 * window.reach_columns),
            {}};
}

} // namespace pulsecomp::backend::cuda
