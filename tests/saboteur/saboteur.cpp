#include "faults.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

const void* misbehaving_kernel();

namespace {

template <class Function>
Function* real(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

/// Returns whether the launch should go ahead.
bool meddle(dim3& block, cudaStream_t stream) {
    if (faults::strikes(faults::skipped_kernel)) {
        return false;
    }
    if (faults::strikes(faults::launch_error)) {
        block.x = 4096;
    }
    const bool crash = faults::strikes(faults::crashed_kernel);
    if (crash || faults::strikes(faults::stalled_kernel)) {
        auto nanoseconds =
            static_cast<unsigned long long>(crash ? 0 : faults::stall().count() * 1e9);
        void* argument = &nanoseconds;
        real<decltype(cudaLaunchKernel)>("cudaLaunchKernel")(misbehaving_kernel(), dim3(1), dim3(1),
                                                             &argument, 0, stream);
    }
    return true;
}

} // namespace

extern "C" cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** params,
                                        size_t shared_bytes, cudaStream_t stream) {
    static const auto launch = real<decltype(cudaLaunchKernel)>("cudaLaunchKernel");
    return meddle(block, stream) ? launch(function, grid, block, params, shared_bytes, stream)
                                 : cudaSuccess;
}

extern "C" cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* asked, const void* function,
                                           void** params) {
    static const auto launch = real<decltype(cudaLaunchKernelExC)>("cudaLaunchKernelExC");
    cudaLaunchConfig_t config = *asked;
    return meddle(config.blockDim, config.stream) ? launch(&config, function, params) : cudaSuccess;
}
