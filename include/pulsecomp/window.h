#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace pulsecomp {

/// A symmetric taper, as scipy.signal.windows defines it.
struct Window {
    enum class Kind { none, hamming, hann, blackman, kaiser, taylor, chebyshev, custom };

    Kind kind = Kind::none;
    /// kaiser: beta. taylor: nbar, sidelobe level in dB. chebyshev: sidelobe level in dB.
    /// custom: the weights.
    std::vector<double> parameters;

    /// Reads "hann", "kaiser:6", "taylor:4,35" or "chebyshev:60". Those are also the defaults.
    static Window parse(std::string_view text);

    /// Throws std::invalid_argument if `length` is more than a reference's may be.
    std::vector<double> weights(std::size_t length) const;
};

} // namespace pulsecomp
