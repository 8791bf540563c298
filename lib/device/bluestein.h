#pragma once

// Bluestein's identity, n k = (n^2 + k^2 - (k - n)^2) / 2, turns a DFT of any length into a
// convolution with a chirp, which FFTs of a convenient size can do.

#include "device/fftw.h"

#include <numbers>

namespace pulsecomp::backend {

/// `exp(2 pi j part / whole)`.
inline std::complex<double> share_of_turn(std::size_t part, std::size_t whole) {
    return std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(part % whole) /
                               static_cast<double>(whole));
}

/// The input is multiplied by its conjugate. The output would be too, but power has no need.
inline std::complex<double> bluestein_chirp(std::size_t n, std::size_t length) {
    return share_of_turn(n * n, 2 * length);
}

/// What to multiply an FFT of `size >= 2 * length - 1` points by, before its unnormalised inverse.
inline std::vector<Sample> bluestein_spectrum(std::size_t length, std::size_t size) {
    std::vector<std::complex<double>> chirp(size);
    for (std::size_t n = 0; n < length; ++n) {
        chirp[n] = chirp[(size - n) % size] =
            bluestein_chirp(n, length) / static_cast<double>(size);
    }
    fft(chirp);
    return {chirp.begin(), chirp.end()};
}

} // namespace pulsecomp::backend
