#pragma once

#include <pulsecomp/radio_time.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <tuple>

namespace pulsecomp {

/// What the receiver says of one input item. At one item they apply in the order of Kind.
struct StreamEvent {
    enum class Kind { repeat, restart, rate, time, start };

    std::uint64_t item = 0;
    Kind kind = Kind::start;
    double rate = 0;
    RadioTime time = {};

    /// Joins a queue that is kept in the order in which events apply.
    void join(std::deque<StreamEvent>& queue) const {
        const auto order = [](const StreamEvent& e) { return std::tuple(e.item, e.kind); };
        queue.insert(std::ranges::upper_bound(queue, order(*this), {}, order), *this);
    }
};

/// A radio reports the rate that its synthesiser gives, which may be this share off the one that
/// it was asked for.
inline constexpr double rate_tolerance = 1e-6;

inline bool is_nearly_same_rate(double a, double b) {
    return std::abs(a - b) <= rate_tolerance * b;
}

} // namespace pulsecomp
