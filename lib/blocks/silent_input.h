#pragma once

#include "blocks/reporter.h"
#include "core/timing.h"

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer_reader.h>

#include <fmt/core.h>

#include <optional>

namespace gr::pulsecomp {

/// Tells of an input that has never had an item while another has long had some, since a block
/// gives nothing until all of them do. For the block's own thread.
class SilentInputWatch {
public:
    /// Call it in forecast(), which the scheduler repeats while the block waits for input.
    void look(gr::block& block, Reporter& reporter) {
        constexpr auto patience = std::chrono::milliseconds(700);
        if (settled_) {
            return;
        }
        std::optional<int> silent;
        std::optional<int> fed;
        for (int port = 0; port < block.detail()->ninputs(); ++port) {
            gr::buffer_reader& input = *block.detail()->input(port);
            const gr::thread::scoped_lock lock(*input.mutex());
            (input.nitems_read() + input.items_available() == 0 ? silent : fed) = port;
        }
        const auto now = ::pulsecomp::Clock::now();
        if (fed && !fed_since_) {
            fed_since_ = now;
        }
        settled_ = !silent || (fed && now - *fed_since_ > patience);
        if (settled_ && silent) {
            reporter.advise("starved",
                            fmt::format("No output can come, since input {} has items and input {} "
                                        "has had none. Check the blocks that feed it.",
                                        *fed, *silent));
        }
    }

private:
    std::optional<::pulsecomp::Clock::time_point> fed_since_;
    bool settled_ = false;
};

} // namespace gr::pulsecomp
