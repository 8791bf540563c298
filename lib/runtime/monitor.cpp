#include "runtime/monitor.h"

namespace pulsecomp {

void Monitor::set_stage(const backend::StageInfo& working, std::size_t host_bytes,
                        std::size_t device_bytes) {
    const std::lock_guard lock(mutex_);
    stats_.device = working.device.name();
    stats_.device_name = working.device_name;
    stats_.method = working.method;
    stats_.host_bytes = host_bytes;
    stats_.device_bytes = device_bytes;
}

void Monitor::set_ring_bytes(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    ring_bytes_ = bytes;
}

void Monitor::set_note(const std::string& note) {
    const std::lock_guard lock(mutex_);
    stats_.note = note;
}

void Monitor::set_error(const std::string& error) {
    const std::lock_guard lock(mutex_);
    stats_.error = error;
}

void Monitor::count_batch(std::uint64_t samples, Seconds latency) {
    constexpr std::size_t remembered = 4096;
    if (in_trial_) {
        return;
    }
    const std::lock_guard lock(mutex_);
    latencies_.resize(std::min<std::uint64_t>(stats_.batches + 1, remembered));
    latencies_[stats_.batches++ % remembered] = static_cast<float>(latency.count());
    stats_.samples += samples;
    stats_.latency_max = std::max(stats_.latency_max, latency.count());
}

void Monitor::count_fault(const Fault& fault) {
    const std::lock_guard lock(mutex_);
    ++faults_;
    stats_.last_fault = fault.message();
}

Stats Monitor::stats() const {
    std::unique_lock lock(mutex_);
    Stats stats = stats_;
    stats.faults = faults_;
    stats.lost_pulses = lost_pulses_;
    stats.host_bytes += ring_bytes_;
    std::vector<float> latencies = latencies_;
    lock.unlock();

    const auto percentile = [&](std::ptrdiff_t percent) {
        const auto rank = latencies.begin() + std::ssize(latencies) * percent / 100;
        std::nth_element(latencies.begin(), rank, latencies.end());
        return std::min<double>(*rank, stats.latency_max);
    };
    if (!latencies.empty()) {
        stats.latency_p50 = percentile(50);
        stats.latency_p99 = percentile(99);
    }
    return stats;
}

} // namespace pulsecomp
