// The survey of a map and its vetting, with a warp for each team.

#include "ops/cfar/cuda/hits.cuh"
#include "ops/cfar/vetting/candidate_picker.h"
#include "ops/cfar/vetting/cell_vetter.h"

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

    __device__ static float sum(float value) { return warp_sum(value); }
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
    __device__ static std::uint32_t sum(std::uint32_t value) { return warp_sum(value); }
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

/// A warp's share of the work: one of the parts of one map.
struct WarpTask {
    __device__ explicit WarpTask(const VetParams& p)
        : map(static_cast<int>(blockIdx.x / p.blocks)),
          part(static_cast<int>(blockIdx.x % p.blocks * vet_warps + threadIdx.x / warp_size)),
          first_cell(std::int64_t{map} * p.window.rows * p.window.columns),
          last(blockIdx.x == p.layout.maps * p.blocks - 1 && threadIdx.x == 0),
          memory(p.first_map) {
        memory.whole = p.layout.power_of(map);
        memory.searched =
            p.vetting.stride > 1 ? memory.searched + first_cell : p.layout.power_of(map);
        memory.ratios += p.vetting.sparse() ? 0 : first_cell;
        memory.segments += std::int64_t{map} * p.window.rows * segments_in(p.window);
    }

    __device__ SurveyedMap surveyed(const VetParams& p) const {
        return {p.window, p.vetting, memory, float_of(p.counts[map].brightest)};
    }

    int map, part;
    std::int64_t first_cell; ///< Among the searched cells of all the maps.
    bool last;
    VettedMap memory;
};

__global__ void __launch_bounds__(vet_threads) survey_maps(const VetParams p) {
    const WarpTask task(p);
    const int runs = survey_runs(p.window);
    if (task.part < p.window.rows * runs) {
        const int first = task.part % runs * survey_run;
        const std::uint32_t brightest =
            survey<Warp, survey_run>(p.window, p.vetting, task.memory, task.part / runs, first,
                                     min(survey_run, segments_in(p.window) - first));
        std::uint32_t& of_map = p.counts[task.map].brightest;
        if (Warp::lane() == 0 && brightest > __ldcg(&of_map)) {
            atomicMax(&of_map, brightest);
        }
    }
    if (task.last) {
        leave(p.stamp);
    }
}

__global__ void __launch_bounds__(vet_threads) pick_candidates(const VetParams p) {
    const WarpTask task(p);
    await_earlier_kernels();
    const int strips = strips_in(p.window);
    if (const int top = task.part / strips * 32; top < p.window.rows) {
        const SurveyedMap surveyed = task.surveyed(p);
        CandidatePicker<Warp>(surveyed, task.part % strips).pick(top, [&](Candidate candidate) {
            if (Warp::lane() == 0) {
                p.candidates[task.first_cell + atomicAdd(&p.counts[task.map].candidates, 1U)] =
                    candidate;
            }
        });
    }
    if (task.last) {
        leave(p.stamp);
    }
}

__global__ void __launch_bounds__(vet_threads, 4) vet_candidates(const VetParams p) {
    const WarpTask task(p);
    await_earlier_kernels();
    const SurveyedMap surveyed = task.surveyed(p);
    Report& counts = p.counts[task.map];
    std::uint64_t* keys = p.keys + std::int64_t{task.map} * p.layout.rows * p.layout.columns;
    for (unsigned i = task.part; i < counts.candidates; i += p.blocks * vet_warps) {
        CellVetter<Warp>(surveyed, p.candidates[task.first_cell + i])
            .vet([&](int cell, float ratio) {
                keys[atomicAdd(&counts.found, 1U)] = hit_key(ratio, cell);
            });
    }
    if (task.last) {
        leave(p.stamp);
    }
}

} // namespace

Kernel survey_kernel() {
    return {"survey kernel", entry<survey_maps>(), vet_threads, 0, {}};
}

Kernel pick_kernel() {
    return {"candidate kernel", entry<pick_candidates>(), vet_threads, 0, {}};
}

Kernel vet_kernel() {
    return {"vetting kernel", entry<vet_candidates>(), vet_threads, 0, {}};
}

} // namespace pulsecomp::backend::cuda
