#include "ops/compress/cuda/spectra.h"

#include "device/fftw.h"

#include <pulsecomp/limits.h>

namespace pulsecomp::backend::cuda {
namespace {

std::vector<Sample> room_for_spectra(const Taps& taps, std::size_t size) {
    check_host_memory("the references' spectra", taps.shape.count() * size * sizeof(Sample));
    return std::vector<Sample>(taps.shape.count() * size);
}

} // namespace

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
    for_each_spectrum(taps.values, taps.shape.stored_length(), rows * bins.size(),
                      [&](std::size_t filter, const auto& natural) {
                          for (std::size_t row = 0; row < rows; ++row) {
                              const auto* first = &natural[outer.frequency(static_cast<int>(row))];
                              const std::size_t line = filter * rows + row;
                              std::transform(
                                  bins.begin(), bins.end(), &spectra[line * bins.size()],
                                  [&](std::size_t bin) { return Sample(first[bin * rows]); });
                          }
                      });
    return spectra;
}

std::vector<Sample> natural_spectra(const Taps& taps, std::size_t size) {
    std::vector<Sample> spectra = room_for_spectra(taps, size);
    for_each_spectrum(taps.values, taps.shape.stored_length(), size,
                      [&](std::size_t filter, const auto& natural) {
                          std::transform(natural.begin(), natural.end(), &spectra[filter * size],
                                         [](std::complex<double> value) { return Sample(value); });
                      });
    return spectra;
}

DeviceTaps::DeviceTaps(const CompressPlan& plan, std::size_t points)
    : phases_at_(plan.taps.count() * points), weights_at_(phases_at_ + plan.taps.phases),
      has_weights_(plan.live && plan.live->windowed()),
      memory_((weights_at_ + (has_weights_ ? ceil_div(plan.taps.live_length, 2) : 0)) *
              sizeof(Sample)) {}

std::function<void(cudaStream_t)> DeviceTaps::upload(std::vector<Sample> spectra,
                                                     const Taps& taps) const {
    spectra.resize(bytes() / sizeof(Sample));
    std::ranges::copy(taps.phases, spectra.data() + phases_at_);
    std::ranges::copy(taps.window, reinterpret_cast<float*>(spectra.data() + weights_at_));
    return [this,
            from = std::make_shared<std::vector<Sample>>(std::move(spectra))](cudaStream_t stream) {
        check(cudaMemcpyAsync(memory_.get(), from->data(), bytes(), cudaMemcpyHostToDevice, stream),
              "upload reference");
    };
}

} // namespace pulsecomp::backend::cuda
