#pragma once

#include "blocks/announcer.h"
#include "framing/framer.h"

#include <deque>

namespace gr::pulsecomp {

/// A framer's two `reference` ports, through which a transmitter's changes reach the blocks behind
/// it. On the direct path the framer numbers the pulses itself. It then holds each change back
/// until the new waveform arrives, and passes it on with its own number for that pulse.
///
/// A framer derives from this, so that a transmitter finds it. The block's own thread calls all but
/// the Listener's methods.
class WaveformRelay : public Listener {
public:
    void follow() override { announcer_.follow(); }
    void prepare(const ::pulsecomp::Filter& reference) override;
    std::uint64_t next_boundary(std::uint64_t pulse_index) const override {
        return announcer_.next_boundary(pulse_index);
    }

protected:
    WaveformRelay(gr::block& block, const ::pulsecomp::Framer& framer);

    /// Handles a message, or throws if the framer could not follow it.
    void receive_change(const pmt::pmt_t& message, ::pulsecomp::Framer& framer);
    /// Announces the changes that the latest Framer::process() has seen arrive.
    void pass_changes_on(::pulsecomp::Framer& framer);

    Announcer& announcer() { return announcer_; }

private:
    std::vector<::pulsecomp::Sample> leakage_of(const ::pulsecomp::Filter& reference) const;

    Announcer announcer_;
    const std::size_t longest_leakage_; ///< 0 unless the framer follows the direct path.
    std::deque<::pulsecomp::Filter> coming_;
};

} // namespace gr::pulsecomp
