#pragma once

#include "device/cuda/dft.cuh"

namespace pulsecomp::backend::cuda {

/// The FFT that FftShape describes. Neither direction reorders. Thread t starts and ends with the
/// samples `t + e * Size / Points`.
///
/// With one column, a transform's threads are neighbours. With more, the block's transforms are
/// interleaved, thread by thread and in shared memory. All threads of the block must take part.
template <int Size, int Points, int Columns = 1>
struct BlockFft {
    using Registers = float2[Points];

    /// `shared` is this transform's first point.
    template <int Length = Size>
    static __device__ __forceinline__ void forward(Registers& v, unsigned t, float2* shared,
                                                   const float2* twiddles) {
        pass<Length, false>(v, t, twiddles);
        if constexpr (Length > Points) {
            exchange<Length, Length / Points>(v, t, shared);
            forward<Length / Points>(v, t, shared, twiddles);
        }
    }

    template <int Length = Size>
    static __device__ __forceinline__ void inverse(Registers& v, unsigned t, float2* shared,
                                                   const float2* twiddles) {
        if constexpr (Length > Points) {
            inverse<Length / Points>(v, t, shared, twiddles);
            exchange<Length / Points, Length>(v, t, shared);
        }
        pass<Length, true>(v, t, twiddles);
    }

    /// Must come between two inverses, or the second could overwrite what the first still reads.
    template <int Length = Size>
    static __device__ __forceinline__ void sync() {
        if constexpr (Columns == 1 && Length / Points <= 32) {
            __syncwarp();
        } else {
            __syncthreads();
        }
    }

private:
    template <int Length, bool Inverse>
    static __device__ __forceinline__ void pass(Registers& v, unsigned t, const float2* twiddles) {
        constexpr FftShape shape{Size, Points};
        constexpr int radix = shape.radix(Length);
        if constexpr (Inverse ? Length <= Points : Length == Size) {
#pragma unroll
            for (int first = 0; first < Points; first += radix) {
                dft<radix, Inverse>(v + first, v + first);
            }
        } else {
            constexpr unsigned gap = shape.spacing(Length);
            constexpr int pairs = shape.twiddle_pairs(Length);
            constexpr int columns = shape.twiddle_columns(Length, Inverse);
            constexpr int offset = shape.twiddle_offset(Length, Inverse);
            constexpr int levels = shape.levels(Length);
            const float4* table =
                reinterpret_cast<const float4*>(twiddles) + offset + (Inverse ? t % gap : t / gap);
            float2 powers[2 * pairs];
#pragma unroll
            for (int pair = 0; pair < pairs; ++pair) {
                const float4 both = __ldg(table + pair * columns);
                powers[2 * pair] = {both.x, both.y};
                powers[2 * pair + 1] = {both.z, both.w};
            }
#pragma unroll
            for (int first = 0; first < Points; first += radix) {
                twiddled_dft<radix, Inverse>(v + first, powers + first / radix * levels, v + first);
            }
        }
    }

    /// Point e of thread t in a pass over `Length`, padded by one in every `Points`.
    template <int Length>
    static __device__ __forceinline__ float2& place(float2* shared, unsigned t, int e) {
        constexpr unsigned gap = FftShape{Size, Points}.spacing(Length);
        const unsigned first = t / gap * gap * (Points + 1) + t % gap + t % gap / Points;
        return (shared + first * Columns)[(e * gap + e * gap / Points) * Columns];
    }

    /// A thread writes only where it last read, so one barrier is enough.
    template <int From, int To>
    static __device__ __forceinline__ void exchange(Registers& v, unsigned t, float2* shared) {
#pragma unroll
        for (int e = 0; e < Points; ++e) {
            place<From>(shared, t, e) = v[e];
        }
        sync<(From > To ? From : To)>();
#pragma unroll
        for (int e = 0; e < Points; ++e) {
            v[e] = place<To>(shared, t, e);
        }
    }
};

} // namespace pulsecomp::backend::cuda
