#pragma once

#include <pulsecomp/filter.h>
#include <pulsecomp/window.h>

#include <complex>
#include <cstddef>
#include <numbers>
#include <optional>
#include <vector>

/// Double-precision arithmetic on whole pulses, for designing and measuring filters.
namespace pulsecomp::exact {

using Value = std::complex<double>;
using Signal = std::vector<Value>;

/// exp(j 2 pi `turns`).
inline Value phasor(double turns) {
    return std::polar(1.0, 2 * std::numbers::pi * turns);
}

/// Pulse `index` of the transmitted ones, which `filter.waveform` holds, or else the taps that
/// follow the lead.
Signal pulse_of(const Filter& filter, std::size_t index);
Signal taps_of(const Filter& filter, std::size_t index);

/// A window that will be stretched over a band: `points` weights, or a custom window's own.
std::vector<double> shape_of(const Window& window, std::size_t points);

double energy(const Signal& x);

/// The sum of `x[n] * x[n]`: as large as the energy for a real signal, and near 0 for a one-sided
/// one.
Value sum_of_squares(const Signal& x);

/// The sum of `x[n] * conj(y[n])` over `y`.
Value inner(const Signal& x, const Signal& y);

/// A quick FFT size of at least `size`.
std::size_t padded_size(std::size_t size);

/// The DFT of `x` with zeros appended up to `size`.
Signal spectrum_of(Signal x, std::size_t size);
Signal signal_of(Signal spectrum);

/// Delays the band-limited signal that `spectrum` stands for by `samples`.
Signal delayed(Signal spectrum, double samples);

/// The spectrum of `y[k] = sum(x[k + n] * conj(r[n]))`, with negative lags at the end.
Signal cross_spectrum(const Signal& x, const Signal& r, std::size_t size);

/// The magnitude of the autocorrelation from lag 0 on, as a fraction of that at lag 0.
std::vector<double> autocorrelation(const Signal& x);

/// The autocorrelation at lag 1, whose angle is the mean frequency in radians a sample.
Value next_lag(const Signal& x);

/// The samples in each chip of a code, or nothing for a pulse that varies smoothly. Silence may
/// pad it.
std::optional<std::size_t> chip_length(const Signal& padded);

} // namespace pulsecomp::exact
