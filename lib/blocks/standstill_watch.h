#pragma once

#include "blocks/stream_graph.h"
#include "core/timing.h"

#include <map>
#include <memory>
#include <mutex>
#include <thread>

namespace gr::pulsecomp {

class RingWindow;

/// One thread that watches every running flowgraph which has a RingWindow, for a standstill: no
/// item moves, although each block has been woken and has looked for work. It then widens the gates
/// that hold a writer back. If a fork's own ring is too small, it ends the flowgraph.
class StandstillWatch {
public:
    /// The thread runs for as long as anyone holds the watch.
    static std::shared_ptr<StandstillWatch> shared();

    void add(RingWindow& window);
    void remove(RingWindow& window);

private:
    /// What has been seen of one flowgraph since an item last moved.
    struct Stillness {
        std::uint64_t moved = 0;
        ::pulsecomp::Clock::time_point since;
        int wakings = 0;
    };

    void run(const std::stop_token& stop);
    static void look_at(const graph::Blocks& blocks, const std::vector<RingWindow*>& windows,
                        Stillness& still);
    /// Returns whether it has done something about a standstill.
    static bool relieve(const graph::Blocks& blocks, const std::vector<RingWindow*>& windows,
                        ::pulsecomp::Seconds lasted);

    std::mutex mutex_;
    /// A flowgraph's record is kept with the first of its windows.
    std::map<RingWindow*, Stillness> windows_;
    std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

} // namespace gr::pulsecomp
