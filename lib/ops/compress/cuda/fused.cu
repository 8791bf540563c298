// The fused kernel: load, FFT, multiply, inverse FFT and store, in registers and shared memory.

#include "ops/compress/cuda/fused.cuh"

#include <cstring>

namespace pulsecomp::backend::cuda {
namespace {

/// Compresses the items of thread block number `block` with the references from `reference` on,
/// `step` apart. Returns whether this thread speaks for the last item.
template <int Size, Fused variant>
__device__ __forceinline__ bool compress(const FusedParams& p, const Job& job, unsigned block,
                                         unsigned reference, unsigned step) {
    using Layout = FusedLayout<Size, variant>;
    using Fft = typename Layout::Fft;
    // Only a long filter needs all of the first-level cache. Short segments share lines there.
    constexpr Reuse reuse = variant == Fused::mailbox ? Reuse::stale
                            : Size >= 8192            ? Reuse::past_l1
                                                      : Reuse::in_l2;
    const Team<Size, variant> team(block);
    const unsigned t = team.t;
    float2* shared = team.shared;
    const Segment segment = team.segment(job);
    float2 spectrum[Layout::points];
    load<reuse>(spectrum, job, segment, t, Layout::team);
    undo_phase<reuse>(spectrum, job, segment.row);
    const std::size_t set = filter_set<reuse>(job, segment.row);

    if (variant != Fused::mailbox) {
        prefetch_ahead<Layout::points>(p, segment, t, Layout::team);
    }
    Fft::forward(spectrum, t, shared, p.twiddles);

#pragma unroll 1
    for (;;) {
        const float4* filter = p.spectra + (set * job.bank + reference) * (Size / 2) + t;
        float2 v[Layout::points];
        apply_filter<Reuse::often>(spectrum, v, filter, Layout::team);
        // Were the twiddles seen not to change, a bank would hold them all in registers, and spill.
        Fft::inverse(v, t, shared, opaque(p.twiddles));
        store<reuse>(v, job, segment, reference, t, Layout::team);
        reference += step;
        if (variant != Fused::bank || reference >= job.bank) {
            return team.speaks_for_last(job) && reference - step == job.bank - 1;
        }
        Fft::sync();
    }
}

template <int Size, Fused variant>
__global__ void __launch_bounds__(FusedLayout<Size, variant>::threads,
                                  FusedLayout<Size, variant>::blocks) fused(const FusedParams p) {
    await_earlier_kernels();
    if (compress<Size, variant>(p, p.job, blockIdx.x, blockIdx.y, gridDim.y)) {
        leave(p.stamp);
    }
}

/// Returns the first order after `finished`, or one with no rows once it is time to leave.
__device__ inline Order await(const Order* mailbox, unsigned finished, std::uint64_t leave_at) {
    __shared__ uint4 seen;
    Order order;
    if (threadIdx.x == 0) {
        uint4 bytes;
        bool fresh;
        do {
            bytes = load_afresh(mailbox);
            memcpy(static_cast<void*>(&order), &bytes, sizeof order);
            fresh = order.sequence != finished && order.sequence != 0;
        } while (order.rows != 0 && !fresh && nanoseconds() < leave_at);
        seen = fresh ? bytes : uint4{0, 0, 0, 0};
    }
    __syncthreads();
    const uint4 bytes = seen;
    memcpy(static_cast<void*>(&order), &bytes, sizeof order);
    return order;
}

template <int Size>
__global__ void __launch_bounds__(FusedLayout<Size, Fused::mailbox>::threads,
                                  FusedLayout<Size, Fused::mailbox>::blocks)
    serve(const MailboxParams p) {
    constexpr unsigned transforms = FusedLayout<Size, Fused::mailbox>::transforms;
    const bool resident = p.mailbox != nullptr;
    const std::uint64_t leave_at = nanoseconds() + p.lifetime_ns;
    unsigned finished = resident && threadIdx.x == 0 ? p.done[blockIdx.x * flag_words] : 0;
    // A waiting kernel first rehearses an order with no bins, which fills its caches.
    Order order = resident ? blank_order() : p.order;
    for (; order.rows != 0;
         order = await(p.mailbox + blockIdx.x * mailbox_pitch, finished, leave_at)) {
        const bool rehearsal = order.bins == 0;
        Job job = p.job;
        job.stride = job.samples = order.samples;
        job.pitch = job.bins = max(order.bins, 1);
        job.out = static_cast<char*>(job.out) + order.sequence % 2 * p.odd_offset;
        job.start = order.start;
        job.rows = order.rows;
        job.first_channel = order.first_channel;
        job.count_items(p.channels);
        job.bins = order.bins;
        const unsigned pieces =
            rehearsal ? gridDim.x : (job.items + transforms - 1) / transforms * job.bank;
        for (unsigned piece = blockIdx.x; piece < pieces; piece += gridDim.x) {
            compress<Size, Fused::mailbox>(p, job, piece / job.bank, piece % job.bank, 1);
            __syncthreads();
        }
        if (rehearsal) {
            continue;
        }
        // The barrier orders every thread's output before this fence, and so before the flag.
        const bool expired = __syncthreads_or(threadIdx.x == 0 && nanoseconds() >= leave_at) != 0;
        finished = order.sequence;
        if (threadIdx.x < flag_words) {
            __threadfence_system();
            p.done[blockIdx.x * flag_words + threadIdx.x] = finished;
        }
        if (!resident || expired) {
            return;
        }
    }
}

template <int Size>
Kernel find_fused(int size, Fused variant) {
    if constexpr (Size > largest_fused) {
        return {};
    } else if (size != Size) {
        return find_fused<2 * Size>(size, variant);
    } else {
        const char* name = "fused kernel";
        switch (variant) {
        case Fused::single:
            return describe_fused<Size, Fused::single>(name, entry<fused<Size, Fused::single>>());
        case Fused::bank:
            return describe_fused<Size, Fused::bank>(name, entry<fused<Size, Fused::bank>>());
        case Fused::mailbox:
            return describe_fused<Size, Fused::mailbox>(name, entry<serve<Size>>());
        default: return fused_live_kernel(size, variant);
        }
    }
}

} // namespace

Kernel fused_kernel(int size, Fused variant) {
    return find_fused<smallest_fused>(size, variant);
}

} // namespace pulsecomp::backend::cuda
