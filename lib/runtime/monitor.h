#pragma once

#include "device/stage.h"

#include <pulsecomp/stats.h>

#include <atomic>
#include <mutex>

namespace pulsecomp {

/// Gathers the Stats of a block, or of an object that works on arrays. Any thread may call it.
class Monitor {
public:
    /// While one lives, batches are trial runs and go uncounted.
    class Trial {
    public:
        explicit Trial(Monitor& monitor) : monitor_(monitor) { monitor_.in_trial_ = true; }
        Trial(const Trial&) = delete;
        Trial& operator=(const Trial&) = delete;
        ~Trial() { monitor_.in_trial_ = false; }

    private:
        Monitor& monitor_;
    };

    /// `working` does the batches now. `host_bytes` and `device_bytes` count all that is held.
    void set_stage(const backend::StageInfo& working, std::size_t host_bytes,
                   std::size_t device_bytes);
    void set_ring_bytes(std::size_t bytes);
    void set_note(const std::string& note);
    void set_error(const std::string& error);
    void count_batch(std::uint64_t samples, Seconds latency);
    void count_fault(const Fault& fault);
    void count_lost_pulses(std::size_t pulses) { lost_pulses_ += pulses; }

    Stats stats() const;
    std::uint64_t faults() const { return faults_; }
    std::uint64_t lost_pulses() const { return lost_pulses_; }

private:
    mutable std::mutex mutex_;
    std::atomic<bool> in_trial_{false};
    /// These two are read around every call on arrays, so they need no lock.
    std::atomic<std::uint64_t> faults_{0};
    std::atomic<std::uint64_t> lost_pulses_{0};
    Stats stats_;
    std::size_t ring_bytes_ = 0;
    std::vector<float> latencies_;
};

} // namespace pulsecomp
