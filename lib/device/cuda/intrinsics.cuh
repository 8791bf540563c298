#pragma once

#include "device/cuda/kernel.h"

#include <cstdint>

namespace pulsecomp::backend::cuda {

// The tests compile the kernels as plain C++ too, and bring their own versions of these.
#ifdef __CUDACC__

template <auto kernel>
const void* entry() {
    return reinterpret_cast<const void*>(kernel);
}

__device__ inline float2* shared_points() {
    extern __shared__ float2 points[];
    return points;
}

__device__ inline std::uint64_t nanoseconds() {
    std::uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

/// Reads 16 bytes of host memory as they are now, in one transaction.
__device__ inline uint4 load_afresh(const void* address) {
    uint4 v;
    asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(address)
                 : "memory");
    return v;
}

/// `address`, which the compiler can no longer work out again or compare.
template <class T>
__device__ __forceinline__ T* opaque(T* address) {
    asm volatile("" : "+l"(address));
    return address;
}

__device__ inline void prefetch_to_l2(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

/// Waits for the earlier kernels on the stream, and for their writes. See let_start_early().
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

/// Adds one, once the accesses that came before are done for the whole card. Returns the old count.
__device__ inline unsigned count_with_release(unsigned* counter) {
#if __CUDA_ARCH__ >= 700
    unsigned old;
    asm volatile("atom.release.gpu.global.add.u32 %0, [%1], 1;"
                 : "=r"(old)
                 : "l"(counter)
                 : "memory");
    return old;
#else
    __threadfence();
    return atomicAdd(counter, 1U);
#endif
}

/// Later accesses come after all that was released with the count that this returns.
__device__ inline unsigned load_with_acquire(const unsigned* counter) {
#if __CUDA_ARCH__ >= 700
    unsigned count;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
#else
    const unsigned count = *static_cast<const volatile unsigned*>(counter);
    __threadfence();
#endif
    return count;
}

#endif

// Accesses that go to the L2 cache. Even __ldcg() and plain stores take room in the first level on
// their way, and from Volta on, the overloads do not.

template <class T>
__device__ __forceinline__ T load_past_l1(const T* address) {
    return __ldcg(address);
}

template <class T>
__device__ __forceinline__ void store_past_l1(T* address, T value) {
    __stwb(address, value);
}

#if __CUDA_ARCH__ >= 700

__device__ __forceinline__ float2 load_past_l1(const float2* address) {
    float2 v;
    asm volatile("ld.relaxed.gpu.global.L1::no_allocate.v2.f32 {%0, %1}, [%2];"
                 : "=f"(v.x), "=f"(v.y)
                 : "l"(address)
                 : "memory");
    return v;
}

/// For tables, which no kernel writes.
__device__ __forceinline__ float4 load_past_l1(const float4* address) {
    float4 v;
    asm("ld.global.nc.L1::no_allocate.v4.f32 {%0, %1, %2, %3}, [%4];"
        : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
        : "l"(address));
    return v;
}

__device__ __forceinline__ void store_past_l1(float2* address, float2 v) {
    asm volatile("st.global.L1::no_allocate.v2.f32 [%0], {%1, %2};"
                 :
                 : "l"(address), "f"(v.x), "f"(v.y)
                 : "memory");
}

__device__ __forceinline__ void store_past_l1(float* address, float v) {
    asm volatile("st.global.L1::no_allocate.f32 [%0], %1;" : : "l"(address), "f"(v) : "memory");
}

#endif

/// For __launch_bounds__: `wanted` blocks, or as many as a multiprocessor can hold.
constexpr int blocks_that_fit(int threads, int wanted) {
#if __CUDA_ARCH__ == 750
    constexpr int most_threads = 1024;
#elif __CUDA_ARCH__ > 800 && __CUDA_ARCH__ != 900 && __CUDA_ARCH__ != 1000
    constexpr int most_threads = 1536;
#else
    constexpr int most_threads = 2048;
#endif
    return threads * wanted > most_threads ? most_threads / threads : wanted;
}

__device__ inline void leave(const Stamp& stamp) {
    *stamp.host_count = ++*stamp.count;
}

} // namespace pulsecomp::backend::cuda
