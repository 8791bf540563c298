#pragma once

#include "device/stage.h"
#include "runtime/monitor.h"

namespace pulsecomp {

inline constexpr const char* cpu_is_faster = "The CPU was faster than the GPU for this job.";

/// The time that a self-test may take. It pays for loading code, so it gets more than a batch.
backend::Seconds self_test_deadline(const Options& options);

std::unique_ptr<backend::Stage> make_cpu_stage(const backend::Plan& plan,
                                               const backend::Taps& taps);

/// A GPU stage that has passed its self-test on a full batch, in page-locked memory if `locked`.
/// Throws DeviceError if there can be none.
std::unique_ptr<backend::Stage> make_gpu_stage(const backend::Plan& plan, const backend::Taps& taps,
                                               const Options& options, bool locked);

/// The same, but it shrinks the plan's batches if the card is short of memory.
std::unique_ptr<backend::Stage> fit_gpu_stage(backend::Plan& plan, const backend::Taps& taps,
                                              const Options& options, bool locked);

/// A block's stages, both self-tested and so warm.
struct Stages {
    std::unique_ptr<backend::Stage> gpu; ///< Null where the CPU does the work.
    std::unique_ptr<backend::Stage> cpu;
};

/// Under "auto", does without the GPU if it fails or the CPU is clearly faster, and notes why.
Stages make_stages(backend::Plan& plan, const backend::Taps& taps, const Options& options,
                   Monitor& monitor);

} // namespace pulsecomp
