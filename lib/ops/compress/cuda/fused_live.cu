// The fused kernels for a Live reference. One transforms the reference beside the pulse, so that
// its spectrum never leaves the registers. The other stores the spectrum, for many segments to use.

#include "ops/compress/cuda/fused.cuh"
#include "ops/compress/cuda/live.cuh"

namespace pulsecomp::backend::cuda {
namespace {

/// Leaves in `v` the filter that one row of references makes for one channel.
template <int Size, Fused variant, int Points>
__device__ __forceinline__ void make_filter(float2 (&v)[Points], const LiveParams& p,
                                            const Team<Size, variant>& team, unsigned row,
                                            unsigned channel) {
    using Layout = FusedLayout<Size, variant>;
    const Power share = load_reference<Reuse::in_l2>(v, p.live, row, team.t, Layout::team);
    if (const std::int64_t later = row + p.rows_ahead; later < p.live.rows) {
        const int bytes = p.live.length * p.reference_bytes;
        prefetch_lines<Layout::points>(static_cast<const char*>(p.live.samples) + later * bytes,
                                       bytes, team.t, Layout::team);
    }
    Layout::Fft::forward(v, team.t, team.shared, p.twiddles);
    match(v, p.live, team_sum<Layout::team>(share), row, channel, team.t == 0);
    if (!p.live.flat) {
        apply_filter<Reuse::often>(
            v, v, p.spectra + stored_set(p.live, channel) * (Size / 2) + team.t, Layout::team);
    }
}

template <int Size>
__global__ void __launch_bounds__(FusedLayout<Size, Fused::live>::threads,
                                  FusedLayout<Size, Fused::live>::blocks)
    fused_live(const LiveParams p) {
    using Layout = FusedLayout<Size, Fused::live>;
    await_earlier_kernels();
    const Team<Size, Fused::live> team(blockIdx.x);
    const Segment segment = team.segment(p.job);
    const unsigned channel = segment.row / p.job.rows;
    float2 v[Layout::points];
    float2 filter[Layout::points];
    load<Reuse::in_l2>(v, p.job, segment, team.t, Layout::team);
    prefetch_ahead<Layout::points>(p, segment, team.t, Layout::team);
    make_filter(filter, p, team, p.live.rows == 1 ? 0 : segment.row - channel * p.job.rows,
                channel);
    Layout::Fft::sync();
    Layout::Fft::forward(v, team.t, team.shared, opaque(p.twiddles));
#pragma unroll
    for (int e = 0; e < Layout::points; ++e) {
        v[e] = times(v[e], filter[e]);
    }
    Layout::Fft::inverse(v, team.t, team.shared, opaque(p.twiddles));
    store<Reuse::in_l2>(v, p.job, segment, 0, team.t, Layout::team);
    if (team.speaks_for_last(p.job)) {
        leave(p.stamp);
    }
}

template <int Size>
__global__ void __launch_bounds__(FusedLayout<Size, Fused::spectra>::threads,
                                  FusedLayout<Size, Fused::spectra>::blocks)
    fused_spectra(const LiveParams p) {
    using Layout = FusedLayout<Size, Fused::spectra>;
    await_earlier_kernels();
    const Team<Size, Fused::spectra> team(blockIdx.x);
    const unsigned item = p.job.first_item + min(team.item, p.job.items - 1);
    float2 v[Layout::points];
    make_filter(v, p, team, item % p.live.rows, item / p.live.rows);
    if (team.item < p.job.items) {
        store_filter(
            v, reinterpret_cast<float4*>(p.live.made) + std::size_t{item} * (Size / 2) + team.t,
            Layout::team);
    }
    if (team.speaks_for_last(p.job)) {
        leave(p.stamp);
    }
}

template <int Size>
Kernel find_live(int size, Fused variant) {
    if constexpr (Size > largest_fused) {
        return {};
    } else if (size != Size) {
        return find_live<2 * Size>(size, variant);
    } else if (variant == Fused::spectra) {
        return describe_fused<Size, Fused::spectra>("reference kernel",
                                                    entry<fused_spectra<Size>>());
    } else if constexpr (Size <= largest_fused_live) {
        return describe_fused<Size, Fused::live>("fused kernel", entry<fused_live<Size>>());
    } else {
        return {};
    }
}

} // namespace

Kernel fused_live_kernel(int size, Fused variant) {
    return find_live<smallest_fused>(size, variant);
}

} // namespace pulsecomp::backend::cuda
