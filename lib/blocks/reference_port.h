#pragma once

#include "blocks/reporter.h"
#include "blocks/tags.h"

#include <pulsecomp/filter.h>

#include <condition_variable>
#include <deque>
#include <optional>
#include <thread>

namespace gr::pulsecomp {

/// A block ignores further changes while this many wait for their pulses.
inline constexpr std::size_t most_waiting_changes = 256;

struct ReferenceChange {
    ::pulsecomp::Filter reference;
    std::optional<std::uint64_t> pulse_index; ///< The first pulse that it is for. Unset: at once.
};

/// The change in a message: a vector of numbers, alone or as a PDU whose metadata may give
/// `pulse_index`, `lead`, `cycle`, `phases` and `waveform`. It holds `bank` references for each
/// place in the cycle. Throws if it is anything else.
ReferenceChange change_from(const pmt::pmt_t& message, std::size_t bank);
pmt::pmt_t to_message(const ReferenceChange& change);

/// Handles the messages that wait at a block's `reference` port. The scheduler does so before it
/// looks at the input, so a pulse could otherwise overtake the change that was announced for it.
template <class Handler>
void handle_waiting_changes(gr::block& block, Handler handler) {
    for (std::size_t count = block.nmsgs(tags::reference); count > 0; --count) {
        handler(block.delete_head_nowait(tags::reference));
    }
}

/// A block's `reference` port. Preparing a reference can take longer than a radio's samples can
/// wait, so it happens on another thread. Of those that come meanwhile and name no pulse, the last
/// wins. Declare it after everything that `apply` uses.
class ReferencePort {
public:
    /// The stream waits up to `max_latency` for a new reference, and before its first item for as
    /// long as the first few take.
    ReferencePort(gr::block& block, Reporter& reporter, std::size_t bank, double max_latency,
                  std::function<void(const ReferenceChange&)> apply);

    /// Call it when input has arrived. It returns once every change that names one of those pulses
    /// has been applied, and asks for the latest pulse's index only if it must know.
    void catch_up(const std::function<std::uint64_t()>& latest_index);

private:
    void handle(const pmt::pmt_t& message);
    void serve(const std::stop_token& stop);

    gr::block& block_;
    Reporter& reporter_;
    std::size_t bank_;
    std::chrono::duration<double> patience_;
    std::function<void(const ReferenceChange&)> apply_;

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<ReferenceChange> waiting_; ///< The worker is applying the first.
    std::size_t waits_at_start_ = 0;      ///< The messages that have come before the first item.
    std::jthread worker_;
};

} // namespace gr::pulsecomp
