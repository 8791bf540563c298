#pragma once

#include "runtime/monitor.h"

#include <gnuradio/block.h>

#include <functional>

namespace gr::pulsecomp {

/// How a computing block tells of trouble: in its log, on its `status` port and in its stats.
/// A block cannot throw from work(), start(), stop() or a handler without hanging the flowgraph.
class Reporter {
public:
    /// Registers the `status` port, and logs why "auto" did without a GPU.
    Reporter(gr::block& block, gr::logger& log, ::pulsecomp::Monitor& monitor);

    /// Returns the message, to tag the stream with.
    pmt::pmt_t fault(const ::pulsecomp::Fault& fault);
    pmt::pmt_t recovered();
    /// The flowgraph has come to a standstill that only the user can end.
    void starved(const std::string& advice);
    /// Records why the block must end. Returns WORK_DONE.
    int stopped(const std::exception& error);

    /// Wraps a message handler, so that a message it throws on is reported and ignored.
    std::function<void(const pmt::pmt_t&)> guarded(std::function<void(const pmt::pmt_t&)> handler);

private:
    pmt::pmt_t send(const char* event, const std::string& message,
                    const ::pulsecomp::Fault* fault = nullptr);

    gr::block& block_;
    gr::logger& log_;
    ::pulsecomp::Monitor& monitor_;
    std::uint64_t faults_ = 0;
    bool logged_last_fault_ = false;
};

} // namespace gr::pulsecomp
