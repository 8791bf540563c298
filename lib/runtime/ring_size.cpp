#include "runtime/ring_size.h"

#include "core/ceil_div.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>
#include <unistd.h>

#include <numeric>

namespace pulsecomp {

std::size_t ring_bytes(std::size_t items, std::size_t item_bytes) {
    const std::size_t unit = std::lcm(item_bytes, static_cast<std::size_t>(getpagesize()));
    return ceil_div(items * item_bytes, unit) * unit;
}

void check_ring(const char* side, std::size_t ports, std::size_t items, std::size_t item_bytes,
                std::size_t item_length) {
    const std::size_t bytes = ring_bytes(items, item_bytes);
    try {
        if (bytes > max_ring_bytes) {
            throw std::invalid_argument(
                fmt::format("the ring for the {} would take {} MiB, but the limit is {} MiB", side,
                            bytes >> 20, max_ring_bytes >> 20));
        }
        check_host_memory(fmt::format("the block's {}", side), ports * bytes);
    } catch (const std::invalid_argument& error) {
        const std::size_t value_bytes = item_bytes / item_length;
        const std::size_t page = getpagesize() / value_bytes;
        const std::size_t nearby = ceil_div(item_length, page) * page;
        const std::size_t smaller = ring_bytes(items, nearby * value_bytes);
        if (2 * smaller > bytes || smaller > max_ring_bytes) {
            throw;
        }
        throw std::invalid_argument(
            fmt::format("{}. Items of {} values fit pages badly; with {} a ring would take {} MiB",
                        error.what(), item_length, nearby, smaller >> 20));
    }
}

} // namespace pulsecomp
