#pragma once

#include "common_options.h"

namespace pulsecomp::cli {

/// Refuses a recording and a reference that would compress without complaint, but to nonsense: real
/// samples with a sweep centred on 0 Hz, or an array whose axes are the wrong way round.
void check_suitability(const InputArguments& input, const RecordingInfo& info,
                       const ReferenceArguments& arguments, const Filter& reference,
                       const PulseArguments& framing);

} // namespace pulsecomp::cli
