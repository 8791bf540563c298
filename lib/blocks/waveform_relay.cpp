#include "blocks/waveform_relay.h"

#include <pulsecomp/design.h>

#include <fmt/core.h>

#include <stdexcept>

namespace gr::pulsecomp {

/// The framer's input ring has room to search for any pulse of up to half an interval.
WaveformRelay::WaveformRelay(gr::block& block, const ::pulsecomp::Framer& framer)
    : announcer_(block),
      longest_leakage_(framer.options().sync != ::pulsecomp::Sync::direct_path
                           ? 0
                           : std::max(framer.options().reference.size(),
                                      static_cast<std::size_t>(framer.interval() / 2))) {
    block.message_port_register_in(tags::reference);
}

/// The search ignores phase, so of a phase cycle it needs only the one pulse that is stored.
std::vector<::pulsecomp::Sample>
WaveformRelay::leakage_of(const ::pulsecomp::Filter& reference) const {
    reference.validate();
    ::pulsecomp::Filter sent = transmitted(reference);
    if (sent.cycle > 1) {
        throw std::invalid_argument("the direct path needs one reference, not one for each pulse");
    }
    while (sent.taps.size() > 1 && sent.taps.back() == ::pulsecomp::Sample{}) {
        sent.taps.pop_back();
    }
    if (sent.taps.size() > longest_leakage_) {
        throw std::invalid_argument(fmt::format(
            "the pulse has {} samples, but the framer can follow {} on the direct path; "
            "build it with the longest pulse",
            sent.taps.size(), longest_leakage_));
    }
    return std::move(sent.taps);
}

void WaveformRelay::prepare(const ::pulsecomp::Filter& reference) {
    if (longest_leakage_ > 0) {
        leakage_of(reference);
    }
    announcer_.prepare(reference);
}

void WaveformRelay::receive_change(const pmt::pmt_t& message, ::pulsecomp::Framer& framer) {
    ReferenceChange change = change_from(message, 1);
    if (longest_leakage_ == 0) {
        announcer_.announce(change);
        return;
    }
    if (coming_.size() == most_waiting_changes) {
        throw std::invalid_argument("too many waveforms have been announced that never arrived");
    }
    framer.expect(leakage_of(change.reference));
    coming_.push_back(std::move(change.reference));
}

void WaveformRelay::pass_changes_on(::pulsecomp::Framer& framer) {
    for (const auto [waveforms, pulse_index] : framer.take_arrivals()) {
        announcer_.announce({std::move(coming_[waveforms - 1]), pulse_index});
        coming_.erase(coming_.begin(), coming_.begin() + static_cast<std::ptrdiff_t>(waveforms));
    }
}

} // namespace gr::pulsecomp
