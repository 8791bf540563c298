#include "device/cuda/resident.h"

#include "device/cuda/card.h"

#include <cstdlib>
#include <shared_mutex>

namespace pulsecomp::backend::cuda {
namespace {

/// Held for good once the process exits, so that no keeper calls a runtime that is being torn down.
std::shared_mutex& exit_gate() {
    static auto& gate = []() -> std::shared_mutex& {
        std::atexit([] { exit_gate().lock(); });
        return *new std::shared_mutex;
    }();
    return gate;
}

} // namespace

Resident::Resident(int device, cudaStream_t stream, std::function<void()> launch)
    : device_(device), stream_(stream), launch_(std::move(launch)), keeper_(&Resident::keep, this) {
}

Resident::~Resident() {
    {
        const std::lock_guard lock(mutex_);
        quit_ = true;
    }
    changed_.notify_one();
    keeper_.join();
}

void Resident::touch() {
    last_pulse_ = Clock::now();
    if (!awake_) {
        const std::lock_guard lock(mutex_);
        top_up_locked();
        awake_ = true;
        changed_.notify_one();
    }
}

std::uint64_t Resident::top_up() {
    const std::lock_guard lock(mutex_);
    top_up_locked();
    return ended_;
}

void Resident::rest() noexcept {
    const std::lock_guard lock(mutex_);
    awake_ = false;
}

void Resident::top_up_locked() {
    const CardScope scope(device_);
    while (ended_ < launched_ && ends_[ended_ % 2].happened("resident kernel")) {
        ++ended_;
    }
    for (; launched_ < ended_ + 2; ++launched_) {
        launch_();
        ends_[launched_ % 2].record(stream_, "resident kernel");
    }
}

void Resident::keep() {
    std::unique_lock lock(mutex_);
    while (!quit_) {
        if (!awake_) {
            changed_.wait(lock);
            continue;
        }
        try {
            const std::shared_lock running(exit_gate(), std::try_to_lock);
            awake_ = running && Clock::now() - last_pulse_.load() < resident_idle_limit;
            if (awake_) {
                top_up_locked();
            }
        } catch (const DeviceError&) {
            awake_ = false; // The next pulse launches for itself, and meets the error if it lasts.
        }
        changed_.wait_for(lock, lifetime / 2);
    }
}

} // namespace pulsecomp::backend::cuda
