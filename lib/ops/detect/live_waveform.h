#pragma once

#include "device/fftw.h"

#include <pulsecomp/compressor.h>

namespace pulsecomp {

/// The rows of a Live reference that belong to one interval.
struct IntervalReferences {
    const std::byte* first;
    std::size_t rows;
    std::size_t length; ///< The samples in a row.
    InputFormat format;
    std::optional<CudaStream> stream; ///< If they are on a card.

    /// `count` rows from row `from`, each scaled to an energy of 1. One that is all zero or not
    /// finite is empty.
    std::vector<std::vector<Sample>> read(std::size_t from, std::size_t count) const;
};

/// What a radar sends, as learned from one interval of its Live reference: examples to design the
/// detector from, and the means to tell when later intervals are no longer like them. A pulse is
/// the same at any scale, phase and delay. One thread at a time may call it.
class LiveWaveform {
public:
    /// With `real_input` it makes no difference between a frequency and its negative.
    LiveWaveform(const IntervalReferences& references, bool real_input);

    /// Whether it found no usable row. Nothing else may then be called.
    bool empty() const { return examples_.taps.empty(); }
    /// A cycle of pulses. For a waveform that never repeats there are as many as the interval has,
    /// where that is affordable, so that their sum has the sidelobes of an interval.
    const Filter& examples() const { return examples_; }
    bool repeats() const { return !cycle_.empty(); }
    /// The pulses after which it repeats, or 1 if it never does.
    std::size_t period() const { return std::max(1UZ, cycle_.size()); }
    /// For real input, about how far its band lies from 0 and from half the sample rate, in cycles
    /// a sample.
    double band_gap() const;

    /// Whether the first rows of another interval are of this waveform, or show nothing.
    bool describes(const IntervalReferences& references) const;

private:
    using Spectrum = backend::AlignedSamples;

    /// Where the middle 80% of a pulse's energy lies.
    struct Extent {
        double duration;     ///< In samples.
        double lower, upper; ///< The edges of its band, in cycles a sample.
    };

    Spectrum spectrum_of(std::span<const Sample> row) const;
    Extent extent_of(std::span<const Sample> row, const Spectrum& spectrum) const;
    double likeness(const Spectrum& a, const Spectrum& b) const;
    std::size_t find_period(std::span<const Spectrum> spectra) const;
    std::optional<bool> fits(const IntervalReferences& references, std::size_t number) const;

    bool real_input_;
    std::size_t size_; ///< Of a spectrum.
    backend::Fft forward_, inverse_;
    Filter examples_;
    bool scant_ = false;          ///< Most of the rows that it looked at were unusable.
    std::vector<Spectrum> cycle_; ///< One period, or none if it never repeats.
    Extent least_{INFINITY, INFINITY, INFINITY};
    Extent most_{-INFINITY, -INFINITY, -INFINITY};
};

} // namespace pulsecomp
