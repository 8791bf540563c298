// The fused kernel: load, FFT, multiply, inverse FFT and store, in registers and shared memory.

#include "device/cuda/fft.cuh"
#include "ops/compress/cuda/samples.cuh"

#include <cstring>

namespace pulsecomp::backend::cuda {
namespace {

template <int Size, Fused variant>
struct FusedLayout {
    /// More points a thread mean fewer exchanges, but fewer threads to hide latency with.
    static constexpr bool wide =
        Size >= 8192 || (variant == Fused::single && (Size == 512 || Size == 1024));
    static constexpr int points = Size <= 16 ? 4 : Size <= 64 ? 8 : wide ? 32 : 16;
    static constexpr int team = Size / points; ///< Threads for one transform.
    static constexpr int threads = team < 128 ? 128 : team;
    static constexpr int transforms = threads / team;
    static constexpr int padded = FftShape{Size, points}.padded_size();
    /// Blocks that must fit one multiprocessor, which caps the registers.
    static constexpr int resident_threads = variant == Fused::mailbox        ? 1
                                            : wide || variant == Fused::bank ? 512
                                            : Size <= 256                    ? 768
                                                                             : 1024;
    static constexpr int blocks = resident_threads > threads ? resident_threads / threads : 1;
};

/// Asks the L2 cache for the input of a later thread block. Thread t of `team` holds `Points`.
template <int Points>
__device__ __forceinline__ void prefetch_ahead(const FusedParams& p, const Segment& segment, int t,
                                               int team) {
    constexpr int line = 128;
#pragma unroll
    for (int n = 0; n < (Points + 15) / 16; ++n) {
        const int byte = (n * team + t) * line;
        const std::int64_t at = (segment.in + segment.first) * p.sample_bytes + p.ahead + byte;
        if (byte < static_cast<int>(segment.count) * p.sample_bytes && at < p.in_bytes) {
            prefetch_to_l2(static_cast<const char*>(p.job.in) + at);
        }
    }
}

/// Compresses the items of thread block number `block` with the references from `reference` on,
/// `step` apart. Returns whether this thread speaks for the last item.
template <int Size, Fused variant>
__device__ __forceinline__ bool compress(const FusedParams& p, const Job& job, unsigned block,
                                         unsigned reference, unsigned step) {
    using Layout = FusedLayout<Size, variant>;
    using Fft = BlockFft<Size, Layout::points>;
    // Only a long filter needs all of the first-level cache. Short segments share lines there.
    constexpr Reuse reuse = variant == Fused::mailbox ? Reuse::stale
                            : Size >= 8192            ? Reuse::past_l1
                                                      : Reuse::in_l2;
    const unsigned t = threadIdx.x % Layout::team;
    const unsigned team = Layout::transforms == 1 ? 0 : threadIdx.x / Layout::team;
    const unsigned item = block * Layout::transforms + team;
    float2* shared = shared_points() + team * Layout::padded;

    // A team past the end keeps step with the others, but reads and writes nothing.
    Segment segment = locate(job, min(item, job.items - 1));
    if (Layout::transforms > 1 && item >= job.items) {
        segment.count = 0;
        segment.bins = 0;
    }
    float2 spectrum[Layout::points];
    load<reuse>(spectrum, job, segment, t, Layout::team);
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
            return item == job.items - 1 && t == 0 && reference - step == job.bank - 1;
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
    Order order = resident ? Order{0, 0, 0, 0, 1, 0} : p.order;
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

template <int Size, Fused variant>
Kernel describe_fused() {
    using Layout = FusedLayout<Size, variant>;
    Kernel kernel{"fused kernel",
                  nullptr,
                  Layout::threads,
                  Layout::transforms * Layout::padded * sizeof(float2),
                  {Size, Layout::points}};
    if constexpr (variant == Fused::mailbox) {
        kernel.function = entry<serve<Size>>();
    } else {
        kernel.function = entry<fused<Size, variant>>();
    }
    return kernel;
}

template <int Size>
Kernel find_fused(int size, Fused variant) {
    if constexpr (Size > largest_fused) {
        return {};
    } else if (size != Size) {
        return find_fused<2 * Size>(size, variant);
    } else {
        return variant == Fused::single ? describe_fused<Size, Fused::single>()
               : variant == Fused::bank ? describe_fused<Size, Fused::bank>()
                                        : describe_fused<Size, Fused::mailbox>();
    }
}

} // namespace

Kernel fused_kernel(int size, Fused variant) {
    return find_fused<smallest_fused>(size, variant);
}

} // namespace pulsecomp::backend::cuda
