// The survey of a map and its vetting, with a warp for each team.

#include "backend/cuda/hits.cuh"
#include "backend/vetting/strip_vetter.h"
#include "backend/vetting/survey.h"

#ifndef VET_BLOCKS
#define VET_BLOCKS 4
#endif
namespace pulsecomp::backend::cuda {
namespace {

constexpr int vet_threads = vet_warps * warp_size;

struct Warp {
    static constexpr int size = warp_size;

    __device__ static int lane() { return static_cast<int>(threadIdx.x % warp_size); }

    template <class T, class Join>
    __device__ static T reduce(T value, Join join) {
#pragma unroll
        for (int distance = warp_size / 2; distance > 0; distance /= 2) {
            value = join(value, __shfl_xor_sync(~0U, value, distance));
        }
        return value;
    }

    __device__ static float sum(float value) {
        return warp_sum(value);
    }
    __device__ static int sum(int value) {
        return static_cast<int>(sum(static_cast<std::uint32_t>(value)));
    }
#if __CUDA_ARCH__ >= 800
    __device__ static std::uint32_t sum(std::uint32_t value) {
        return __reduce_add_sync(~0U, value);
    }
    __device__ static std::uint32_t greatest(std::uint32_t value) {
        return __reduce_max_sync(~0U, value);
    }
    __device__ static std::uint32_t either(std::uint32_t value) {
        return __reduce_or_sync(~0U, value);
    }
#else
    __device__ static std::uint32_t sum(std::uint32_t value) {
        return warp_sum(value);
    }
    __device__ static std::uint32_t greatest(std::uint32_t value) {
        return reduce(value, [](std::uint32_t a, std::uint32_t b) { return max(a, b); });
    }
    __device__ static std::uint32_t either(std::uint32_t value) {
        return reduce(value, [](std::uint32_t a, std::uint32_t b) { return a | b; });
    }
#endif

    template <class T>
    __device__ static T of_lane(T value, int lane) {
        std::uint32_t words[sizeof(T) / 4];
        std::memcpy(words, &value, sizeof value);
#pragma unroll
        for (std::uint32_t& word : words) {
            word = __shfl_sync(~0U, word, lane);
        }
        std::memcpy(static_cast<void*>(&value), words, sizeof value);
        return value;
    }
};

/// A warp's share of the work: one of `each` parts of one map.
struct WarpTask {
    __device__ WarpTask(const VetParams& p, unsigned each) {
        const unsigned warp = blockIdx.x * vet_warps + threadIdx.x / warp_size;
        map = static_cast<int>(warp / each);
        part = static_cast<int>(warp % each);
        exists = map < p.layout.maps;
        last = warp == p.layout.maps * each - 1 && Warp::lane() == 0;
        memory = p.first_map;
        memory.whole = p.layout.power_of(map);
        memory.searched = p.searched.power_of(map);
        memory.ratios += std::int64_t{map} * p.window.rows * p.window.columns;
        memory.segments += std::int64_t{map} * p.window.rows * segments_in(p.window);
    }

    int map, part;
    bool exists, last;
    VettedMap memory;
};

__global__ void __launch_bounds__(vet_threads) survey_maps(const VetParams p) {
    const WarpTask task(p, p.survey_parts());
    if (!task.exists) {
        return;
    }
    const int segments = segments_in(p.window);
    const int runs = static_cast<int>(p.survey_parts()) / p.window.rows;
    const int first = task.part % runs * survey_run;
    const std::uint32_t brightest =
        survey<Warp, survey_run>(p.window, p.vetting, task.memory, task.part / runs, first,
                                 min(survey_run, segments - first));
    std::uint32_t& of_map = p.counts[task.map].brightest;
    if (Warp::lane() == 0 && brightest > __ldcg(&of_map)) {
        atomicMax(&of_map, brightest);
    }
    if (task.last) {
        leave(p.stamp);
    }
}

__global__ void __launch_bounds__(vet_threads, VET_BLOCKS) vet_maps(const VetParams p) {
    const WarpTask task(p, p.vet_parts());
    if (!task.exists) {
        return;
    }
    const int strips = strips_in(p.window);
    Report& counts = p.counts[task.map];
    std::uint64_t* keys = p.keys + std::int64_t{task.map} * p.layout.rows * p.layout.columns;
    StripVetter<Warp>(p.window, p.vetting, task.memory, counts.brightest, task.part % strips)
        .vet(task.part / strips * 32, [&](int cell, float ratio) {
            keys[atomicAdd(&counts.found, 1U)] = hit_key(ratio, cell);
        });
    if (task.last) {
        leave(p.stamp);
    }
}

} // namespace

Kernel survey_kernel() {
    return {"survey kernel", entry<survey_maps>(), vet_threads, 0, {}};
}

Kernel vet_kernel() {
    return {"vetting kernel", entry<vet_maps>(), vet_threads, 0, {}};
}

} // namespace pulsecomp::backend::cuda
