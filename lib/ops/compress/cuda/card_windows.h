#pragma once

#include "device/cuda/queue.h"
#include "ops/compress/plan.h"

namespace pulsecomp::backend::cuda {

/// Makes the `window_weights` table for Live references that lie on the card, where the host cannot
/// search them for their pulses. Its card must be current in every call.
class CardWindows {
public:
    explicit CardWindows(const CompressPlan& plan);

    /// Returns the table on the card, or null if no row is padded. It waits for the queue.
    const float* lay(const Rows& references, const Queue& queue);

private:
    LivePlan live_;
    Memory found_;
    Memory table_;
};

} // namespace pulsecomp::backend::cuda
