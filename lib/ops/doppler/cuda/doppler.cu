// From compressed pulses to power maps.

#include "device/cuda/fft.cuh"
#include "ops/doppler/cuda/kernels.h"

namespace pulsecomp::backend::cuda {
namespace {

constexpr int doppler_points = 16;
constexpr int doppler_pass_threads = 256;
/// A NaN that no arithmetic produces. It shows where cuFFT has not written.
constexpr unsigned doppler_mark = 0x7fc0dead;

template <int Size>
constexpr int doppler_block = Size <= 512 ? 256 : 512;

/// Each thread block transforms neighbouring columns of one map, so its accesses coalesce.
template <int Size, bool Chirp>
__global__ void __launch_bounds__(doppler_block<Size>, 1024 / doppler_block<Size>)
    doppler(const DopplerParams p) {
    constexpr FftShape shape{Size, doppler_points};
    constexpr int team = shape.threads();
    constexpr int width = doppler_block<Size> / team;
    constexpr int used = Chirp ? doppler_points / 2 : doppler_points;
    using Fft = BlockFft<Size, doppler_points, width>;

    const MapLayout& layout = p.layout;
    const int tiles = (layout.columns + width - 1) / width;
    // Last map first: its pulses are the likeliest to be in the cache still.
    const int map = layout.maps - 1 - static_cast<int>(blockIdx.x) / tiles;
    const int t = static_cast<int>(threadIdx.x) / width;
    const int column = static_cast<int>(blockIdx.x % tiles * width + threadIdx.x % width);
    float2* shared = shared_points() + threadIdx.x % width;

    const float2* in = layout.pulses_of(map, p.look) + min(column, layout.columns - 1);
    float2 v[doppler_points] = {};
    // Loads that no branch separates are all in flight together.
    const auto pulse = [&](int e) {
        return in + min(t + e * team, layout.length - 1) * layout.columns;
    };
    if (layout.taps == 1) {
#pragma unroll
        for (int e = 0; e < used; ++e) {
            v[e] = __ldg(pulse(e));
        }
    } else {
#pragma unroll
        for (int e = 0; e < used; ++e) {
            v[e] = layout.cancelled(pulse(e));
        }
    }
#pragma unroll
    for (int e = 0; e < used; ++e) {
        v[e] = times(v[e], __ldg(p.weights + t + e * team));
    }
    Fft::forward(v, t, shared, p.twiddles);
    if constexpr (Chirp) {
#pragma unroll
        for (int e = 0; e < doppler_points; ++e) {
            v[e] = times(v[e], __ldg(p.chirp_spectrum + t + e * team));
        }
        Fft::inverse(v, t, shared, p.twiddles);
    }

    float* out = layout.power_of(map) + column;
    const int first_bin = shape.frequency(t * doppler_points);
#pragma unroll
    for (int e = 0; e < used; ++e) {
        const int row = Chirp ? t + e * team : first_bin + shape.frequency(e);
        if (column < layout.columns && row < layout.rows) {
            float& cell = out[row * layout.columns];
            cell = v[e].x * v[e].x + v[e].y * v[e].y + (p.look > 0 ? cell : 0);
        }
    }
    if (blockIdx.x == static_cast<unsigned>(tiles * layout.maps - 1) && threadIdx.x == 0) {
        leave(p.stamp);
    }
}

__device__ std::int64_t pass_index() {
    return std::int64_t{blockIdx.x} * doppler_pass_threads + threadIdx.x;
}

/// cuFFT always transforms the full width, so the part that a batch does not use gets zeros.
__global__ void __launch_bounds__(doppler_pass_threads) doppler_window(const DopplerParams p) {
    const MapLayout& layout = p.layout;
    const std::int64_t at = pass_index();
    const std::int64_t last = layout.rows * p.width - 1;
    if (at > last) {
        return;
    }
    const std::int64_t n = at / p.width;
    const auto line = static_cast<int>(at % p.width / layout.columns);
    float2 value{};
    if (n < layout.length && line < layout.maps * layout.looks) {
        const float2* in = layout.pulses_of(line / layout.looks, line % layout.looks);
        value =
            times(layout.cancelled(in + n * layout.columns + at % layout.columns), p.weights[n]);
    }
    p.signal[at] = value;
    if (at == last) {
        p.spectrum[last].x = __uint_as_float(doppler_mark);
        leave(p.stamp);
    }
}

__global__ void __launch_bounds__(doppler_pass_threads) doppler_power(const DopplerParams p) {
    const MapLayout& layout = p.layout;
    const std::int64_t at = pass_index();
    const int cells = layout.rows * layout.columns;
    const std::int64_t last = std::int64_t{layout.maps} * cells - 1;
    if (at > last) {
        return;
    }
    const auto map = static_cast<int>(at / cells);
    const auto cell = static_cast<int>(at % cells);
    const float2* in = p.spectrum + cell / layout.columns * p.width + cell % layout.columns;
    float power = 0;
    for (int look = 0; look < layout.looks; ++look) {
        const float2 z = in[(std::int64_t{map} * layout.looks + look) * layout.columns];
        power += z.x * z.x + z.y * z.y;
    }
    layout.power_of(map)[cell] = power;
    if (at == last && __float_as_uint(p.spectrum[layout.rows * p.width - 1].x) != doppler_mark) {
        leave(p.stamp);
    }
}

template <int Size>
Kernel find_doppler(int size, bool chirp) {
    if constexpr (Size > largest_doppler) {
        return {};
    } else if (size != Size) {
        return find_doppler<2 * Size>(size, chirp);
    } else {
        constexpr FftShape shape{Size, doppler_points};
        constexpr int width = doppler_block<Size> / shape.threads();
        return {"Doppler kernel",
                chirp ? entry<doppler<Size, true>>() : entry<doppler<Size, false>>(),
                doppler_block<Size>, sizeof(float2) * width * shape.padded_size(), shape};
    }
}

} // namespace

Kernel doppler_kernel(int size, bool chirp) {
    return find_doppler<smallest_doppler>(size, chirp);
}

Kernel doppler_window_kernel() {
    return {"Doppler window kernel", entry<doppler_window>(), doppler_pass_threads, 0, {}};
}

Kernel doppler_power_kernel() {
    return {"Doppler power kernel", entry<doppler_power>(), doppler_pass_threads, 0, {}};
}

} // namespace pulsecomp::backend::cuda
