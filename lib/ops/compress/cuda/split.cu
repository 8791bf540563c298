// A transform too long for one thread block, in one launch. The segment is a matrix: one phase
// transforms its columns, the next filters its rows, and the third transforms the columns back.
//
// Each slot of scratch memory takes segments through those phases in turn, and its counter says how
// many tiles have finished. A thread block does one tile, once the phase before has finished. It
// waits only for blocks with lower numbers, which a GPU starts first; CUB's scans rely on that too.

#include "device/cuda/fft.cuh"
#include "ops/compress/cuda/samples.cuh"

namespace pulsecomp::backend::cuda {
namespace {

template <int Size>
struct SplitLayout {
    static constexpr int points = Size <= 1 << 20 ? 16 : 32;
    static constexpr int threads = Size < largest_split ? 256 : 512;
    static constexpr int blocks = points == 16 ? 3 : 512 / threads;
    static constexpr int tile = threads * points;
    static constexpr unsigned tiles = Size / tile;
    /// Short columns make wide tiles, which waste less on rows that are not aligned.
    static constexpr int outer = tiles > 128 ? tiles : 128;
    static constexpr int inner = Size / outer;
};

/// A thread's share of a tile of columns.
template <int Size>
struct Columns : SplitLayout<Size> {
    using Layout = SplitLayout<Size>;
    using Layout::inner, Layout::outer, Layout::points;
    static constexpr int width = Layout::tile / outer;
    using Fft = BlockFft<outer, points, width>;

    __device__ explicit Columns(unsigned tile)
        : t(threadIdx.x / width), index(tile * width + threadIdx.x % width),
          shared(shared_points() + threadIdx.x % width) {}

    /// The thread's samples are `first_sample() + e * sample_step`, and its bins lie down the
    /// column from `first_bin()`.
    static constexpr int sample_step = Size / points;
    __device__ int first_sample() const { return static_cast<int>(t * inner + index); }
    __device__ unsigned first_bin() const { return t * points * inner + index; }

    /// Applies the twiddles that join the column transforms to the row transforms.
    template <bool Inverse>
    __device__ __forceinline__ void twiddle(float2 (&v)[points]) const {
        constexpr FftShape shape{outer, points};
        // Within half a turn either way, the hardware's sine is good to 4e-7.
        const unsigned step = index * (0x80000000U / (Size / 2));
        const auto turn = [step](unsigned bin) {
            float2 w;
            __sincosf(static_cast<float>(static_cast<int>(step * bin)) * (-6.28318531F * 0x1p-32F),
                      &w.y, &w.x);
            return w;
        };
        const int own = shape.frequency(static_cast<int>(t) * points);
        const float2 low[] = {turn(shape.frequency(1)), turn(shape.frequency(2)),
                              turn(shape.frequency(3))};
#pragma unroll
        for (int first = 0; first < points; first += 4) {
            const float2 high = turn(own + shape.frequency(first));
            v[first] = times<Inverse>(v[first], high);
#pragma unroll
            for (int k = 1; k < 4; ++k) {
                v[first + k] = times<Inverse>(v[first + k], times(high, low[k - 1]));
            }
        }
    }

    unsigned t;
    unsigned index;
    float2* shared;
};

/// A block's place in its slot's order of work.
struct Turn {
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
                                                unsigned tile, Turn turn, float2* matrix) {
    using Tile = Columns<Size>;
    const Tile column(tile);
    float2 v[Tile::points];
    load<Reuse::never>(v, p.job, segment, column.first_sample(), Tile::sample_step);
    turn.await();
    Tile::Fft::forward(v, column.t, column.shared, p.outer_twiddles);
    column.template twiddle<false>(v);
#pragma unroll
    for (int e = 0; e < Tile::points; ++e) {
        put<Reuse::past_l1>(matrix + column.first_bin() + e * Tile::inner, v[e]);
    }
    turn.pass_on();
}

template <int Size>
__device__ __forceinline__ void filter_rows(const SplitParams& p, std::size_t filter, unsigned tile,
                                            Turn turn, const float2* from, float2* to) {
    using Layout = SplitLayout<Size>;
    using Fft = BlockFft<Layout::inner, Layout::points>;
    constexpr FftShape shape{Layout::inner, Layout::points};
    constexpr int team = shape.threads();
    const unsigned t = threadIdx.x % team;
    const unsigned first = tile * Layout::tile + threadIdx.x / team * Layout::inner;
    float2* shared = shared_points() + threadIdx.x / team * shape.padded_size();
    float2 v[Layout::points];
    turn.await();
#pragma unroll
    for (int e = 0; e < Layout::points; ++e) {
        v[e] = fetch<Reuse::past_l1>(from + first + t + e * team);
    }
    Fft::forward(v, t, shared, p.inner_twiddles);
    apply_filter<Reuse::past_l1>(v, v, p.spectra + filter * (Size / 2) + first / 2 + t, team);
    Fft::inverse(v, t, shared, p.inner_twiddles);
#pragma unroll
    for (int e = 0; e < Layout::points; ++e) {
        put<Reuse::past_l1>(to + first + t + e * team, v[e]);
    }
    turn.pass_on();
}

/// Returns whether this thread counted the phase's last tile.
template <int Size>
__device__ __forceinline__ bool inverse_columns(const SplitParams& p, const Segment& segment,
                                                unsigned reference, unsigned tile, Turn turn,
                                                const float2* matrix) {
    using Tile = Columns<Size>;
    const Tile column(tile);
    float2 v[Tile::points];
    turn.await();
#pragma unroll
    for (int e = 0; e < Tile::points; ++e) {
        v[e] = fetch<Reuse::past_l1>(matrix + column.first_bin() + e * Tile::inner);
    }
    column.template twiddle<true>(v);
    Tile::Fft::inverse(v, column.t, column.shared, p.outer_twiddles);
    // Past the transform's barrier, every thread has read its part of the slot.
    const unsigned before = threadIdx.x == 0 ? count_with_release(turn.counter) : 0;
    store<Reuse::never>(v, p.job, segment, reference, column.first_sample(), Tile::sample_step);
    return before + 1 == turn.due + Tile::tiles;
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
    const Turn turn{p.counters + (1 + slot) * counter_pitch, (step - delay) * tiles};
    const Segment segment = locate(p.job, unit / p.groups);
    // Where the groups do not divide the bank, the last repeats a reference.
    const unsigned reference =
        min(unit % p.groups * p.references + (phase - 1) / 2, p.job.bank - 1);
    float2* spectrum = p.spectrum + std::size_t{slot} * Size;
    float2* filtered = p.filtered + std::size_t{slot} * Size;

    if (phase == 0) {
        forward_columns<Size>(p, segment, tile, turn, spectrum);
    } else if (phase % 2 == 1) {
        const std::size_t set = filter_set(p.job, segment.row);
        filter_rows<Size>(p, set * p.job.bank + reference, tile, turn, spectrum, filtered);
    } else if (inverse_columns<Size>(p, segment, reference, tile, turn, filtered) &&
               phase == p.phases() - 1 && unit + p.slots >= p.units()) {
        // The slot is finished. Every counter is left at zero for the next launch.
        *turn.counter = 0;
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
        using Layout = SplitLayout<Size>;
        return {"split kernel",
                entry<split<Size>>(),
                Layout::threads,
                FftShape{Layout::tile, Layout::points}.padded_size() * sizeof(float2),
                {Layout::inner, Layout::points},
                {Layout::outer, Layout::points}};
    }
}

} // namespace

Kernel split_kernel(int size) {
    return find_split<smallest_split>(size);
}

} // namespace pulsecomp::backend::cuda
