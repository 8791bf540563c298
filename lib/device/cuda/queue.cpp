#include "device/cuda/queue.h"

#include <cstdlib>
#include <string_view>

namespace pulsecomp::backend::cuda {

Proof::Proof()
    : count_(zeros_on_device(sizeof(unsigned))),
      host_count_(sizeof(unsigned), Memory::Kind::pinned) {}

Stamp Proof::expect() {
    ++expected_;
    return {count_.get<unsigned>(), host_count_.get<unsigned>()};
}

void Proof::verify(const char* kernel) const {
    if (*host_count_.get<volatile unsigned>() != expected_) {
        throw DeviceError(skipped(kernel));
    }
}

void Proof::reset() {
    expected_ = *host_count_.get<volatile unsigned>();
}

void Queue::launch_unproven(const Kernel& kernel, dim3 grid, void* params, cudaStream_t stream) {
    // The extended launch needs a driver from CUDA 11.8 on, which a K80 cannot have.
    if (!kernel.starts_early) {
        check(cudaLaunchKernel(kernel.function, grid, dim3(kernel.threads), &params,
                               kernel.shared_bytes, stream),
              kernel.name);
        return;
    }
    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{grid, dim3(kernel.threads), kernel.shared_bytes, stream, &early,
                                    1};
    check(cudaLaunchKernelExC(&config, kernel.function, &params), kernel.name);
}

bool Queue::debug_sync(cudaStream_t stream, const char* stage) {
    static const bool wanted = [] {
        const char* value = std::getenv("PULSECOMP_DEBUG_SYNC");
        return value != nullptr && std::string_view(value) == "1";
    }();
    if (wanted) {
        check(cudaStreamSynchronize(stream), stage);
    }
    return wanted;
}

} // namespace pulsecomp::backend::cuda
