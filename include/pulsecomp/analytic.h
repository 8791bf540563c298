#pragma once

#include <pulsecomp/filter.h>

/// A sound card or a sonar sends a real pulse on a carrier. As a reference, that pulse leaves the
/// carrier in the output, whereas its analytic signal gives the envelope and the phase.
namespace pulsecomp {

/// Whether each transmitted pulse is real, but for a constant phase, and has next to no energy
/// near 0 Hz. A plain pulse and a code such as Barker's are real, but not band-pass.
bool is_real_bandpass(const Filter& reference);

/// The filter of the same length and lead that passes only the positive frequencies of a real
/// `reference`, and under which a real echo peaks as high. Its waveform is the half of each pulse
/// that it passes. Throws std::invalid_argument if a pulse is not real.
Filter analytic(const Filter& reference);

} // namespace pulsecomp
