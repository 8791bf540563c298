#pragma once

#include "device/cuda/kernel.h"
#include "device/cuda/resources.h"

namespace pulsecomp::backend::cuda {

/// Counts the kernels launched for a batch, and those that ran.
class Proof {
public:
    Proof();

    /// The stamp for one more launch.
    Stamp expect();
    /// Call once the launches' stream has finished. Throws DeviceError if one did not run.
    void verify(const char* kernel = "kernel") const;
    /// Starts afresh after a fault, forgetting the launches that did not run. Their stream must
    /// have drained.
    void reset();

private:
    Memory count_;
    Memory host_count_;
    unsigned expected_ = 0;
};

/// Where a batch's work goes: a stream, with the proof that its kernels must give.
struct Queue {
    cudaStream_t stream;
    Proof& proof;

    /// The kernel must leave() its `stamp` once, from the thread that finishes its last item.
    template <class Params>
    void launch(const Kernel& kernel, dim3 grid, Params params) const {
        params.stamp = proof.expect();
        launch_unproven(kernel, grid, &params, stream);
        if (debug_sync(stream, kernel.name)) {
            proof.verify(kernel.name);
        }
    }

    static void launch_unproven(const Kernel& kernel, dim3 grid, void* params, cudaStream_t stream);
    /// Under PULSECOMP_DEBUG_SYNC=1, waits for the stream, so that an error names this stage.
    static bool debug_sync(cudaStream_t stream, const char* stage);
};

} // namespace pulsecomp::backend::cuda
