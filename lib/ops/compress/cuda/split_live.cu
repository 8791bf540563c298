// The spectra of Live references that are too long for one thread block, laid out for the split
// kernel. One launch transforms the columns of each, and the next its rows, in place.

#include "ops/compress/cuda/live.cuh"
#include "ops/compress/cuda/split.cuh"

namespace pulsecomp::backend::cuda {
namespace {

__device__ __forceinline__ void stamp_from_last_block(const LiveParams& p) {
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) {
        leave(p.stamp);
    }
}

template <int Size>
__global__ void __launch_bounds__(SplitLayout<Size>::threads, SplitLayout<Size>::blocks)
    reference_columns(const LiveParams p) {
    using Tile = Columns<Size>;
    const unsigned item = p.job.first_item + blockIdx.x / Tile::tiles;
    const unsigned tile = blockIdx.x % Tile::tiles;
    const Tile column(tile);
    await_earlier_kernels();
    float2 v[Tile::points];
    const Power share = load_reference<Reuse::never>(v, p.live, item % p.live.rows,
                                                     column.first_sample(), Tile::sample_step);
    column.forward(v, p.twiddles, p.live.made + std::size_t{item} * Size);
    leave_share<Tile::threads>(share, p.live, item, tile, Tile::tiles);
    stamp_from_last_block(p);
}

template <int Size>
__global__ void __launch_bounds__(SplitLayout<Size>::threads, SplitLayout<Size>::blocks)
    reference_rows(const LiveParams p) {
    using Tile = MatrixRows<Size>;
    const unsigned item = p.job.first_item + blockIdx.x / Tile::tiles;
    const unsigned channel = item / p.live.rows;
    const Tile row(blockIdx.x % Tile::tiles);
    float2* matrix = p.live.made + std::size_t{item} * Size;
    await_earlier_kernels();
    float2 v[Tile::points];
    row.forward(v, p.twiddles, matrix);
    // Past the barrier in this sum, every thread has read its part of the matrix.
    const Power total = total_of_shares<Tile::threads>(p.live, item, Tile::tiles);
    match(v, p.live, total, item % p.live.rows, channel, row.first + row.t == 0);
    if (!p.live.flat) {
        row.apply(v, p.spectra, stored_set(p.live, channel));
    }
    store_filter(v, reinterpret_cast<float4*>(matrix + row.first) + row.t, Tile::team);
    stamp_from_last_block(p);
}

template <int Size>
SplitLiveKernels find_split_live(int size) {
    if constexpr (Size > largest_split) {
        return {};
    } else if (size != Size) {
        return find_split_live<2 * Size>(size);
    } else {
        return {describe_split<Size>("reference kernel", entry<reference_columns<Size>>()),
                describe_split<Size>("reference kernel", entry<reference_rows<Size>>())};
    }
}

} // namespace

SplitLiveKernels split_live_kernels(int size) {
    return find_split_live<smallest_split>(size);
}

} // namespace pulsecomp::backend::cuda
