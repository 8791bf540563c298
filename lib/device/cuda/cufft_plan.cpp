#include "device/cuda/cufft_plan.h"

#include "device/cuda/queue.h"

#include <fmt/core.h>

namespace pulsecomp::backend::cuda {
namespace {

void check_cufft(cufftResult result, const char* stage) {
    if (result == CUFFT_SUCCESS) {
        return;
    }
    // The runtime knows more than cuFFT's code says, such as whether the error is sticky.
    const bool no_memory = result == CUFFT_ALLOC_FAILED;
    const cudaError_t last = cudaGetLastError();
    Fault fault =
        explain(no_memory ? cudaErrorMemoryAllocation : last, no_memory ? "allocate" : stage);
    fault.error = fmt::format("cuFFT error {}{}", static_cast<int>(result),
                              no_memory || last != cudaSuccess ? ", " + fault.error : "");
    throw DeviceError(fault);
}

} // namespace

CufftPlan::CufftPlan(int size, int batch, int stride, int distance, int device) : device_(device) {
    check_cufft(cufftPlanMany(&handle_, 1, &size, &size, stride, distance, &size, stride, distance,
                              CUFFT_C2C, batch),
                "plan cuFFT");
    if (cufftGetSize(handle_, &work_bytes_) != CUFFT_SUCCESS) {
        work_bytes_ = 0; // It serves only the statistics.
    }
}

CufftPlan::~CufftPlan() {
    release(device_, [handle = handle_] { cufftDestroy(handle); });
}

void CufftPlan::run(const float2* from, float2* to, int direction, cudaStream_t stream) const {
    const char* stage = direction == CUFFT_FORWARD ? "forward cuFFT" : "inverse cuFFT";
    check_cufft(cufftSetStream(handle_, stream), stage);
    check_cufft(cufftExecC2C(handle_, const_cast<float2*>(from), to, direction), stage);
    Queue::debug_sync(stream, stage);
}

} // namespace pulsecomp::backend::cuda
