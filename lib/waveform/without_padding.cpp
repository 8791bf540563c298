#include <pulsecomp/reference_checks.h>

#include "waveform/padding.h"

namespace pulsecomp {

std::span<const Sample> without_padding(std::span<const Sample> reference) {
    const auto [first, count] = pulse_within(reference);
    return reference.subspan(first, count);
}

} // namespace pulsecomp
