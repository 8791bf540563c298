#pragma once

#include "core/timing.h"

namespace pulsecomp::backend {

/// Waking a sleeping thread takes longer than the usual gap between two tasks. The spin does not
/// yield, which on a busy host would give a whole time slice away.
inline constexpr std::chrono::microseconds spin_before_sleep{60};

/// Returns whether `ready()` came true within that time.
template <class Predicate>
bool spin_until(Predicate ready) {
    const auto until = Clock::now() + spin_before_sleep;
    while (!ready()) {
        if (Clock::now() > until) {
            return false;
        }
#ifdef __SSE2__
        // Leaves the core to its other hardware thread.
        for (int n = 0; n < 8; ++n) {
            __builtin_ia32_pause();
        }
#endif
    }
    return true;
}

} // namespace pulsecomp::backend
