#pragma once

#include "device/stage.h"

#include <pulsecomp/filter.h>
#include <pulsecomp/options.h>

namespace pulsecomp {

using backend::TapRange;

/// Checks `filter` and `options`, and folds the window, scale and calibration into the taps.
backend::Taps make_taps(const Filter& filter, const Options& options);

/// The taps that meet a pulse of `samples` for some bin of `gate`. Dropping the others shortens
/// the FFT, and keeps their rounding error out of a result that they have no part in.
TapRange useful_taps(const backend::Taps& taps, std::size_t samples, Gate gate);

/// `gate`, or all of the pulse without one. Throws if it reaches past the pulse.
Gate checked_gate(const std::optional<Gate>& gate, std::size_t samples);

/// Throws unless the calibration suits this many channels.
void check_calibrated_channels(const backend::Taps& taps, std::size_t channels);

/// A plan for one row of `bins`, with what the options and taps settle filled in.
backend::Plan make_plan(const backend::TapShape& taps, const Options& options, std::size_t bins);

} // namespace pulsecomp
