// Graph capture in the strictest mode, which is PyTorch's. It records nothing: it only shows
// whether the engine spoils a capture, or adds work to it.

#include "emulator.h"

#include <utility>

namespace emulator {
namespace {

thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

} // namespace

bool Gpu::spoils_a_capture() {
    bool spoiled = false;
    for (const auto& [handle, stream] : streams) {
        if (stream->capture != cudaStreamCaptureStatusNone &&
            thread_mode == cudaStreamCaptureModeGlobal) {
            stream->capture = cudaStreamCaptureStatusInvalidated;
            spoiled = true;
        }
    }
    return spoiled;
}

} // namespace emulator

using emulator::gpu;

extern "C" {

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
    std::swap(*mode, emulator::thread_mode);
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
    const emulator::Lock lock;
    const cudaError_t result = cudaStreamSynchronize(stream);
    gpu().streams.at(stream)->capture = cudaStreamCaptureStatusActive;
    return result;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
    const emulator::Lock lock;
    *status = gpu().streams.at(stream)->capture;
    return gpu().sticky;
}

/// Succeeds only if the capture is whole and empty.
cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* /*graph*/) {
    const emulator::Lock lock;
    emulator::Stream& stream = *gpu().streams.at(handle);
    const bool whole =
        std::exchange(stream.capture, cudaStreamCaptureStatusNone) == cudaStreamCaptureStatusActive;
    return whole && stream.steps.empty() ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
}
}
