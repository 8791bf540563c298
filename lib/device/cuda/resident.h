#pragma once

#include "device/cuda/resources.h"

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace pulsecomp::backend::cuda {

/// Keeps a waiting kernel on a stream while pulses come. Each launch ends by itself after
/// `lifetime` with the next already queued, so a display's watchdog is never troubled, and anyone
/// who synchronises the device waits for two lifetimes at most.
class Resident {
public:
    static constexpr std::chrono::milliseconds lifetime{5};

    Resident(int device, cudaStream_t stream, std::function<void()> launch);
    Resident(const Resident&) = delete;
    Resident& operator=(const Resident&) = delete;
    ~Resident();

    /// Notes a pulse, and launches if the kernel had gone.
    void touch();
    /// Queues launches until two are unfinished. Returns how many have finished so far.
    std::uint64_t top_up();
    /// Launches no more until the next touch().
    void rest() noexcept;

private:
    void keep();
    void top_up_locked();

    int device_;
    cudaStream_t stream_;
    std::function<void()> launch_;
    std::array<Event, 2> ends_;
    std::uint64_t launched_ = 0;
    std::uint64_t ended_ = 0;

    std::atomic<Clock::time_point> last_pulse_{};
    std::atomic<bool> awake_{false};
    bool quit_ = false;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::thread keeper_;
};

} // namespace pulsecomp::backend::cuda
