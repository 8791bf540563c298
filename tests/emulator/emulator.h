#pragma once

// The emulator's state. Queued work runs only when the host asks after it, so reading a result too
// early goes wrong every time.

#include "faults.h"

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

namespace emulator {

using Clock = std::chrono::steady_clock;

/// Work in a stream. It returns false while it cannot finish.
using Step = std::function<bool()>;

struct Stream {
    std::deque<Step> steps;
    std::uint64_t finished = 0;
    bool running = false;
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;

    /// Runs until `count` steps have finished in all, or one cannot. Returns whether it got there.
    bool run_to(std::uint64_t count);
    std::uint64_t queued() const { return finished + steps.size(); }
};

struct Allocation {
    std::size_t bytes = 0;
    bool on_device = false;
};

struct Gpu {
    std::recursive_mutex mutex;
    std::map<cudaStream_t, std::shared_ptr<Stream>> streams{{nullptr, std::make_shared<Stream>()}};
    std::map<const std::byte*, Allocation> memory; ///< On the device, or page-locked.
    cudaError_t sticky = cudaSuccess;
    cudaError_t crash = cudaErrorIllegalAddress; ///< What a crashed kernel leaves.
    long handles = 0;
    std::chrono::duration<double> pause{0};

    /// Queues `work`, held up by the stall time if `stalled`.
    cudaError_t enqueue(cudaStream_t stream, std::function<void()> work, bool stalled = false);
    /// Queues a kernel, which any of a kernel's faults may strike.
    cudaError_t launch(cudaStream_t stream, std::function<void()> kernel);
    /// The allocation that holds all of the range, or null.
    const Allocation* find(const void* address, std::size_t bytes) const;
    /// Whether a capture forbids this thread to allocate, free or query. It is then spoiled.
    bool spoils_a_capture();
    /// As the real ones do, frees wait for every stream.
    void drain();
};

Gpu& gpu();

/// Every entry point holds one.
struct Lock : std::unique_lock<std::recursive_mutex> {
    Lock() : unique_lock(gpu().mutex) {}
};

} // namespace emulator
