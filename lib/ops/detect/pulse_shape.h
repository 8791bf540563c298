#pragma once

// Measures of one row of a Live reference that its scale, phase and delay do not change.

#include "device/fftw.h"

#include <span>

namespace pulsecomp {

/// Whether a row has the envelope of a receiver's noise: it is never silent, and it fluctuates as
/// Gaussian noise does, round any DC offset. A Gaussian noise waveform that fills the row has too.
bool looks_like_noise(std::span<const Sample> row);

/// Compares rows of one length, each with an energy of 1. One thread at a time may call it.
class PulseMatcher {
public:
    using Spectrum = backend::AlignedSamples;

    explicit PulseMatcher(std::size_t length);

    /// The bins in a spectrum.
    std::size_t size() const { return size_; }
    Spectrum spectrum_of(std::span<const Sample> row) const;
    /// The peak of two rows' cross-correlation, taken at each half sample. It is 1 for equal
    /// pulses.
    double likeness(const Spectrum& a, const Spectrum& b) const;

private:
    std::size_t size_;
    backend::Fft forward_, inverse_;
};

} // namespace pulsecomp
