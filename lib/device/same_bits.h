#pragma once

#include "device/dft.h"

#include <cstring>

namespace pulsecomp::backend {

/// std::bit_cast, for code that keeps to C++17.
template <class To, class From>
PULSECOMP_INLINE To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

} // namespace pulsecomp::backend
