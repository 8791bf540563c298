#pragma once

// Move-only owners of CUDA resources. Make them with their card current; destroy them anywhere.

#include "device/cuda/errors.h"
#include "device/stage.h"

#include <functional>
#include <memory>

namespace pulsecomp::backend::cuda {

/// Freeing waits for all work on the GPU, so it would hang on a stalled stream. This runs `free`
/// now, or, while any abandoned stream in the process is still busy, at a later call.
void release(int device, std::function<void()> free) noexcept;
/// Frees what release() put off, if that has become safe.
void collect() noexcept;

struct Releaser {
    int device = 0;
    cudaError_t (*free)(void*) = nullptr;

    void operator()(void* handle) const noexcept {
        release(device, [free = free, handle] { dismiss(free(handle)); });
    }
};

class Memory {
public:
    enum class Kind {
        device,
        pinned, ///< Page-locked host memory, which kernels can also address. It starts as zeros.
    };

    Memory() = default;
    /// Too little memory throws a DeviceError whose stage is "allocate".
    explicit Memory(std::size_t bytes, Kind kind = Kind::device);

    template <class T = std::byte>
    T* get() const {
        return static_cast<T*>(memory_.get());
    }
    std::size_t size() const { return memory_ ? size_ : 0; }

private:
    std::unique_ptr<void, Releaser> memory_;
    std::size_t size_ = 0;
};

/// Device memory that holds a copy of `values`.
Memory on_device(const void* values, std::size_t bytes);

Memory zeros_on_device(std::size_t bytes);

template <class T>
Memory on_device(const std::vector<T>& values) {
    return on_device(values.data(), values.size() * sizeof(T));
}

class Stream {
public:
    Stream();

    cudaStream_t get() const { return static_cast<cudaStream_t>(stream_.get()); }
    bool idle(const char* stage) const { return finished(cudaStreamQuery(get()), stage); }
    /// Returns whether, within `patience`, the stream ran dry or died.
    bool settle(Seconds patience) const noexcept;
    /// Nobody will wait for the work that is queued: release() must keep its memory until it ends.
    void abandon() const noexcept;

private:
    std::unique_ptr<void, Releaser> stream_;
};

class Event {
public:
    Event();

    void record(cudaStream_t stream, const char* stage) const {
        check(cudaEventRecord(get(), stream), stage);
    }
    /// Holds back later work on `stream` until this has happened.
    void precede(cudaStream_t stream, const char* stage) const {
        check(cudaStreamWaitEvent(stream, get(), 0), stage);
    }
    bool happened(const char* stage) const { return finished(cudaEventQuery(get()), stage); }

private:
    cudaEvent_t get() const { return static_cast<cudaEvent_t>(event_.get()); }

    std::unique_ptr<void, Releaser> event_;
};

/// One step of waiting for GPU work of this `age`: a spin at first, then ever longer sleeps.
void pause(Seconds age);

} // namespace pulsecomp::backend::cuda
