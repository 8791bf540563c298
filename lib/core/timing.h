#pragma once

#include "device/stage.h"

namespace pulsecomp {

template <class Function>
backend::Seconds time_of(Function function) {
    const auto began = backend::Clock::now();
    function();
    return backend::Clock::now() - began;
}

/// The shortest of a few runs, which take about 20 ms in all unless one takes longer.
template <class Function>
backend::Seconds best_time(Function function) {
    backend::Seconds best = backend::Seconds::max();
    backend::Seconds total{0};
    for (int run = 0; run < 2 || (run < 50 && total < backend::Seconds(0.02)); ++run) {
        const backend::Seconds time = time_of(function);
        best = std::min(best, time);
        total += time;
    }
    return best;
}

} // namespace pulsecomp
