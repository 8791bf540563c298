#pragma once

// What every kernel does to a Live reference: window it, measure it, and scale its spectrum.

#include "ops/compress/cuda/samples.cuh"

namespace pulsecomp::backend::cuda {

/// Samples whose powers would not fit a float are scaled by this, or by its inverse.
inline constexpr float power_shift = 0x1p70F;

__device__ __forceinline__ void add(Power& sum, const Power& term) {
    sum = {sum.faint + term.faint, sum.usual + term.usual, sum.strong + term.strong};
}

/// Loads the points `n + e * step` of one row, windowed. Returns their share of the row's power.
template <Reuse reuse, int Points>
__device__ __forceinline__ Power load_reference(float2 (&v)[Points], const LiveRows& live,
                                                unsigned row, int n, int step) {
    load_stored<reuse>(v, live.format, live.samples, std::int64_t{row} * live.length, 0,
                       live.length, n, step);
    float weights[Points];
    const RowWindow window =
        live.windows != nullptr ? live.windows[row] : RowWindow{0, live.length, 0};
#pragma unroll
    for (int e = 0; e < Points; ++e) {
        const unsigned at = n + e * step - window.first;
        weights[e] = live.weights == nullptr ? 1 : 0;
        if (live.weights != nullptr && at < window.count) {
            weights[e] = __ldg(live.weights + window.offset + at);
        }
    }
    // The peak is the sum of the weighted powers, and the noise gain has each weight twice.
    const auto power = [&](float gain) {
        float sum = 0;
#pragma unroll
        for (int e = 0; e < Points; ++e) {
            const float2 x{v[e].x * gain, v[e].y * gain};
            const float weight = live.unit_peak ? weights[e] : weights[e] * weights[e];
            sum = fmaf(fmaf(x.x, x.x, x.y * x.y), weight, sum);
        }
        return sum;
    };
    Power share{0, power(1), 0};
    if (fabsf(share.usual) < 0x1p-40F) {
        // This overflows where it is the weights that are faint, and not the samples.
        const float faint = power(power_shift);
        share = faint * 0 == 0 ? Power{faint, 0, 0} : share;
    } else if (!(fabsf(share.usual) < 0x1p40F)) {
        share = {0, 0, power(1 / power_shift)};
    }
#pragma unroll
    for (int e = 0; e < Points; ++e) {
        v[e] = {v[e].x * weights[e], v[e].y * weights[e]};
    }
    return share;
}

/// The sum over each `Team` neighbouring threads. All threads of the block must call it, once.
template <int Team>
__device__ __forceinline__ Power team_sum(Power sum) {
#pragma unroll
    for (int lanes = 1; lanes < (Team < 32 ? Team : 32); lanes *= 2) {
        add(sum, {__shfl_xor_sync(~0U, sum.faint, lanes), __shfl_xor_sync(~0U, sum.usual, lanes),
                  __shfl_xor_sync(~0U, sum.strong, lanes)});
    }
    if constexpr (Team > 32) {
        __shared__ Power of_warp[32];
        if (threadIdx.x % 32 == 0) {
            of_warp[threadIdx.x / 32] = sum;
        }
        __syncthreads();
        sum = {};
#pragma unroll
        for (int warp = 0; warp < Team / 32; ++warp) {
            add(sum, of_warp[threadIdx.x / Team * (Team / 32) + warp]);
        }
    }
    return sum;
}

/// Where a row spans `tiles` thread blocks, each leaves its share for a later kernel to total.
template <int Threads>
__device__ __forceinline__ void leave_share(Power share, const LiveRows& live, unsigned item,
                                            unsigned tile, unsigned tiles) {
    share = team_sum<Threads>(share);
    if (threadIdx.x == 0) {
        live.shares[std::size_t{item} * tiles + tile] = share;
    }
}

template <int Threads>
__device__ __forceinline__ Power total_of_shares(const LiveRows& live, unsigned item,
                                                 unsigned tiles) {
    Power sum{};
    for (unsigned tile = threadIdx.x; tile < tiles; tile += Threads) {
        add(sum, live.shares[std::size_t{item} * tiles + tile]);
    }
    return team_sum<Threads>(sum);
}

/// The stored filter for one of a batch's channels.
__device__ __forceinline__ std::size_t stored_set(const LiveRows& live, unsigned channel) {
    return live.filter_channels == 1 ? 0 : (live.first_channel + channel) % live.filter_channels;
}

/// Turns bins of a row's spectrum into those of its matched filter, given the row's `total` power.
/// An unusable row gives zeros, and the thread that `speaks` marks it as lost. Unless the stored
/// filter is `flat`, the caller must still apply that.
template <int Points>
__device__ __forceinline__ void match(float2 (&v)[Points], const LiveRows& live, Power total,
                                      unsigned row, unsigned channel, bool speaks) {
    constexpr float shrink = 1 / power_shift;
    const float shift = total.strong != 0 ? shrink : total.usual != 0 ? 1 : power_shift;
    const float power = total.strong != 0  ? total.strong + total.usual * shrink * shrink
                        : total.usual != 0 ? total.usual + total.faint * shrink * shrink
                                           : total.faint;
    // The peak's scale may not fit a float, so it is applied as two factors.
    const float root = 1 / sqrtf(fabsf(power));
    const float first = live.unit_peak || live.unit_noise ? shift * root : 1;
    float2 second{live.unit_peak ? shift / (power * root) : 1, 0};
    const bool usable = (power + root + first + second.x) * 0 == 0;
    if (live.flat) {
        const float2 gain = __ldg(live.stored + stored_set(live, channel));
        second = {second.x * (gain.x * live.per_point), second.x * (gain.y * live.per_point)};
    }
#pragma unroll
    for (int e = 0; e < Points; ++e) {
        v[e] = usable ? times(float2{v[e].x * first, v[e].y * -first}, second) : float2{};
    }
    if (!usable && speaks) {
        live.lost.marks[row] = live.lost.mark;
    }
}

/// Stores a thread's bins where apply_filter() reads them.
template <int Points>
__device__ __forceinline__ void store_filter(const float2 (&v)[Points], float4* filter, int team) {
#pragma unroll
    for (int e = 0; e < Points; e += 2) {
        filter[e / 2 * team] = float4{v[e].x, v[e].y, v[e + 1].x, v[e + 1].y};
    }
}

} // namespace pulsecomp::backend::cuda
