#pragma once

// Small transforms in registers, for both backends. A point has parts `x` and `y`, which are floats
// on the GPU and vectors of them on the CPU. Keep it to C++17.

#include <utility>

#ifdef __CUDACC__
#define PULSECOMP_INLINE __device__ __forceinline__
#define PULSECOMP_ANYWHERE __host__ __device__
#else
#define PULSECOMP_INLINE inline
#define PULSECOMP_ANYWHERE
#endif

namespace pulsecomp::backend {

/// `a * b`, or `a * conj(b)`.
template <bool Conjugate = false, class Point, class Factor = Point>
PULSECOMP_INLINE Point times(const Point& a, const Factor& b) {
    if constexpr (Conjugate) {
        return {a.x * b.x + a.y * b.y, a.y * b.x - a.x * b.y};
    } else {
        return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
    }
}

/// cos(2 pi k / 32), for k from 0 to 16.
PULSECOMP_ANYWHERE constexpr float cosine32(int k) {
    constexpr float quarter[] = {1.0F,
                                 0.98078528040323045F,
                                 0.92387953251128676F,
                                 0.83146961230254524F,
                                 0.70710678118654752F,
                                 0.55557023301960222F,
                                 0.38268343236508977F,
                                 0.19509032201612827F,
                                 0.0F};
    return k <= 8 ? quarter[k] : -quarter[16 - k];
}

/// `sum = a + w b` and `difference = a - w b`, where w is K / 32 of a turn.
template <int K, bool Inverse, class Point>
PULSECOMP_INLINE void butterfly(const Point& a, const Point& b, Point& sum, Point& difference) {
    if constexpr (K == 0 || K == 8) {
        const Point turned = K == 0 ? b : Inverse ? Point{-b.y, b.x} : Point{b.y, -b.x};
        sum = {a.x + turned.x, a.y + turned.y};
        difference = {a.x - turned.x, a.y - turned.y};
    } else {
        constexpr float c = cosine32(K);
        constexpr float s = (Inverse ? 1.0F : -1.0F) * cosine32(K < 8 ? 8 - K : K - 8);
        // Taking out the larger factor leaves six fused multiply-adds.
        constexpr bool by_cosine = K <= 4 || K >= 12;
        constexpr float scale = by_cosine ? c : s;
        constexpr float ratio = by_cosine ? s / c : c / s;
        const Point turned = by_cosine ? Point{b.x - ratio * b.y, b.y + ratio * b.x}
                                       : Point{ratio * b.x - b.y, ratio * b.y + b.x};
        sum = {a.x + scale * turned.x, a.y + scale * turned.y};
        difference = {a.x + -scale * turned.x, a.y + -scale * turned.y};
    }
}

template <int Radix, bool Inverse, class Point, int... K>
PULSECOMP_INLINE void combine(const Point* even, const Point* odd, Point* out,
                              std::integer_sequence<int, K...>) {
    (butterfly<K * 32 / Radix, Inverse>(even[K], odd[K], out[K], out[K + Radix / 2]), ...);
}

/// A DFT of up to 32 points, `Step` apart, in natural order. `out` may be `in`.
template <int Radix, bool Inverse, int Step = 1, class Point>
PULSECOMP_INLINE void dft(const Point* in, Point* out) {
    if constexpr (Radix == 1) {
        out[0] = in[0];
    } else {
        Point even[Radix / 2];
        Point odd[Radix / 2];
        dft<Radix / 2, Inverse, 2 * Step>(in, even);
        dft<Radix / 2, Inverse, 2 * Step>(in + Step, odd);
        combine<Radix, Inverse>(even, odd, out, std::make_integer_sequence<int, Radix / 2>());
    }
}

} // namespace pulsecomp::backend
