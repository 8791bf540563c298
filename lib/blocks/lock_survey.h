#pragma once

#include "framing/framer.h"

#include <gnuradio/block.h>

#include <memory>
#include <optional>
#include <vector>

namespace gr::pulsecomp {

/// Measures what lock() and unlock() cost a framer. unlock() empties every ring, but first it calls
/// check_topology() on each block, while the threads stand still and the rings are as they were
/// left. That is scheduler behaviour, not a contract, and a test watches it.
class LockSurvey {
public:
    explicit LockSurvey(const gr::block& block) : block_(block) {}

    /// Counts what waits in the rings before and after the block. Call it in check_topology().
    void count_rings();
    /// Call it in start(). Gives what was thrown away if the same sources go on after a lock, and
    /// nothing if a new stream begins.
    std::optional<::pulsecomp::Interruption> at_start();

private:
    const gr::block& block_;
    std::weak_ptr<gr::block_detail> detail_; ///< The scheduler makes a new one for each run.
    std::vector<long> sources_;              ///< The `unique_id()` of each input's source.
    std::optional<::pulsecomp::Interruption> counted_;
};

} // namespace gr::pulsecomp
