#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <stdexcept>
#include <string>

namespace pulsecomp {
namespace {

/// The kernel's estimate of what can be allocated without swapping, within the cgroup's limit.
std::size_t available_host_bytes() {
    std::size_t available = std::numeric_limits<std::size_t>::max();
    std::ifstream meminfo("/proc/meminfo");
    for (std::string key; meminfo >> key;) {
        if (std::size_t kib = 0; key == "MemAvailable:" && meminfo >> kib) {
            available = kib * 1024;
            break;
        }
    }
    if (std::size_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) {
        available = std::min(available, limit);
    }
    return available;
}

} // namespace

void check_size(std::string_view name, std::size_t asked, std::size_t allowed) {
    if (asked < 1 || asked > allowed) {
        throw std::invalid_argument(
            fmt::format("{} is {}, but must be from 1 to {}", name, asked, allowed));
    }
}

void check_host_memory(std::string_view purpose, std::size_t bytes) {
    constexpr std::size_t always_there = std::size_t{16} << 20;
    if (bytes <= always_there) {
        return;
    }
    if (const std::size_t available = available_host_bytes(); bytes > available) {
        throw std::invalid_argument(
            fmt::format("{} needs {} MiB of memory, but {} MiB is available", purpose, bytes >> 20,
                        available >> 20));
    }
}

} // namespace pulsecomp
