// Finds the pulse within each row of a Live reference, as pulse_within() does on the host. A thread
// block takes one row.

#include "ops/compress/cuda/samples.cuh"
#include "waveform/silence.h"

namespace pulsecomp::backend::cuda {
namespace {

constexpr unsigned finder_threads = 128;

/// Where a row's samples that are not zero begin and end, and their highest power.
struct Held {
    unsigned first, end;
    double peak;

    __device__ void join(const Held& other) {
        first = min(first, other.first);
        end = max(end, other.end);
        peak = other.peak > peak ? other.peak : peak;
    }
};

template <class Power>
__device__ __forceinline__ void find_in_row(const FinderParams& p, Power power) {
    __shared__ Held of_thread[finder_threads];
    __shared__ unsigned silence[2];
    Held held{p.length, 0, 0};
#pragma unroll 8
    for (unsigned n = threadIdx.x; n < p.length; n += finder_threads) {
        if (const double each = power(n); each != 0) {
            held.join({n, n + 1, each});
        }
    }
    for (unsigned half = finder_threads / 2; half > 0; half /= 2) {
        of_thread[threadIdx.x] = held;
        __syncthreads();
        held.join(of_thread[threadIdx.x ^ half]);
        __syncthreads();
    }
    if (held.end == 0) {
        held = {0, p.length, 0};
    }
    const unsigned count = held.end - held.first;
    // One thread looks from each end.
    if (threadIdx.x < 2) {
        const auto from_end = [&](std::size_t n) {
            return power(threadIdx.x == 0 ? held.first + n : held.end - 1 - n);
        };
        silence[threadIdx.x] = static_cast<unsigned>(leading_silence(from_end, count, held.peak));
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        p.found[blockIdx.x] = {held.first + silence[0], count - silence[0] - silence[1]};
    }
}

__global__ void __launch_bounds__(finder_threads) find_pulses(const FinderParams p) {
    with_format(p.format, [&](auto zero, auto widen) {
        const auto* row =
            static_cast<const decltype(zero)*>(p.samples) + std::size_t{blockIdx.x} * p.length;
        find_in_row(p, [&](std::size_t n) {
            const float2 x = widen(__ldg(row + n));
            return double{x.x} * x.x + double{x.y} * x.y;
        });
    });
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) {
        leave(p.stamp);
    }
}

} // namespace

Kernel finder_kernel() {
    return {"pulse-finding kernel", entry<find_pulses>(), finder_threads, 0, {}};
}

} // namespace pulsecomp::backend::cuda
