#pragma once

// Living beside a program that captures CUDA graphs.

#include "device/cuda/errors.h"

namespace pulsecomp::backend::cuda {

/// While any thread captures a graph, CUDA by default fails every thread's allocations and queries,
/// and spoils the capture. Ours are never part of a graph, so this exempts the thread while it
/// lives.
class OutsideCapture {
public:
    OutsideCapture() noexcept { exchange(); }
    OutsideCapture(const OutsideCapture&) = delete;
    OutsideCapture& operator=(const OutsideCapture&) = delete;
    ~OutsideCapture() { exchange(); }

private:
    void exchange() noexcept { dismiss(cudaThreadExchangeStreamCaptureMode(&mode_)); }

    cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// Throws std::invalid_argument if work on `stream` would be captured. Its card must be current.
/// A replay would bypass the proof that each kernel ran, and could outlive the plan's memory.
void refuse_capture(cudaStream_t stream);

} // namespace pulsecomp::backend::cuda
