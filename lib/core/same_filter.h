#pragma once

#include <pulsecomp/filter.h>

#include <tuple>

namespace pulsecomp {

inline bool same_filter(const Filter& one, const Filter& other) {
    const auto parts = [](const Filter& filter) {
        return std::tie(filter.taps, filter.bank, filter.cycle, filter.lead, filter.waveform,
                        filter.phases);
    };
    return parts(one) == parts(other);
}

} // namespace pulsecomp
