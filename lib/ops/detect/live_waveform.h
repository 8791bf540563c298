#pragma once

#include "ops/detect/pulse_shape.h"
#include "ops/detect/row_run.h"

namespace pulsecomp {

/// What a radar sends, as learned from one interval of its Live reference: examples to design the
/// detector from, and the means to tell when later intervals are no longer like them. A pulse is
/// the same at any scale, phase and delay. One thread at a time may call it.
class LiveWaveform {
public:
    /// With `real_input` it makes no difference between a frequency and its negative. It
    /// allows for pulses that begin at least `slack` samples earlier or later than these.
    LiveWaveform(const RowRun& references, bool real_input, std::size_t slack = 0);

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
    /// Whether its rows may be nothing but a loopback's noise.
    bool may_be_noise() const { return may_be_noise_; }
    /// An echo with fewer samples than this before the receive window ends meets a share of the
    /// pulse that depends on the loopback's delay, so that the noise in its cell is unknown.
    std::size_t fewest_samples() const;

    /// Whether the first rows of another interval are of this waveform, or show nothing.
    bool describes(const RowRun& references) const;

    // These take one of RowRun::unit_rows() that is not empty.
    /// Whether the row is of this waveform beyond doubt. It needs no FFT.
    bool plainly_describes(std::span<const Sample> row) const;
    /// Whether the row's pulse begins where fewest_samples() allows for.
    bool is_on_time(std::span<const Sample> row) const;
    /// The slack for a new waveform, given a row that is not on time. If the pulse `jitters`, that
    /// covers twice this row's distance; otherwise the delay has only moved.
    std::size_t slack_after(std::span<const Sample> row, bool jitters) const;

private:
    using Spectrum = PulseMatcher::Spectrum;
    using Moments = std::array<double, 4>;

    /// Where the middle 80% of a pulse's energy lies.
    struct Extent {
        double duration;     ///< In samples.
        double lower, upper; ///< The edges of its band, in cycles a sample.
    };

    static Moments moments_of(std::span<const Sample> row);
    Extent extent_of(std::span<const Sample> row, const Spectrum& spectrum) const;
    void include(std::span<const Sample> row, const Spectrum& spectrum);
    std::size_t find_period(std::span<const Spectrum> spectra) const;
    std::optional<bool> fits(const RowRun& references, std::size_t number) const;
    std::size_t mistiming(std::span<const Sample> row) const;

    bool real_input_;
    PulseMatcher matcher_;
    Filter examples_;
    bool scant_ = false;          ///< Most of the rows that it looked at were unusable.
    std::vector<Spectrum> cycle_; ///< One period, or none if it never repeats.
    bool may_be_noise_ = false;

    // The ranges that the examples span.
    std::size_t earliest_ = SIZE_MAX; ///< The sample at which a pulse begins.
    std::size_t latest_ = 0;
    std::size_t slack_; ///< Other pulses may begin this much outside those two.
    Moments least_moments_{INFINITY, INFINITY, INFINITY, INFINITY};
    Moments most_moments_{-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    Extent least_{INFINITY, INFINITY, INFINITY};
    Extent most_{-INFINITY, -INFINITY, -INFINITY};
};

} // namespace pulsecomp
