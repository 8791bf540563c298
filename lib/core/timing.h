#pragma once

#include <algorithm>
#include <chrono>

namespace pulsecomp {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

template <class Function>
Seconds time_of(Function function) {
    const auto began = Clock::now();
    function();
    return Clock::now() - began;
}

/// The shortest of a few runs, which take about 20 ms in all unless one takes longer.
template <class Function>
Seconds best_time(Function function) {
    Seconds best = Seconds::max();
    Seconds total{0};
    for (int run = 0; run < 2 || (run < 50 && total < Seconds(0.02)); ++run) {
        const Seconds time = time_of(function);
        best = std::min(best, time);
        total += time;
    }
    return best;
}

} // namespace pulsecomp
