// Correlation with cuFFT, for whatever our own kernels cannot serve.

#include "device/cuda/cufft_plan.h"
#include "device/cuda/tables.h"
#include "ops/compress/cuda/correlation.h"

namespace pulsecomp::backend::cuda {
namespace {

constexpr std::size_t cufft_run_points = std::size_t{1} << 20;

class CufftCorrelation final : public Correlation {
public:
    CufftCorrelation(int size, std::size_t items, const Card& card)
        : size_(size), run_items_(std::clamp<std::size_t>(cufft_run_points / size, 1, items)),
          plan_(size, static_cast<int>(run_items_), 1, size, card.index),
          // cuFFT always transforms a full run, so what a shorter one leaves must be defined.
          signal_(on_device(std::vector<Sample>(run_items_ * size))), spectrum_(signal_.size()),
          result_(signal_.size()) {}

    std::vector<Sample> spectra(const Taps& taps) const override {
        return natural_spectra(taps, size_);
    }

    void enqueue(const Job& job, const float2* spectra, const Queue& queue) override {
        auto* signal = signal_.get<float2>();
        auto* spectrum = spectrum_.get<float2>();
        auto* result = result_.get<float2>();
        for_each_run(job, run_items_, [&](const Job& run) {
            const auto pass = [&](const Kernel& kernel, const float2* from, float2* to,
                                  float2* mark, unsigned reference) {
                queue.launch(kernel, dim3(run.items * (size_ / pass_points)),
                             PassParams{{}, run, from, to, mark, spectra, size_, reference});
            };
            pass(gather_kernel(), nullptr, signal, spectrum, 0);
            plan_.run(signal, spectrum, CUFFT_FORWARD, queue.stream);
            for (unsigned reference = 0; reference < run.bank; ++reference) {
                pass(multiply_kernel(), spectrum, signal, result, reference);
                plan_.run(signal, result, CUFFT_INVERSE, queue.stream);
                pass(scatter_kernel(), result, nullptr, nullptr, reference);
            }
        });
    }

    std::size_t device_bytes() const override { return 3 * signal_.size() + plan_.device_bytes(); }

private:
    int size_;
    std::size_t run_items_;
    CufftPlan plan_;
    Memory signal_;
    Memory spectrum_;
    Memory result_;
};

} // namespace

std::unique_ptr<Correlation> make_cufft(int size, const Card& card, std::size_t items) {
    return std::make_unique<CufftCorrelation>(size, items, card);
}

} // namespace pulsecomp::backend::cuda
