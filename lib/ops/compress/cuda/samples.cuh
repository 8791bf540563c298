#pragma once

// Every kernel's way in and out: input formats, zero padding, cropping and output forms.

#include "device/cuda/intrinsics.cuh"
#include "device/dft.h"
#include "device/magnitude.h"
#include "ops/compress/cuda/kernels.h"

namespace pulsecomp::backend::cuda {

/// How an access uses the caches.
enum class Reuse {
    often,   ///< For a table that the first level can hold.
    in_l2,   ///< Read from the second level, though neighbours' accesses still merge in the first.
    past_l1, ///< Leaves all of the first level to the twiddles and spectra.
    never,   ///< Leaves even the second level to other data.
    stale,   ///< The host may have changed the memory since this kernel began.
};

template <Reuse reuse, class T>
__device__ __forceinline__ T fetch(const T* address) {
    if constexpr (reuse == Reuse::often) {
        return __ldg(address);
    } else if constexpr (reuse == Reuse::in_l2) {
        return __ldcg(address);
    } else if constexpr (reuse == Reuse::past_l1) {
        return load_past_l1(address);
    } else if constexpr (reuse == Reuse::never) {
        return __ldcs(address);
    } else {
        return __ldcv(address);
    }
}

template <Reuse reuse, class T>
__device__ __forceinline__ void put(T* address, T value) {
    if constexpr (reuse == Reuse::past_l1) {
        store_past_l1(address, value);
    } else if constexpr (reuse == Reuse::never) {
        __stcs(address, value);
    } else {
        __stwb(address, value);
    }
}

/// Calls `use(zero, widen)`: a stored sample that stands for 0, and its type's way to a float2.
template <class Use>
__device__ __forceinline__ void with_format(InputFormat format, Use use) {
    if (format == InputFormat::cf32) {
        use(float2{0, 0}, [](float2 x) { return x; });
    } else if (format == InputFormat::ci16) {
        use(short2{0, 0}, [](short2 x) { return float2{x.x * 0x1p-15F, x.y * 0x1p-15F}; });
    } else if (format == InputFormat::ci8) {
        use(char2{0, 0}, [](char2 x) { return float2{x.x * 0x1p-7F, x.y * 0x1p-7F}; });
    } else if (format == InputFormat::cu8) {
        use(uchar2{128, 128},
            [](uchar2 x) { return float2{x.x * 0x1p-7F - 1, x.y * 0x1p-7F - 1}; });
    } else if (format == InputFormat::rf32) {
        use(0.0F, [](float x) { return float2{x, 0}; });
    } else {
        use(short{0}, [](short x) { return float2{x * 0x1p-15F, 0}; });
    }
}

/// Calls `use(narrow)`, with the way from a float2 to a stored output value.
template <class Use>
__device__ __forceinline__ void with_form(Output form, Use use) {
    if (form == Output::complex) {
        use([](float2 y) { return y; });
    } else if (form == Output::power) {
        use([](float2 y) { return y.x * y.x + y.y * y.y; });
    } else if (form == Output::magnitude) {
        use([](float2 y) { return magnitude(y.x, y.y); });
    } else {
        use([](float2 y) { return decibels_per_bit * __log2f(above_zero(magnitude(y.x, y.y))); });
    }
}

/// Where an item's data lies. Point n of its FFT is input `in + n` if `first <= n < first + count`,
/// and zero otherwise.
struct Segment {
    std::int64_t in;
    int first;
    unsigned count;
    std::int64_t out;
    int bins;
    unsigned row;
};

__device__ __forceinline__ Segment locate(const Job& job, unsigned item) {
    item += job.first_item;
    unsigned row = __umulhi(item, job.per_segment);
    row += item - row * job.segments >= job.segments ? 1 : 0;
    const int first_bin = static_cast<int>(item - row * job.segments) * job.hop;
    const int bins = min(job.hop, job.bins - first_bin);
    const int start = job.start + first_bin;
    const int first = max(0, -start);
    const int end = min(job.samples - start, bins + job.length - 1);
    return {row * job.stride + start,
            first,
            static_cast<unsigned>(max(0, end - first)),
            row * job.pitch * job.bank + first_bin,
            bins,
            row};
}

/// The place of a row's pulse in the period of the filters.
template <Reuse reuse>
__device__ __forceinline__ unsigned cycle_index(const Job& job, unsigned row) {
    const unsigned pulse = row % job.rows;
    return job.indices != nullptr ? fetch<reuse>(job.indices + pulse)
                                  : (job.first_index + pulse) % job.period;
}

/// Which bank of filters a row uses.
template <Reuse reuse = Reuse::in_l2>
__device__ __forceinline__ unsigned filter_set(const Job& job, unsigned row) {
    if (job.cycle == 1 && job.filter_channels == 1) {
        return 0;
    }
    return (job.first_channel + row / job.rows) % job.filter_channels * job.cycle +
           cycle_index<reuse>(job, row) % job.cycle;
}

/// Makes zeros of the samples that are not finite, and notes their pulse.
template <int Points>
__device__ __forceinline__ void zero_lost(float2 (&v)[Points], const Job& job,
                                          const Segment& segment) {
    // One instruction a sample: this is finite only if they all are.
    float probe = 0;
#pragma unroll
    for (int e = 0; e < Points; ++e) {
        probe = fmaf(v[e].x, v[e].y, probe);
    }
    if (probe * 0 == 0) {
        return;
    }
#pragma unroll
    for (int e = 0; e < Points; ++e) {
        if (v[e].x * 0 + v[e].y * 0 != 0) {
            v[e] = {};
            job.lost.marks[segment.row % job.rows] = job.lost.mark;
        }
    }
}

/// Loads the points `n + e * step` that follow sample `origin`. All but `count` from `first` are
/// zero.
template <Reuse reuse, int Points>
__device__ __forceinline__ void load_stored(float2 (&v)[Points], InputFormat format,
                                            const void* samples, std::int64_t origin, int first,
                                            unsigned count, int n, int step) {
    with_format(format, [&](auto zero, auto widen) {
        const auto* in = opaque(static_cast<const decltype(zero)*>(samples) + origin + n);
        // All the loads go out before the first is needed.
        decltype(zero) stored[Points];
#pragma unroll
        for (int e = 0; e < Points; ++e) {
            stored[e] = zero;
            if (static_cast<unsigned>(n + e * step - first) < count) {
                stored[e] = fetch<reuse>(in + e * step);
            }
        }
#pragma unroll
        for (int e = 0; e < Points; ++e) {
            v[e] = widen(stored[e]);
        }
    });
}

/// Loads the segment's points `n + e * step`.
template <Reuse reuse, int Points>
__device__ __forceinline__ void load(float2 (&v)[Points], const Job& job, const Segment& segment,
                                     int n, int step) {
    load_stored<reuse>(v, job.input, job.in, segment.in, segment.first, segment.count, n, step);
    if (job.lost.marks != nullptr) {
        zero_lost(v, job, segment);
    }
}

/// Undoes the phase that a row's pulse was sent with. Each kernel does it where it has registers to
/// spare.
template <Reuse reuse = Reuse::in_l2, int Points>
__device__ __forceinline__ void undo_phase(float2 (&v)[Points], const Job& job, unsigned row) {
    if (job.phases != nullptr) {
        const float2 phase = __ldg(job.phases + cycle_index<reuse>(job, row));
#pragma unroll
        for (int e = 0; e < Points; ++e) {
            v[e] = times(v[e], phase);
        }
    }
}

/// Multiplies a thread's bins by the filter's, whose pairs lie `team` apart.
template <Reuse reuse, int Points>
__device__ __forceinline__ void apply_filter(const float2 (&bins)[Points],
                                             float2 (&product)[Points], const float4* filter,
                                             int team) {
#pragma unroll
    for (int e = 0; e < Points; e += 2) {
        const float4 pair = fetch<reuse>(filter + e / 2 * team);
        product[e] = times(bins[e], {pair.x, pair.y});
        product[e + 1] = times(bins[e + 1], {pair.z, pair.w});
    }
}

/// Stores those of the points `n + e * step` that are the segment's bins.
template <Reuse reuse, int Points>
__device__ __forceinline__ void store(const float2 (&v)[Points], const Job& job,
                                      const Segment& segment, unsigned reference, int n, int step) {
    with_form(job.output, [&](auto narrow) {
        auto* out = opaque(static_cast<decltype(narrow(v[0]))*>(job.out) + segment.out +
                           reference * job.pitch + n);
#pragma unroll
        for (int e = 0; e < Points; ++e) {
            if (e * step < segment.bins - n) {
                put<reuse>(out + e * step, narrow(v[e]));
            }
        }
    });
}

} // namespace pulsecomp::backend::cuda
