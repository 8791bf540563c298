#pragma once

#include "blocks/stream_graph.h"

#include <functional>
#include <optional>
#include <string>

namespace gr::pulsecomp {

/// Two branches that wait for each other. `join` has nothing from one of them, which can get no
/// more from `fork` until `join` takes from the other.
struct Deadlock {
    gr::block* fork;
    gr::buffer* full_ring; ///< The fork's output that has no room.
    gr::block* join;
    std::size_t need; ///< About how many of the fork's items the starved branch must hold.

    /// Names the fork and a cure.
    std::string explain() const;
    /// Makes the join end, and with it the rest, as soon as they are woken.
    void end_flowgraph() const;
};

/// Gives the items that a block must have at once on an input.
using InputNeed = std::function<std::size_t(const gr::block&)>;

/// Looks for one among blocks that are known to stand still.
std::optional<Deadlock> find_deadlock(const graph::Blocks& blocks, const InputNeed& need_of);

} // namespace gr::pulsecomp
