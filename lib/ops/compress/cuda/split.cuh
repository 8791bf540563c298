#pragma once

// How the split kernels see a long transform: as a matrix, which thread blocks take in tiles.

#include "device/cuda/fft.cuh"
#include "ops/compress/cuda/samples.cuh"

namespace pulsecomp::backend::cuda {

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
        const auto rotation = [step](unsigned bin) {
            float2 w;
            __sincosf(static_cast<float>(static_cast<int>(step * bin)) * (-6.28318531F * 0x1p-32F),
                      &w.y, &w.x);
            return w;
        };
        const int own = shape.frequency(static_cast<int>(t) * points);
        const float2 low[] = {rotation(shape.frequency(1)), rotation(shape.frequency(2)),
                              rotation(shape.frequency(3))};
#pragma unroll
        for (int first = 0; first < points; first += 4) {
            const float2 high = rotation(own + shape.frequency(first));
            v[first] = times<Inverse>(v[first], high);
#pragma unroll
            for (int k = 1; k < 4; ++k) {
                v[first + k] = times<Inverse>(v[first + k], times(high, low[k - 1]));
            }
        }
    }

    /// Transforms the column, and stores it in `matrix` for the rows' transforms.
    __device__ __forceinline__ void forward(float2 (&v)[points], const float2* twiddles,
                                            float2* matrix) const {
        Fft::forward(v, t, shared, twiddles);
        twiddle<false>(v);
#pragma unroll
        for (int e = 0; e < points; ++e) {
            put<Reuse::past_l1>(matrix + first_bin() + e * inner, v[e]);
        }
    }

    unsigned t;
    unsigned index;
    float2* shared;
};

/// A thread's share of a tile of rows.
template <int Size>
struct MatrixRows : SplitLayout<Size> {
    using Layout = SplitLayout<Size>;
    using Layout::inner, Layout::points;
    static constexpr int team = inner / points;
    static constexpr int padded = FftShape{inner, points}.padded_size();
    using Fft = BlockFft<inner, points>;

    __device__ explicit MatrixRows(unsigned tile)
        : t(threadIdx.x % team), first(tile * Layout::tile + threadIdx.x / team * inner),
          shared(shared_points() + threadIdx.x / team * padded) {}

    /// Loads the row from `matrix`, and transforms it.
    __device__ __forceinline__ void forward(float2 (&v)[points], const float2* twiddles,
                                            const float2* matrix) const {
#pragma unroll
        for (int e = 0; e < points; ++e) {
            v[e] = fetch<Reuse::past_l1>(matrix + first + t + e * team);
        }
        Fft::forward(v, t, shared, twiddles);
    }

    __device__ __forceinline__ void apply(float2 (&v)[points], const float4* spectra,
                                          std::size_t filter) const {
        apply_filter<Reuse::past_l1>(v, v, spectra + filter * (Size / 2) + first / 2 + t, team);
    }

    unsigned t;
    unsigned first; ///< The row's first point in the matrix.
    float2* shared;
};

template <int Size>
Kernel describe_split(const char* name, const void* function) {
    using Layout = SplitLayout<Size>;
    return {name,
            function,
            Layout::threads,
            FftShape{Layout::tile, Layout::points}.padded_size() * sizeof(float2),
            {Layout::inner, Layout::points},
            {Layout::outer, Layout::points}};
}

} // namespace pulsecomp::backend::cuda
