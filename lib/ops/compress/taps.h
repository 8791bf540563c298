#pragma once

// From a user's reference and options to the filters that the steps apply. Any thread may call
// these.

#include "ops/compress/plan.h"
#include "waveform/padding.h"

#include <pulsecomp/reference.h>

namespace pulsecomp {

/// Checks `reference` and `options`, and folds the window, scale and calibration into the taps.
backend::Taps make_taps(const Reference& reference, const Options& options);

/// The same for a Live reference whose rows also pass through a fixed filter: the whole filter is
/// each windowed and scaled row convolved with `shaping`, of which `lead` taps come early.
backend::Taps make_live_taps(const Live& live, const Options& options,
                             std::vector<std::complex<double>> shaping = {1.0},
                             std::size_t lead = 0);

/// The stored filters that do what `live` does with these rows as its references, in a cycle.
backend::Taps with_references(const backend::Taps& live, std::span<const Sample> rows);

/// The taps that meet a pulse of `samples` for some bin of `gate`. Dropping the others shortens
/// the FFT, and keeps their rounding error out of a result that they have no part in. A Live
/// reference keeps them all, since its scale depends on them.
TapRange useful_taps(const backend::Taps& taps, std::size_t samples, Gate gate);

/// Each filter's taps in `range`, which begins no later than the lead ends.
backend::Taps slice(const backend::Taps& taps, TapRange range);

/// `taps` without the zeros that end every row, which would only lengthen the FFT.
backend::Taps without_trailing_zeros(backend::Taps taps);

/// `gate`, or all of the pulse without one. Throws if it reaches past the pulse.
Gate checked_gate(const std::optional<Gate>& gate, std::size_t samples);

/// Throws unless the calibration suits this many channels.
void check_calibrated_channels(const backend::Taps& taps, std::size_t channels);

/// A plan for one row of `bins`, with what the options and taps settle filled in.
backend::CompressPlan make_plan(const backend::Taps& taps, const Options& options,
                                std::size_t bins);

} // namespace pulsecomp
