#pragma once

#include "blocks/reference_port.h"
#include "blocks/rings.h"
#include "runtime/streamer.h"

#include <gnuradio/pulsecomp/compression_block.h>

namespace gr::pulsecomp {

/// The glue between the scheduler and the streaming core, for both compression blocks.
class compression_impl : virtual public compression_block, private ::pulsecomp::Streamer::Rings {
public:
    void set_reference(const ::pulsecomp::Filter& reference) override;
    ::pulsecomp::Stats stats() const override;

    bool check_topology(int inputs, int outputs) override;
    bool start() override;
    bool stop() override;
    void forecast(int noutput_items, gr_vector_int& required) override;
    int work(int noutput_items, gr_vector_const_void_star& in, gr_vector_void_star& out) override;

protected:
    compression_impl(const ::pulsecomp::Filter& reference, const ::pulsecomp::Options& options,
                     std::optional<std::size_t> samples_per_pulse);

private:
    ::pulsecomp::Streamer::Input input() override;
    std::size_t space() override;
    void number(std::size_t offset, std::size_t cycle, std::span<std::uint32_t> turns) override;

    void watch_for_deadlock(std::size_t items);
    void copy_tags(std::size_t consumed);
    void announce(const ::pulsecomp::Streamer::Event& event);

    ::pulsecomp::Streamer streamer_;
    gr::pulsecomp::Rings rings_;
    Reporter reporter_;
    ReferencePort reference_port_;
    std::optional<::pulsecomp::backend::Clock::time_point> starved_since_;
    std::vector<gr::tag_t> tags_;
    std::uint64_t pulse_shift_ = 0; ///< A pulse's number less its offset, modulo 2^64.
};

} // namespace gr::pulsecomp
