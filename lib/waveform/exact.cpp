#include "waveform/exact.h"

#include "device/fftw.h"
#include "waveform/padding.h"

#include <pulsecomp/limits.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace pulsecomp::exact {
namespace {

Signal row_of(const std::vector<Sample>& rows, std::size_t count, std::size_t index) {
    const std::size_t length = rows.size() / count;
    return {rows.data() + index * length, rows.data() + (index + 1) * length};
}

} // namespace

Signal pulse_of(const Filter& filter, std::size_t index) {
    if (!filter.waveform.empty()) {
        return row_of(filter.waveform, filter.cycle * filter.bank, index);
    }
    const Signal taps = taps_of(filter, index);
    return {taps.data() + filter.lead, taps.data() + taps.size()};
}

Signal taps_of(const Filter& filter, std::size_t index) {
    return row_of(filter.taps, filter.cycle * filter.bank, index);
}

std::vector<double> shape_of(const Window& window, std::size_t points) {
    if (window.kind == Window::Kind::custom) {
        points = window.parameters.size();
        check_size("the window's length", points, max_reference_length);
    }
    return window.weights(points);
}

double energy(const Signal& x) {
    return inner(x, x).real();
}

Value sum_of_squares(const Signal& x) {
    return std::inner_product(x.begin(), x.end(), x.begin(), Value());
}

Value inner(const Signal& x, const Signal& y) {
    Value sum = 0;
    for (std::size_t n = 0; n < y.size(); ++n) {
        sum += x[n] * std::conj(y[n]);
    }
    return sum;
}

std::size_t padded_size(std::size_t size) {
    const std::size_t eighth = std::bit_ceil(std::max<std::size_t>(size, 16)) / 8;
    return (size + eighth - 1) / eighth * eighth;
}

Signal spectrum_of(Signal x, std::size_t size) {
    check_host_memory("a spectrum", 2 * size * sizeof(Value));
    x.resize(size);
    backend::fft(x);
    return x;
}

Signal signal_of(Signal spectrum) {
    backend::fft(spectrum);
    std::reverse(spectrum.begin() + 1, spectrum.end());
    const double scale = 1 / static_cast<double>(spectrum.size());
    for (Value& value : spectrum) {
        value *= scale;
    }
    return spectrum;
}

Signal delayed(Signal spectrum, double samples) {
    const std::size_t size = spectrum.size();
    const Value step = phasor(-samples / static_cast<double>(size));
    Value rotation = 1;
    for (std::size_t k = 1; 2 * k <= size; ++k) {
        rotation *= step;
        if (2 * k == size) {
            spectrum[k] *= rotation.real(); // half of it is a positive frequency, half negative
        } else {
            spectrum[k] *= rotation;
            spectrum[size - k] *= std::conj(rotation);
        }
    }
    return spectrum;
}

Signal cross_spectrum(const Signal& x, const Signal& r, std::size_t size) {
    Signal product = spectrum_of(x, size);
    const Signal other = spectrum_of(r, size);
    for (std::size_t k = 0; k < size; ++k) {
        product[k] *= std::conj(other[k]);
    }
    return product;
}

std::vector<double> autocorrelation(const Signal& x) {
    const Signal lags = signal_of(cross_spectrum(x, x, padded_size(2 * x.size())));
    std::vector<double> magnitude(x.size() + 1); // ends in the zero past the last overlap
    for (std::size_t k = 0; k < x.size(); ++k) {
        magnitude[k] = std::abs(lags[k]) / lags[0].real();
    }
    return magnitude;
}

Value next_lag(const Signal& x) {
    return inner(Signal(x.begin() + 1, x.end()), Signal(x.begin(), x.end() - 1));
}

std::optional<std::size_t> chip_length(const Signal& padded) {
    const auto [first, count] = pulse_within(padded);
    const Signal pulse(padded.data() + first, padded.data() + first + count);
    std::size_t chip = pulse.size();
    bool binary = true;

    for (std::size_t n = 1; n < pulse.size(); ++n) {
        if (pulse[n] != pulse[n - 1]) {
            chip = std::gcd(chip, n);
        }
        binary = binary && (pulse[n] == pulse[0] || pulse[n] == -pulse[0]);
    }
    // At one sample a chip, a polyphase code's neighbours cancel but for a chip or two.
    const bool white =
        std::abs(next_lag(pulse)) <= 2.5 * energy(pulse) / static_cast<double>(pulse.size());
    return chip > 1 || binary || white ? std::optional(chip) : std::nullopt;
}

} // namespace pulsecomp::exact
