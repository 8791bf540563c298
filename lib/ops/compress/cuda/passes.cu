// The plain passes over device memory: those around cuFFT, and presumming.

#include "device/cuda/fft.cuh"
#include "ops/compress/cuda/live.cuh"

namespace pulsecomp::backend::cuda {
namespace {

constexpr int pass_threads = 256;
constexpr int points_per_thread = pass_points / pass_threads;
/// A NaN that no arithmetic produces.
constexpr unsigned mark_bits = 0x7fc0dead;

/// A thread's points in a pass: `n + e * pass_threads` of one item.
struct Stretch {
    __device__ explicit Stretch(const PassParams& p)
        : item(blockIdx.x / (p.size / pass_points)),
          n(static_cast<int>(blockIdx.x % (p.size / pass_points) * pass_points + threadIdx.x)),
          at(std::size_t{item} * p.size + n) {}

    __device__ void read(float2 (&v)[points_per_thread], const float2* from) const {
#pragma unroll
        for (int e = 0; e < points_per_thread; ++e) {
            v[e] = from[at + e * pass_threads];
        }
    }

    __device__ void write(const float2 (&v)[points_per_thread], float2* to) const {
#pragma unroll
        for (int e = 0; e < points_per_thread; ++e) {
            to[at + e * pass_threads] = v[e];
        }
    }

    __device__ void apply(float2 (&v)[points_per_thread], const float2* filter) const {
#pragma unroll
        for (int e = 0; e < points_per_thread; ++e) {
            v[e] = times(v[e], __ldg(filter + n + e * pass_threads));
        }
    }

    /// The thread with the last point marks cuFFT's next destination, and stamps unless its own
    /// source is still marked.
    __device__ void finish(const PassParams& p) const {
        const std::size_t last = std::size_t{p.job.items} * p.size - 1;
        if (at + pass_points - pass_threads != last) {
            return;
        }
        if (p.from == nullptr || __float_as_uint(p.from[last].x) != mark_bits) {
            leave(p.stamp);
        }
        if (p.mark != nullptr) {
            p.mark[last].x = __uint_as_float(mark_bits);
        }
    }

    unsigned item;
    int n;
    std::size_t at;
};

__global__ void __launch_bounds__(pass_threads) gather(const PassParams p) {
    const Stretch stretch(p);
    float2 v[points_per_thread];
    load<Reuse::never>(v, p.job, locate(p.job, stretch.item), stretch.n, pass_threads);
    stretch.write(v, p.to);
    stretch.finish(p);
}

__global__ void __launch_bounds__(pass_threads) multiply(const PassParams p) {
    const Stretch stretch(p);
    const std::size_t set = filter_set(p.job, locate(p.job, stretch.item).row);
    float2 v[points_per_thread];
    stretch.read(v, p.from);
    stretch.apply(v, p.spectra + (set * p.job.bank + p.reference) * p.size);
    stretch.write(v, p.to);
    stretch.finish(p);
}

__global__ void __launch_bounds__(pass_threads) scatter(const PassParams p) {
    const Stretch stretch(p);
    float2 v[points_per_thread];
    stretch.read(v, p.from);
    const Segment segment = locate(p.job, stretch.item);
    undo_phase(v, p.job, segment.row);
    store<Reuse::never>(v, p.job, segment, p.reference, stretch.n, pass_threads);
    stretch.finish(p);
}

__global__ void __launch_bounds__(pass_threads) gather_references(const LivePassParams p) {
    const Stretch stretch(p);
    const unsigned item = p.job.first_item + stretch.item;
    float2 v[points_per_thread];
    const Power share =
        load_reference<Reuse::never>(v, p.live, item % p.live.rows, stretch.n, pass_threads);
    leave_share<pass_threads>(share, p.live, item, stretch.n / pass_points, p.size / pass_points);
    stretch.write(v, p.to);
    stretch.finish(p);
}

__global__ void __launch_bounds__(pass_threads) match_references(const LivePassParams p) {
    const Stretch stretch(p);
    const unsigned item = p.job.first_item + stretch.item;
    const unsigned channel = item / p.live.rows;
    float2 v[points_per_thread];
    stretch.read(v, p.from);
    match(v, p.live, total_of_shares<pass_threads>(p.live, item, p.size / pass_points),
          item % p.live.rows, channel, stretch.n == 0);
    if (!p.live.flat) {
        stretch.apply(v, p.spectra + stored_set(p.live, channel) * p.size);
    }
    stretch.write(v, p.to);
    stretch.finish(p);
}

__global__ void __launch_bounds__(pass_threads) sum_rows(const SumParams p) {
    const std::int64_t value = std::int64_t{blockIdx.x} * pass_threads + threadIdx.x;
    if (value >= p.values) {
        return;
    }
    const unsigned sums_per_channel = (p.rows + p.terms - 1) / p.terms;
    const auto sum = static_cast<unsigned>(value / p.width);
    const unsigned first = sum % sums_per_channel * p.terms;
    const unsigned terms = min(p.terms, p.rows - first);
    double real = 0;
    double imag = 0;
    with_format(p.input, [&](auto zero, auto widen) {
        const auto* in = static_cast<const decltype(zero)*>(p.in) +
                         (sum / sums_per_channel * p.rows + first) * p.stride + value % p.width;
#pragma unroll 4
        for (unsigned term = 0; term < terms; ++term) {
            const float2 x = widen(fetch<Reuse::never>(in + term * p.stride));
            real += x.x;
            imag += x.y;
        }
    });
    with_form(p.output, [&](auto narrow) {
        const auto y = narrow(float2{static_cast<float>(real), static_cast<float>(imag)});
        static_cast<std::remove_const_t<decltype(y)>*>(
            p.out)[value / p.line * p.pitch + value % p.line] = y;
    });
    if (value == p.values - 1) {
        leave(p.stamp);
    }
}

} // namespace

Kernel gather_kernel() {
    return {"gather kernel", entry<gather>(), pass_threads, 0, {}};
}

Kernel multiply_kernel() {
    return {"forward cuFFT or multiply kernel", entry<multiply>(), pass_threads, 0, {}};
}

Kernel scatter_kernel() {
    return {"inverse cuFFT or scatter kernel", entry<scatter>(), pass_threads, 0, {}};
}

Kernel gather_references_kernel() {
    return {"reference kernel", entry<gather_references>(), pass_threads, 0, {}};
}

Kernel match_references_kernel() {
    return {"forward cuFFT or reference kernel", entry<match_references>(), pass_threads, 0, {}};
}

Kernel sum_kernel() {
    return {"presum kernel", entry<sum_rows>(), pass_threads, 0, {}};
}

} // namespace pulsecomp::backend::cuda
