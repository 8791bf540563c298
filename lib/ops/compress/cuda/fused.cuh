#pragma once

// How the fused kernels share out their threads.

#include "device/cuda/fft.cuh"
#include "ops/compress/cuda/samples.cuh"

namespace pulsecomp::backend::cuda {

template <int Size, Fused variant>
struct FusedLayout {
    /// More points a thread mean fewer exchanges, but fewer threads to hide latency with.
    static constexpr bool wide =
        (Size >= 8192 && variant != Fused::live) ||
        ((variant == Fused::single || variant == Fused::spectra) && (Size == 512 || Size == 1024));
    static constexpr int points = Size <= 16 ? 4 : Size <= 64 ? 8 : wide ? 32 : 16;
    static constexpr int team = Size / points; ///< Threads for one transform.
    static constexpr int threads = team < 128 ? 128 : team;
    static constexpr int transforms = threads / team;
    static constexpr int padded = FftShape{Size, points}.padded_size();
    /// Blocks that must fit one multiprocessor, which caps the registers.
    static constexpr int resident_threads = variant == Fused::mailbox          ? 1
                                            : wide || variant != Fused::single ? 512
                                            : Size <= 256                      ? 768
                                                                               : 1024;
    static constexpr int blocks = resident_threads > threads ? resident_threads / threads : 1;
    using Fft = BlockFft<Size, points>;
};

/// The threads that do one item together, as one of them sees it.
template <int Size, Fused variant>
struct Team {
    using Layout = FusedLayout<Size, variant>;

    __device__ explicit Team(unsigned block)
        : t(threadIdx.x % Layout::team),
          number(Layout::transforms == 1 ? 0 : threadIdx.x / Layout::team),
          item(block * Layout::transforms + number),
          shared(shared_points() + number * Layout::padded) {}

    /// A team past the end keeps step with the others, but reads and writes nothing.
    __device__ __forceinline__ Segment segment(const Job& job) const {
        Segment found = locate(job, min(item, job.items - 1));
        if (Layout::transforms > 1 && item >= job.items) {
            found.count = 0;
            found.bins = 0;
        }
        return found;
    }
    __device__ bool speaks_for_last(const Job& job) const {
        return item == job.items - 1 && t == 0;
    }

    unsigned t;
    unsigned number; ///< Within its thread block.
    unsigned item;
    float2* shared;
};

/// Asks the L2 cache for `bytes`. Thread t of `team` holds `Points`.
template <int Points>
__device__ __forceinline__ void prefetch_lines(const char* first, std::int64_t bytes, int t,
                                               int team) {
    constexpr int line = 128;
#pragma unroll
    for (int n = 0; n < (Points + 15) / 16; ++n) {
        if (const int byte = (n * team + t) * line; byte < bytes) {
            prefetch_to_l2(first + byte);
        }
    }
}

/// The same for the input of a later thread block.
template <int Points>
__device__ __forceinline__ void prefetch_ahead(const FusedParams& p, const Segment& segment, int t,
                                               int team) {
    const std::int64_t at = (segment.in + segment.first) * p.sample_bytes + p.ahead;
    const std::int64_t bytes = static_cast<int>(segment.count) * p.sample_bytes;
    prefetch_lines<Points>(static_cast<const char*>(p.job.in) + at,
                           bytes < p.in_bytes - at ? bytes : p.in_bytes - at, t, team);
}

template <int Size, Fused variant>
Kernel describe_fused(const char* name, const void* function) {
    using Layout = FusedLayout<Size, variant>;
    return {name,
            function,
            Layout::threads,
            Layout::transforms * Layout::padded * sizeof(float2),
            {Size, Layout::points}};
}

} // namespace pulsecomp::backend::cuda
