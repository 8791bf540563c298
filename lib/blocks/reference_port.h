#pragma once

#include "blocks/reporter.h"

#include <pulsecomp/filter.h>

#include <condition_variable>
#include <optional>
#include <thread>

namespace gr::pulsecomp {

/// The reference in a message: a vector of numbers, alone or as a PDU whose metadata may give
/// `lead`, `cycle` and `phases`. It holds `bank` references for each place in the cycle. Throws if
/// it is anything else.
::pulsecomp::Filter reference_from(const pmt::pmt_t& message, std::size_t bank);

/// A block's `reference` port. Preparing a reference can take longer than a radio's samples can
/// wait, so it happens on another thread; of those that come meanwhile, the last wins.
/// Declare it after everything that `apply` uses.
class ReferencePort {
public:
    /// The stream waits up to `max_latency` for a new reference, and before its first item for as
    /// long as the first few take.
    ReferencePort(gr::block& block, Reporter& reporter, std::size_t bank, double max_latency,
                  std::function<void(const ::pulsecomp::Filter&)> apply);

private:
    void handle(const pmt::pmt_t& message);
    void serve(const std::stop_token& stop);

    gr::block& block_;
    Reporter& reporter_;
    std::size_t bank_;
    std::chrono::duration<double> patience_;
    std::function<void(const ::pulsecomp::Filter&)> apply_;

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::optional<::pulsecomp::Filter> waiting_;
    bool busy_ = false;
    std::size_t waits_at_start_ = 0; ///< The messages that have come before the first item.
    std::jthread worker_;
};

} // namespace gr::pulsecomp
