#pragma once

// What CUDA C++ gives a kernel, in plain C++. A block's threads are fibers, which switch at
// barriers.

#include <vector_types.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>

#undef __device__
#undef __global__
#undef __host__
#undef __shared__
#undef __forceinline__
#undef __launch_bounds__
#define __device__
#define __global__
#define __host__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)

namespace emulator {

/// Takes a kernel's parameters as cudaLaunchKernel does, and returns the call.
using Entry = std::function<void()> (*)(const void*);

void run_grid(const std::function<void()>& kernel, dim3 grid, dim3 block, std::size_t shared_bytes);
void* shared_memory();
/// Waits for the block, or for the warp. Returns the values that its threads brought, by thread.
const std::uint64_t* barrier(bool whole_block, std::uint64_t value = 0);

template <class Params>
Params params_of(void (*)(Params));

} // namespace emulator

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

using std::max;
using std::min;

inline void __syncthreads() {
    emulator::barrier(true);
}

inline int __syncthreads_or(int predicate) {
    const std::uint64_t* all = emulator::barrier(true, predicate != 0);
    return std::any_of(all, all + blockDim.x, [](std::uint64_t value) { return value != 0; });
}

inline void __syncwarp() {
    emulator::barrier(false);
}

template <class T>
T __shfl_sync(unsigned /*mask*/, T value, unsigned lane) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    std::memcpy(&value, emulator::barrier(false, bits) + threadIdx.x / 32 * 32 + lane % 32,
                sizeof value);
    return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned lanes) {
    return __shfl_sync(mask, value, threadIdx.x ^ lanes);
}

template <class T>
T atomicAdd(T* address, T value) {
    return std::exchange(*address, *address + value);
}

template <class T>
T atomicOr(T* address, T value) {
    return std::exchange(*address, *address | value);
}

template <class T>
T atomicMax(T* address, T value) {
    return std::exchange(*address, std::max(*address, value));
}

template <class T>
T __ldg(const T* address) {
    return *address;
}

#define __ldcg __ldg
#define __ldcs __ldg
#define __ldcv __ldg
#define __stwb __stcs
#define __log2f std::log2
#define __float_as_uint std::bit_cast<unsigned, float>
#define __uint_as_float std::bit_cast<float, unsigned>

template <class T>
void __stcs(T* address, T value) {
    *address = value;
}

inline void __threadfence_system() {}

inline unsigned __umulhi(unsigned a, unsigned b) {
    return static_cast<unsigned>(std::uint64_t{a} * b >> 32);
}

#define __sincosf sincosf

namespace pulsecomp::backend::cuda {

template <auto kernel>
const void* entry() {
    const emulator::Entry bind = [](const void* params) -> std::function<void()> {
        using Params = decltype(emulator::params_of(kernel));
        return [copy = *static_cast<const Params*>(params)] { kernel(copy); };
    };
    return reinterpret_cast<const void*>(bind);
}

inline float2* shared_points() {
    return static_cast<float2*>(emulator::shared_memory());
}

/// Time flies here, or a kernel that waits out its lifetime would hold the emulator up.
inline std::uint64_t nanoseconds() {
    static std::uint64_t now = 0;
    return now += 10'000;
}

inline uint4 load_afresh(const void* address) {
    const auto* halves = static_cast<const std::uint64_t*>(address);
    const auto read = [&](int half) { return __atomic_load_n(halves + half, __ATOMIC_ACQUIRE); };
    std::uint64_t both[2];
    do {
        both[1] = read(1);
        both[0] = read(0);
    } while (both[1] != read(1));
    return std::bit_cast<uint4>(both);
}

template <class T>
T* opaque(T* address) {
    return address;
}

inline void await_earlier_kernels() {}

inline unsigned count_with_release(unsigned* counter) {
    return (*counter)++;
}

inline unsigned load_with_acquire(const unsigned* counter) {
    return *static_cast<const volatile unsigned*>(counter);
}

inline void prefetch_to_l2(const void* /*address*/) {}

} // namespace pulsecomp::backend::cuda
