#include "device/cuda/tables.h"

#include "device/fftw.h"

#include <pulsecomp/limits.h>

#include <numbers>

namespace pulsecomp::backend::cuda {
namespace {

std::vector<Sample> room_for_spectra(const Taps& taps, std::size_t size) {
    check_host_memory("the references' spectra", taps.shape.count() * size * sizeof(Sample));
    return std::vector<Sample>(taps.shape.count() * size);
}

} // namespace

std::vector<Sample> twiddle_table(FftShape shape) {
    std::vector<Sample> table;
    // `turns(column, butterfly)` gives the angle of w.
    const auto add_pass = [&](int length, bool inverse, auto turns) {
        const int levels = shape.levels(length);
        for (int pair = 0; pair < shape.twiddle_pairs(length); ++pair) {
            for (int column = 0; column < shape.twiddle_columns(length, inverse); ++column) {
                for (const int n : {2 * pair, 2 * pair + 1}) {
                    const double angle = 2 * std::numbers::pi * turns(column, n / levels);
                    table.emplace_back(std::polar(1.0, angle * (1 << n % levels)));
                }
            }
        }
    };
    for (int length = shape.size; length > shape.points; length /= shape.points) {
        add_pass(length, true,
                 [&](int column, int) { return static_cast<double>(column) / length; });
        const int next = length / shape.points;
        add_pass(next, false, [&](int column, int butterfly) {
            const int part = column * (shape.points / shape.radix(next)) + butterfly;
            return -static_cast<double>(shape.frequency(part * next)) * shape.spacing(next) /
                   shape.size;
        });
    }
    return table;
}

std::vector<Sample> arranged_spectra(const Taps& taps, FftShape inner, FftShape outer) {
    std::vector<std::size_t> bins;
    for (int pair = 0; pair < inner.points; pair += 2) {
        for (int thread = 0; thread < inner.threads(); ++thread) {
            for (const int point : {pair, pair + 1}) {
                bins.push_back(inner.frequency(thread * inner.points + point));
            }
        }
    }
    const std::size_t rows = outer.size;
    std::vector<Sample> spectra = room_for_spectra(taps, rows * bins.size());
    for_each_spectrum(taps, rows * bins.size(), [&](std::size_t filter, const auto& natural) {
        for (std::size_t row = 0; row < rows; ++row) {
            const auto* first = &natural[outer.frequency(static_cast<int>(row))];
            const std::size_t line = filter * rows + row;
            std::transform(bins.begin(), bins.end(), &spectra[line * bins.size()],
                           [&](std::size_t bin) { return Sample(first[bin * rows]); });
        }
    });
    return spectra;
}

std::vector<Sample> natural_spectra(const Taps& taps, std::size_t size) {
    std::vector<Sample> spectra = room_for_spectra(taps, size);
    for_each_spectrum(taps, size, [&](std::size_t filter, const auto& natural) {
        std::transform(natural.begin(), natural.end(), &spectra[filter * size],
                       [](std::complex<double> value) { return Sample(value); });
    });
    return spectra;
}

} // namespace pulsecomp::backend::cuda
