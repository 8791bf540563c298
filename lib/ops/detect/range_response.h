#pragma once

#include "device/fftw.h"
#include "ops/cfar/peak_fit.h"
#include "ops/compress/plan.h"

#include <pulsecomp/filter.h>

namespace pulsecomp {

/// A longer cycle of references spreads its traces over so many rows that they are as even as
/// noise.
inline constexpr std::size_t most_harmonics = 64;

/// What compression makes of one echo, summed over an interval's pulses as its Doppler row is.
class RangeResponse {
public:
    /// How the echo differs from the pulse that was sent.
    struct Echo {
        double delay = 0; ///< In samples.
        double shift = 0; ///< Doppler, in radians per sample.
        /// Its samples that come before the receive window ends.
        std::int64_t received = INT64_MAX;
        /// Its first samples, which are left out.
        std::int64_t skipped = 0;
        /// Gives its trace in the row that is this many harmonics of the cycle away.
        int harmonic = 0;
        /// Gives the trace of its conjugate, which real samples hold too.
        bool mirrored = false;
    };

    /// The output round an echo.
    class Lags {
    public:
        /// At `lag` bins after the one where an undelayed echo begins.
        std::complex<double> operator[](std::int64_t lag) const;
        /// Between whole lags, by a tapered sinc.
        std::complex<double> between(double lag) const;

    private:
        friend class RangeResponse;
        std::vector<Sample> values_;
        std::int64_t first_ = 0;
    };

    /// `taps` are those of `filter`, without calibration. An interval has `pulses` pulses, and no
    /// echo has more than `samples` samples in the receive window. The filter's references repeat
    /// after `period` of them, or that is 1 if they never do. `filter` must outlive it.
    RangeResponse(const Filter& filter, const backend::Taps& taps, std::size_t period,
                  std::size_t pulses, std::size_t samples);

    Lags operator()(const Echo& echo) const;
    /// The RMS amplitude that the differences between pulses put in each row, on the same scale,
    /// for a rectangular Doppler window. It is 0 unless spreads().
    Lags spread(const Echo& echo) const;

    /// The rows in which an echo or its traces lie, or 1 if those are too many to tell apart.
    std::size_t harmonics() const { return harmonics_; }
    /// Whether the response varies from pulse to pulse by more than those traces account for.
    bool spreads() const { return spreads_; }
    /// An echo with fewer samples than this before the receive window ends meets a share of the
    /// taps that jitter changes too much, so that the noise in its cell is unknown.
    std::size_t fewest_samples() const { return fewest_samples_; }
    /// Samples in an echo that is not cut short.
    std::int64_t echo_length() const { return echo_length_; }
    /// Lags to either side beyond which there is no output.
    std::int64_t extent() const { return extent_; }
    /// Bins in a resolution cell: the distance to the first null of a sinc that is as wide.
    double resolution() const { return resolution_; }
    /// The correlation, `lag` bins apart, of clutter whose scatterers all have this response.
    double clutter_correlation(std::int64_t lag) const;
    /// An echo that is sampled without a filter gains or loses a sample at an end, as its delay
    /// changes. This is what one such sample gives at `lag`, over the peak.
    double end_sample(std::int64_t lag) const;
    /// The ringing of an echo that lies between two samples, one sample past its end, as the
    /// output of any leading part of the taps shows it over its noise. The echo's own peak is 1.
    double ringing() const { return ringing_; }
    /// Places a peak between its bins.
    PeakFit peak_fit() const;
    /// Bins by which a peak moves, for each radian of Doppler shift per sample.
    double coupling() const;

private:
    const Sample* sent(std::size_t number) const;
    std::int64_t end_of_transmission() const;
    Lags sum_over(const Echo& echo, std::size_t first, std::size_t end) const;

    const Filter& filter_;
    std::size_t pulses_;
    std::size_t harmonics_;
    bool spreads_ = false;
    std::size_t fewest_samples_ = 0;
    std::int64_t sent_length_;
    std::int64_t echo_length_;
    std::int64_t extent_;
    std::size_t size_;
    backend::Fft forward_, inverse_;
    std::vector<backend::AlignedSamples> spectra_; ///< Of the taps, for each reference in turn.
    Lags centred_;
    Lags first_sample_, last_sample_;
    double resolution_;
    double ringing_;
};

} // namespace pulsecomp
