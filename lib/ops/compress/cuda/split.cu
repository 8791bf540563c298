// A transform too long for one thread block, in one launch. The segment is a matrix: one phase
// transforms its columns, the next filters its rows, and the third transforms the columns back.
//
// Each slot of scratch memory takes segments through those phases in turn, and its counter says how
// many tiles have finished. A thread block does one tile, once the phase before has finished. It
// waits only for blocks with lower numbers, which a GPU starts first; CUB's scans rely on that too.

#include "ops/compress/cuda/split.cuh"

namespace pulsecomp::backend::cuda {
namespace {

/// A block's place in its slot's order of work.
struct Ticket {
    unsigned* counter;
    unsigned due;

    __device__ __forceinline__ void await() const {
        while (threadIdx.x == 0 && load_with_acquire(counter) < due) {
        }
        __syncthreads();
    }
    __device__ __forceinline__ void pass_on() const {
        __syncthreads();
        if (threadIdx.x == 0) {
            count_with_release(counter);
        }
    }
};

template <int Size>
__device__ __forceinline__ void forward_columns(const SplitParams& p, const Segment& segment,
                                                unsigned tile, Ticket ticket, float2* matrix) {
    using Tile = Columns<Size>;
    const Tile column(tile);
    float2 v[Tile::points];
    load<Reuse::never>(v, p.job, segment, column.first_sample(), Tile::sample_step);
    ticket.await();
    column.forward(v, p.outer_twiddles, matrix);
    ticket.pass_on();
}

template <int Size>
__device__ __forceinline__ void filter_rows(const SplitParams& p, std::size_t filter, unsigned tile,
                                            Ticket ticket, const float2* from, float2* to) {
    using Tile = MatrixRows<Size>;
    const Tile row(tile);
    float2 v[Tile::points];
    ticket.await();
    row.forward(v, p.inner_twiddles, from);
    row.apply(v, p.spectra, filter);
    Tile::Fft::inverse(v, row.t, row.shared, p.inner_twiddles);
#pragma unroll
    for (int e = 0; e < Tile::points; ++e) {
        put<Reuse::past_l1>(to + row.first + row.t + e * Tile::team, v[e]);
    }
    ticket.pass_on();
}

/// Returns whether this thread counted the phase's last tile.
template <int Size>
__device__ __forceinline__ bool inverse_columns(const SplitParams& p, const Segment& segment,
                                                unsigned reference, unsigned tile, Ticket ticket,
                                                const float2* matrix) {
    using Tile = Columns<Size>;
    const Tile column(tile);
    float2 v[Tile::points];
    ticket.await();
#pragma unroll
    for (int e = 0; e < Tile::points; ++e) {
        v[e] = fetch<Reuse::past_l1>(matrix + column.first_bin() + e * Tile::inner);
    }
    undo_phase(v, p.job, segment.row);
    column.template twiddle<true>(v);
    Tile::Fft::inverse(v, column.t, column.shared, p.outer_twiddles);
    // Past the transform's barrier, every thread has read its part of the slot.
    const unsigned before = threadIdx.x == 0 ? count_with_release(ticket.counter) : 0;
    store<Reuse::never>(v, p.job, segment, reference, column.first_sample(), Tile::sample_step);
    return before + 1 == ticket.due + Tile::tiles;
}

template <int Size>
__global__ void __launch_bounds__(SplitLayout<Size>::threads, SplitLayout<Size>::blocks)
    split(const SplitParams p) {
    constexpr unsigned tiles = SplitLayout<Size>::tiles;
    const unsigned tile = blockIdx.x % tiles;
    const unsigned slot = blockIdx.x / tiles % p.slots;
    const unsigned step = blockIdx.x / tiles / p.slots;
    const unsigned delay = slot % p.stagger;
    const unsigned phase = (step - delay) % p.phases();
    const unsigned unit = (step - delay) / p.phases() * p.slots + slot;
    await_earlier_kernels();
    if (step < delay || unit >= p.units()) {
        return;
    }
    const Ticket ticket{p.counters + (1 + slot) * counter_pitch, (step - delay) * tiles};
    const Segment segment = locate(p.job, unit / p.groups);
    // Where the groups do not divide the bank, the last repeats a reference.
    const unsigned reference =
        min(unit % p.groups * p.references + (phase - 1) / 2, p.job.bank - 1);
    float2* spectrum = p.spectrum + std::size_t{slot} * Size;
    float2* filtered = p.filtered + std::size_t{slot} * Size;

    if (phase == 0) {
        forward_columns<Size>(p, segment, tile, ticket, spectrum);
    } else if (phase % 2 == 1) {
        const std::size_t set = filter_set(p.job, segment.row);
        filter_rows<Size>(p, set * p.job.bank + reference, tile, ticket, spectrum, filtered);
    } else if (inverse_columns<Size>(p, segment, reference, tile, ticket, filtered) &&
               phase == p.phases() - 1 && unit + p.slots >= p.units()) {
        // The slot is finished. Every counter is left at zero for the next launch.
        *ticket.counter = 0;
        if (atomicAdd(p.counters, 1U) == p.slots - 1) {
            *p.counters = 0;
            leave(p.stamp);
        }
    }
}

template <int Size>
Kernel find_split(int size) {
    if constexpr (Size > largest_split) {
        return {};
    } else if (size != Size) {
        return find_split<2 * Size>(size);
    } else {
        return describe_split<Size>("split kernel", entry<split<Size>>());
    }
}

} // namespace

Kernel split_kernel(int size) {
    return find_split<smallest_split>(size);
}

} // namespace pulsecomp::backend::cuda
