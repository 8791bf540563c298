#pragma once

#include <pulsecomp/sample.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace pulsecomp {

/// What the input is correlated with: `y[k] = scale * sum(x[k + n - lead] * conj(taps[n]))`.
/// A plain reference converts to one.
struct Filter {
    Filter() = default;
    // NOLINTNEXTLINE(google-explicit-constructor): a reference is a filter
    Filter(std::vector<Sample> reference) : taps(std::move(reference)) {}
    Filter(std::initializer_list<Sample> reference) : taps(reference) {}

    /// `[cycle][bank][length]`.
    std::vector<Sample> taps;
    /// References that are all applied to each pulse, each giving its own output.
    std::size_t bank = 1;
    /// References that take turns: pulse n uses number `n % cycle`.
    std::size_t cycle = 1;
    /// Taps that come before the echo's first sample.
    std::size_t lead = 0;
    /// For a designed filter, the transmitted pulses that it answers, `[cycle][bank][any length]`.
    /// Peak normalisation needs them. Empty when the taps are the transmitted pulses.
    std::vector<Sample> waveform;
    /// Pulse n is sent, and so matched, with its reference times `phases[n % phases.size()]`. Each
    /// has a magnitude of 1. Empty for none; otherwise a multiple of `cycle` in number.
    std::vector<Sample> phases;

    std::size_t length() const { return taps.size() / (bank * cycle); }
    /// The pulses after which both the references and the phases repeat.
    std::size_t period() const { return phases.empty() ? cycle : phases.size(); }
    /// What the reference of pulse number `pulse` is multiplied by.
    Sample phase(std::uint64_t pulse) const {
        return phases.empty() ? Sample(1) : phases[pulse % phases.size()];
    }

    /// Throws std::invalid_argument if the filter is empty, all zero, not finite or too large.
    void validate() const;
};

} // namespace pulsecomp
