#pragma once

#include <pulsecomp/error.h>

#include <gnuradio/block.h>

#include <functional>

namespace gr::pulsecomp {

/// How a computing block tells of trouble: in its log and on its `status` port.
/// A block cannot throw from work(), start(), stop() or a handler without hanging the flowgraph.
/// Any thread may call ignored() and advise(), and the block's own thread calls the rest.
class Reporter {
public:
    /// Registers the `status` port.
    Reporter(gr::block& block, gr::logger& log);

    /// Returns the message, to tag the stream with.
    pmt::pmt_t fault(const ::pulsecomp::Fault& fault);
    pmt::pmt_t recovered();
    /// Tells of something wrong with the flowgraph that only the user can mend.
    void advise(const char* event, const std::string& advice);
    /// Tells why the block must end.
    void stopped(const std::exception& error);
    /// Tells why a message had no effect.
    void ignored(const std::string& reason);

    /// Wraps a message handler, so that a message it throws on is reported and ignored.
    std::function<void(const pmt::pmt_t&)> guarded(std::function<void(const pmt::pmt_t&)> handler);

private:
    pmt::pmt_t send(const char* event, const std::string& message,
                    const ::pulsecomp::Fault* fault = nullptr);

    gr::block& block_;
    gr::logger& log_;
    std::uint64_t faults_ = 0;
    bool logged_last_fault_ = false;
};

} // namespace gr::pulsecomp
