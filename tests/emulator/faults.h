#pragma once

// The faults that a test can ask of the emulator or, on a real GPU, of the saboteur. A test writes
// them into the Orders at any time. It finds those of its own process through fault_orders(). To
// reach another process, such as the command, it names a file that holds them in PULSECOMP_FAULTS.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <random>

namespace faults {

/// tests/python/fault_rig.py names them in the same order.
enum Fault {
    upload_error,
    launch_error,
    query_error,
    download_error,
    out_of_memory,
    skipped_kernel,
    stalled_kernel,
    stalled_download,
    crashed_kernel,
    wrong_result,
    zeroed_upload,
    kinds,
};

/// Each fault lets its spared opportunities pass. It then strikes with its chance at each one,
/// until none are left. tests/python/fault_rig.py has the same layout.
struct Orders {
    std::array<std::atomic<long>, kinds> left;
    std::array<std::atomic<long>, kinds> spared;
    std::array<std::atomic<double>, kinds> chance;
    std::atomic<double> stall_seconds;
};

inline Orders& find_orders() {
    static Orders own{};
    const char* path = std::getenv("PULSECOMP_FAULTS");
    if (path == nullptr) {
        return own;
    }
    const int file = open(path, O_RDWR | O_CLOEXEC);
    void* shared = mmap(nullptr, sizeof(Orders), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED) {
        std::perror("PULSECOMP_FAULTS");
        std::abort();
    }
    close(file);
    return *static_cast<Orders*>(shared);
}

inline Orders& orders = find_orders();

inline bool strikes(Fault fault) {
    static std::mutex mutex;
    static std::mt19937_64 random;
    const std::lock_guard lock(mutex);
    const bool now = orders.left[fault] > 0 && orders.spared[fault]-- <= 0 &&
                     std::bernoulli_distribution(orders.chance[fault])(random);
    orders.left[fault] -= now ? 1 : 0;
    return now;
}

inline std::chrono::duration<double> stall() {
    return std::chrono::duration<double>(orders.stall_seconds.load());
}

} // namespace faults

extern "C" [[gnu::used]] inline faults::Orders* fault_orders() {
    return &faults::orders;
}
