#include "device/cuda/resources.h"

#include "device/cuda/card.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace pulsecomp::backend::cuda {
namespace {

struct Graveyard {
    std::mutex mutex;
    std::map<cudaStream_t, Clock::time_point> abandoned;
    std::vector<std::pair<int, std::function<void()>>> waiting;
};

Graveyard& graveyard() {
    static auto& only = *new Graveyard;
    return only;
}

/// Work that is merely in flight when it is abandoned ends well within this.
constexpr Seconds grace(0.02);

bool settles(cudaStream_t stream, Seconds patience) {
    const OutsideCapture outside;
    const auto began = Clock::now();
    for (Seconds age{0};; age = Clock::now() - began) {
        if (const cudaError_t result = cudaStreamQuery(stream); result != cudaErrorNotReady) {
            dismiss(result);
            return true;
        }
        if (age >= patience) {
            return false;
        }
        pause(age);
    }
}

/// While a stall keeps memory from being freed, taking ever more would exhaust the card.
void check_not_hoarding() {
    constexpr std::size_t a_few_stages = 200;
    collect();
    const std::lock_guard lock(graveyard().mutex);
    if (graveyard().waiting.size() > a_few_stages) {
        throw DeviceError({"start", "earlier work on the GPU has still not finished",
                           "The GPU is stalled. If it stays so, restart the process."});
    }
}

int current_card() {
    int device = 0;
    check(cudaGetDevice(&device), "select card");
    return device;
}

DeviceError out_of_memory(std::size_t bytes, Memory::Kind kind) {
    Fault fault = explain(cudaErrorMemoryAllocation, "allocate");
    const double mib = static_cast<double>(bytes) / (1 << 20);
    std::size_t free = 0;
    std::size_t total = 0;
    dismiss(cudaMemGetInfo(&free, &total));
    fault.error = kind == Memory::Kind::device
                      ? fmt::format("{:.1f} MiB more is needed on the card, which has {} MiB free",
                                    mib, free >> 20)
                      : fmt::format("the host refuses to page-lock {:.1f} MiB", mib);
    return DeviceError(fault);
}

/// Device memory, once `fill(memory, stream)` has finished with it.
template <class Fill>
Memory filled(std::size_t bytes, Fill fill) {
    Memory memory(bytes);
    if (bytes > 0) {
        // The default stream would wait for other users of the card.
        const Stream stream;
        check(fill(memory.get(), stream.get()), "upload");
        if (!stream.settle(Seconds(10))) {
            stream.abandon();
            fail(cudaErrorTimeout, "upload");
        }
        stream.idle("upload");
    }
    return memory;
}

} // namespace

void release(int device, std::function<void()> free) noexcept {
    {
        const std::lock_guard lock(graveyard().mutex);
        graveyard().waiting.emplace_back(device, std::move(free));
    }
    collect();
}

void collect() noexcept {
    std::unique_lock lock(graveyard().mutex);
    std::erase_if(graveyard().abandoned, [](const auto& entry) {
        const bool worth_waiting = !graveyard().waiting.empty();
        return settles(entry.first,
                       worth_waiting ? grace - Seconds(Clock::now() - entry.second) : Seconds(0));
    });
    if (!graveyard().abandoned.empty()) {
        return;
    }
    const auto ready = std::exchange(graveyard().waiting, {});
    lock.unlock();
    for (const auto& [device, free] : ready) {
        try {
            const CardScope scope(device);
            free();
        } catch (const DeviceError&) {
            // The card is gone, and has taken the resource with it.
        }
    }
}

Memory::Memory(std::size_t bytes, Kind kind) : size_(bytes) {
    if (bytes == 0) {
        return;
    }
    check_not_hoarding();
    const bool pinned = kind == Kind::pinned;
    if (pinned) {
        check_host_memory("staging for the GPU", bytes);
    }
    const Releaser releaser{current_card(), pinned ? cudaFreeHost : cudaFree};
    void* memory = nullptr;
    const cudaError_t result =
        pinned ? cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) : cudaMalloc(&memory, bytes);
    if (result == cudaErrorMemoryAllocation) {
        dismiss(result);
        throw out_of_memory(bytes, kind);
    }
    check(result, "allocate");
    memory_ = {memory, releaser};
    if (pinned) {
        std::memset(memory, 0, bytes);
    }
}

Memory on_device(const void* values, std::size_t bytes) {
    return filled(bytes, [&](void* to, cudaStream_t stream) {
        return cudaMemcpyAsync(to, values, bytes, cudaMemcpyHostToDevice, stream);
    });
}

Memory zeros_on_device(std::size_t bytes) {
    return filled(bytes, [&](void* to, cudaStream_t stream) {
        return cudaMemsetAsync(to, 0, bytes, stream);
    });
}

Stream::Stream() {
    const int device = current_card();
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create stream");
    stream_ = {stream, {device, [](void* s) { return cudaStreamDestroy(cudaStream_t(s)); }}};
}

bool Stream::settle(Seconds patience) const noexcept {
    return settles(get(), patience);
}

void Stream::abandon() const noexcept {
    if (!settle(Seconds(0))) {
        const std::lock_guard lock(graveyard().mutex);
        graveyard().abandoned.try_emplace(get(), Clock::now());
    }
}

Event::Event() {
    const int device = current_card();
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create event");
    event_ = {event, {device, [](void* e) { return cudaEventDestroy(cudaEvent_t(e)); }}};
}

void pause(Seconds age) {
    // A sleep overshoots by 50 us or more, which is a whole batch at full rate.
    if (age > Seconds(500e-6)) {
        std::this_thread::sleep_for(std::min(age / 16, Seconds(1e-3)));
    } else if (age > Seconds(30e-6)) {
        std::this_thread::yield();
    }
}

} // namespace pulsecomp::backend::cuda
