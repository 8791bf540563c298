#pragma once

#include "device/cuda/intrinsics.cuh"
#include "ops/cfar/cuda/kernels.h"

namespace pulsecomp::backend::cuda {

inline constexpr int warp_size = 32;

/// Every thread of the warp must take part, and each gets the sum.
template <class T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0U, value, distance);
    }
    return value;
}

/// Positive floats sort as their bits do, so a greater key is a greater ratio or an earlier cell.
__device__ inline std::uint64_t hit_key(float ratio, int cell) {
    return std::uint64_t{__float_as_uint(ratio)} << 32 | ~static_cast<unsigned>(cell);
}

__device__ inline std::uint64_t* keys_of(const CfarParams& p, int map) {
    return p.keys + std::int64_t{map} * p.layout.rows * p.layout.columns;
}

} // namespace pulsecomp::backend::cuda
