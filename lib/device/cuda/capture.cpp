#include "device/cuda/capture.h"

#include "device/cuda/card.h"
#include "device/stage.h"

#include <stdexcept>

namespace pulsecomp::backend::cuda {

void refuse_capture(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    const cudaError_t result = cudaStreamIsCapturing(stream, &status);
    // The default stream cannot be used while a stream that it waits for is being captured.
    if (result == cudaErrorStreamCaptureImplicit || status != cudaStreamCaptureStatusNone) {
        dismiss(result);
        throw std::invalid_argument("pulsecomp's work cannot be captured in a CUDA graph; make "
                                    "this call before the capture begins or after it ends");
    }
    check(result, "an earlier call's kernel");
}

void refuse_capture(int device, void* stream) {
    require(device);
    const CardScope scope(device);
    refuse_capture(static_cast<cudaStream_t>(stream));
}

} // namespace pulsecomp::backend::cuda
