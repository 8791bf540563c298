#pragma once

// Small transforms with their twiddles, within one thread's registers.

#include "device/cuda/intrinsics.cuh"
#include "device/dft.h"

#include <utility>

namespace pulsecomp::backend::cuda {

/// `sum = a + w b` and `difference = a - w b`, where w is `base` turned on by K / 32 of a turn.
template <int K, bool Inverse>
__device__ __forceinline__ void twiddled_butterfly(float2 a, float2 b, float2 base, float2& sum,
                                                   float2& difference) {
    float2 w = base;
    if constexpr (K % 8 != 0) {
        constexpr float2 turn{cosine32(K % 8), cosine32(8 - K % 8)};
        w = times<!Inverse>(base, turn);
    }
    if constexpr (K >= 8) {
        w = Inverse ? float2{-w.y, w.x} : float2{w.y, -w.x};
    }
    sum = {fmaf(-w.y, b.y, fmaf(w.x, b.x, a.x)), fmaf(w.y, b.x, fmaf(w.x, b.y, a.y))};
    difference = {fmaf(2, a.x, -sum.x), fmaf(2, a.y, -sum.y)};
}

template <int Radix, bool Inverse, int... K>
__device__ __forceinline__ void twiddled_combine(const float2* even, const float2* odd, float2 base,
                                                 float2* out, std::integer_sequence<int, K...>) {
    (twiddled_butterfly<K * 32 / Radix, Inverse>(even[K], odd[K], base, out[K], out[K + Radix / 2]),
     ...);
}

/// The DFT of `in[e] * w^e`, given the `powers` w, w^2, w^4 and so on. Folding the twiddles into
/// the butterflies takes fewer operations, and fewer loads, than applying them first.
template <int Radix, bool Inverse, int Step = 1>
__device__ __forceinline__ void twiddled_dft(const float2* in, const float2* powers, float2* out) {
    if constexpr (Radix == 1) {
        out[0] = in[0];
    } else {
        float2 even[Radix / 2];
        float2 odd[Radix / 2];
        twiddled_dft<Radix / 2, Inverse, 2 * Step>(in, powers + 1, even);
        twiddled_dft<Radix / 2, Inverse, 2 * Step>(in + Step, powers + 1, odd);
        twiddled_combine<Radix, Inverse>(even, odd, powers[0], out,
                                         std::make_integer_sequence<int, Radix / 2>());
    }
}

} // namespace pulsecomp::backend::cuda
