#include "framing/burst_stamps.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace pulsecomp {
namespace {

[[noreturn]] void refuse_stamps(std::string_view evidence) {
    throw std::runtime_error(fmt::format(
        "tag='rx_time' needs a timestamp at the start of every burst, but {}. A radio stamps "
        "neither each pulse of a continuous stream nor each burst that was queued: receive "
        "continuously, with sync='time' or 'direct_path'. If each burst does have its stamp, make "
        "samples_per_pulse its length and pri their spacing",
        evidence));
}

} // namespace

bool BurstStamps::begins_burst(std::uint64_t item, std::int64_t elapsed,
                               std::optional<std::uint64_t> intervals) {
    const std::uint64_t items = item - begun_.value_or(item);
    if (items == 0 || elapsed < 0) {
        // There is nothing to compare it with.
    } else if (intervals == 1) {
        length_ = std::max(length_, items);
    } else if (intervals) {
        if (items >= 2 * length_) {
            refuse_stamps(
                fmt::format("{} intervals brought {} samples and one stamp", *intervals, items));
        }
    } else if (std::cmp_equal(elapsed, items) || std::cmp_less(elapsed, length_)) {
        return false;
    } else if (items != length_) {
        // Off the grid, only a whole burst before it shows that it is not inside the next.
        refuse_stamps(
            fmt::format("one that is off the grid came {} samples after the last", items));
    }
    begun_ = item;
    return true;
}

void BurstStamps::check_length(std::uint64_t item) const {
    const double longest = std::max(interval_, static_cast<double>(length_)) + 1;
    if (begun_ && static_cast<double>(item - *begun_) > longest) {
        refuse_stamps("more than an interval's samples came without one");
    }
}

} // namespace pulsecomp
