// The search for thresholds that have `least_factors`. A thread takes one column of a tile and of
// its margins.

#include "ops/cfar/cuda/cfar_tile.cuh"

namespace pulsecomp::backend::cuda {
namespace {

/// Tests a cell against its whole window. The whole warp must call it.
__device__ void test_in_full(const CfarTile& tile, int row, int column) {
    const int lane = static_cast<int>(threadIdx.x) % warp_size;
    float before = 0;
    float after = 0;
#pragma unroll 8
    for (int place = lane; place < tile.p.window.box(); place += warp_size) {
        const CfarTile::Training cell = tile.training(row, column, place, 0);
        before += cell.before ? cell.power : 0;
        after += cell.before ? 0 : cell.power;
    }
    before = warp_sum(before);
    after = warp_sum(after);
    if (lane == 0) {
        tile.test(row, column, tile.weighted(row, column), before, after);
    }
}

/// With `Margin`, a band's bound takes in the bands above and below it too.
template <int Band, bool Margin>
__global__ void __launch_bounds__(Screen::threads, blocks_that_fit(Screen::threads, 5))
    screen(const CfarParams p) {
    constexpr int height = Screen::bands * Band;
    constexpr int above = Margin ? Band : 0;
    __shared__ float4 sums[Screen::threads + Screen::run];
    __shared__ float4 runs[Screen::threads];
    __shared__ std::uint16_t candidates[height * Screen::threads];
    __shared__ unsigned waiting;

    const CfarWindow& window = p.window;
    const int reach = window.reach_columns;
    const CfarTile tile(p, height, Screen::threads - 2 * reach);
    const int own = static_cast<int>(threadIdx.x);
    const int column = tile.left - reach + own;
    const bool exists = window.has(column);
    const int source = exists ? column : window.first;
    const float weight = __ldg(p.column_weights + source);
    const float factor = __ldg(p.least_factors + source);

    float cells[height + 2 * above];
    int row = window.wrap(tile.top - above);
#pragma unroll
    for (float& cell : cells) {
        cell = tile.weighted(row, source, weight);
        row = row + 1 == window.rows ? 0 : row + 1;
    }
    float bands[Screen::bands + 2] = {};
    float least = 0;
#pragma unroll
    for (int i = 0; i < height + 2 * above; ++i) {
        bands[i / Band + (Margin ? 0 : 1)] += cells[i];
        least = fminf(least, cells[i]);
    }
    const auto sum = [&](int band) {
        return bands[band + 1] + (Margin ? bands[band] + bands[band + 2] : 0);
    };
    float4 run = exists ? float4{sum(0), sum(1), sum(2), sum(3)} : float4{};
    sums[own] = run;
    if (own < Screen::run) {
        sums[Screen::threads + own] = {};
        waiting = 0;
    }
    if (least < 0 || !CfarWindow::is_power(bands[1] + bands[2] + bands[3] + bands[4])) {
        p.counts[tile.map].improper = 1;
    }
    __syncthreads();
#pragma unroll
    for (int i = 1; i < Screen::run; ++i) {
        add(run, sums[own + i]);
    }
    runs[own] = run;
    __syncthreads();

    if (exists && own >= reach && own < Screen::threads - reach) {
        float4 before{};
        float4 after{};
        for (int far = window.guard_columns + Screen::run; far <= reach; far += Screen::run) {
            add(before, runs[own - far]);
            add(after, runs[own + far - Screen::run + 1]);
        }
        const float befores[] = {before.x, before.y, before.z, before.w};
        const float afters[] = {after.x, after.y, after.z, after.w};
        const bool smaller = window.rule == CfarWindow::Rule::smaller_half;
        // Short of the bound by more than any rounding.
        const float scale = 0.999F * factor;
        unsigned passed = 0;
#pragma unroll
        for (int i = 0; i < height; ++i) {
            const float a = befores[i / Band];
            const float b = afters[i / Band];
            // fmaxf makes a bound of NaN 0.
            const float bound = fmaxf(scale * (smaller ? 2 * fminf(a, b) : a + b), 0.0F);
            passed |= cells[above + i] > bound ? 1U << i : 0;
        }
        for (int i = 0; passed >> i != 0 && tile.top + i < window.rows; ++i) {
            if ((passed >> i & 1) != 0 && tile.is_peak(tile.top + i, column)) {
                candidates[atomicAdd(&waiting, 1U)] =
                    static_cast<std::uint16_t>(i * Screen::threads + own);
            }
        }
    }
    __syncthreads();

    for (unsigned i = own / warp_size; i < waiting; i += Screen::threads / warp_size) {
        test_in_full(tile, tile.top + candidates[i] / Screen::threads,
                     tile.left - reach + candidates[i] % Screen::threads);
    }
    if (tile.last && own == 0) {
        leave(p.stamp);
    }
}

} // namespace

Kernel screen_kernel(const CfarWindow& window) {
    const void* const with_margin[] = {entry<screen<1, true>>(), entry<screen<2, true>>(),
                                       entry<screen<3, true>>(), entry<screen<4, true>>()};
    return {"CFAR kernel",
            window.reach_rows > 0 ? with_margin[window.band() - 1] : entry<screen<1, false>>(),
            Screen::threads,
            0,
            {}};
}

} // namespace pulsecomp::backend::cuda
