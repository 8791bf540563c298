#pragma once

#include <pulsecomp/error.h>

#include <cuda_runtime_api.h>

namespace pulsecomp::backend::cuda {

/// Names an error of the CUDA runtime, and says what most likely caused it.
Fault explain(cudaError_t error, const char* stage);

/// Throws DeviceError, and clears the error so that it cannot surface in someone else's call.
[[noreturn]] void fail(cudaError_t error, const char* stage);

inline void check(cudaError_t result, const char* stage) {
    if (result != cudaSuccess) {
        fail(result, stage);
    }
}

/// Checks the result of a query, and returns whether the work has finished.
inline bool finished(cudaError_t result, const char* stage) {
    if (result != cudaErrorNotReady) {
        check(result, stage);
    }
    return result == cudaSuccess;
}

/// For a call whose failure leaves nothing to do, such as freeing memory on a dead GPU.
inline void dismiss(cudaError_t result) noexcept {
    if (result != cudaSuccess) {
        static_cast<void>(cudaGetLastError());
    }
}

/// The fault for a kernel that the driver accepted, but that left no proof of having run.
Fault skipped(const char* kernel);

} // namespace pulsecomp::backend::cuda
