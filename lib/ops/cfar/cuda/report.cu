// From a map's hits to its report: keeps the strongest, and measures their neighbours.

#include "device/cuda/fft.cuh"
#include "ops/cfar/cuda/hits.cuh"

namespace pulsecomp::backend::cuda {
namespace {

constexpr unsigned report_threads = 512;

/// The `wanted`-th greatest key, found a byte at a time. The whole block must call it.
__device__ std::uint64_t weakest_kept(const std::uint64_t* keys, unsigned count, unsigned wanted) {
    __shared__ unsigned tally[256];
    std::uint64_t prefix = 0;
    for (int shift = 56; shift >= 0; shift -= 8) {
        if (threadIdx.x < 256) {
            tally[threadIdx.x] = 0;
        }
        __syncthreads();
        for (unsigned i = threadIdx.x; i < count; i += report_threads) {
            if (keys[i] >> shift >> 8 == prefix) {
                atomicAdd(&tally[keys[i] >> shift & 255], 1U);
            }
        }
        __syncthreads();
        unsigned byte = 255;
        for (; tally[byte] < wanted; --byte) {
            wanted -= tally[byte];
        }
        prefix = prefix << 8 | byte;
        __syncthreads();
    }
    return prefix;
}

/// Works the complex cells out again from the pulses. The whole warp must call it.
__device__ void measure(const CfarParams& p, int map, Hit& hit) {
    const MapLayout& layout = p.layout;
    const unsigned rows = layout.rows;
    const int column = static_cast<int>(hit.cell) % layout.columns;
    const unsigned frequency = (hit.cell / layout.columns + rows - rows / 2) % rows;
    const int shorter = column > 0 ? -1 : 0;
    const int longer = column + 1 < layout.columns ? 1 : 0;

    float2 products[4] = {};
    for (int look = 0; look < layout.looks; ++look) {
        const float2* first = layout.pulses_of(map, look) + column;
        float2 cells[5] = {}; // The neighbours, and last the cell itself.
#pragma unroll 4
        for (int n = static_cast<int>(threadIdx.x) % warp_size; n < layout.length; n += warp_size) {
            const float2* x = first + n * layout.columns;
            const float2 phasor = p.phasors[frequency * n % rows];
            const float2 weight{phasor.x * p.doppler_window[n], phasor.y * p.doppler_window[n]};
            const float2 own = times(layout.cancelled(x), weight);
            const float2 terms[] = {times<true>(own, p.phasors[n]), times(own, p.phasors[n]),
                                    times(layout.cancelled(x + shorter), weight),
                                    times(layout.cancelled(x + longer), weight), own};
#pragma unroll
            for (int i = 0; i < 5; ++i) {
                cells[i] = {cells[i].x + terms[i].x, cells[i].y + terms[i].y};
            }
        }
        const float2 centre{warp_sum(cells[4].x) / hit.power, warp_sum(cells[4].y) / hit.power};
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const float2 product =
                times<true>(float2{warp_sum(cells[i].x), warp_sum(cells[i].y)}, centre);
            products[i] = {products[i].x + product.x, products[i].y + product.y};
        }
    }
    const bool exists[] = {true, true, shorter != 0, longer != 0};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        hit.neighbours[i][0] = exists[i] ? products[i].x : NAN;
        hit.neighbours[i][1] = products[i].y;
    }
}

__global__ void __launch_bounds__(report_threads) report_hits(const CfarParams p) {
    __shared__ unsigned written;
    const int map = static_cast<int>(blockIdx.x);
    await_earlier_kernels();
    const Report counts = p.counts[map];
    const std::uint64_t* keys = keys_of(p, map);
    const float* power = p.layout.power_of(map);
    auto* report = reinterpret_cast<Report*>(p.reports + map * p.report_bytes);
    if (threadIdx.x == 0) {
        written = 0;
    }
    __syncthreads();
    const std::uint64_t weakest =
        counts.found > p.cap ? weakest_kept(keys, counts.found, p.cap) : 0;

    // Measuring takes a warp for each hit; the rest, a thread.
    const bool measures = p.window.group && p.layout.pulses != nullptr;
    const unsigned team = measures ? warp_size : 1;
    for (unsigned i = threadIdx.x / team; i < counts.found; i += report_threads / team) {
        if (keys[i] < weakest) {
            continue;
        }
        const unsigned cell = ~static_cast<unsigned>(keys[i]);
        Hit hit{cell, __uint_as_float(static_cast<unsigned>(keys[i] >> 32)), power[cell], {}};
        if (measures) {
            measure(p, map, hit);
        } else if (p.window.group) {
#pragma unroll
            for (int side = 0; side < 4; ++side) {
                hit.neighbours[side][0] =
                    p.window.magnitude_beside(power, static_cast<int>(cell), side);
            }
        }
        if (threadIdx.x % team == 0) {
            report->hits()[atomicAdd(&written, 1U)] = hit;
        }
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        *report = counts;
        if (map == p.layout.maps - 1) {
            leave(p.stamp);
        }
    }
}

} // namespace

Kernel report_kernel() {
    return {"report kernel", entry<report_hits>(), report_threads, 0, {}};
}

} // namespace pulsecomp::backend::cuda
