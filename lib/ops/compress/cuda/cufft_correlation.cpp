// Correlation with cuFFT, for whatever our own kernels cannot serve.

#include "ops/compress/cuda/correlation.h"

namespace pulsecomp::backend::cuda {
namespace {

constexpr std::size_t cufft_run_points = std::size_t{1} << 20;

class CufftCorrelation final : public Correlation {
public:
    CufftCorrelation(int size, std::size_t items, const Card& card)
        : size_(size), runs_(size, items, card), result_(runs_.signal.size()) {}

    std::vector<Sample> spectra(const Taps& taps) const override {
        return natural_spectra(taps, size_);
    }

    void enqueue(const Job& job, const float2* spectra, const Queue& queue) override {
        auto* signal = runs_.signal.get<float2>();
        auto* spectrum = runs_.spectrum.get<float2>();
        auto* result = result_.get<float2>();
        for_each_run(job, runs_.items, [&](const Job& run) {
            const auto pass = [&](const Kernel& kernel, const float2* from, float2* to,
                                  float2* mark, unsigned reference) {
                queue.launch(kernel, dim3(run.items * (size_ / pass_points)),
                             PassParams{{}, run, from, to, mark, spectra, size_, reference});
            };
            pass(gather_kernel(), nullptr, signal, spectrum, 0);
            runs_.plan.run(signal, spectrum, CUFFT_FORWARD, queue.stream);
            for (unsigned reference = 0; reference < run.bank; ++reference) {
                pass(multiply_kernel(), spectrum, signal, result, reference);
                runs_.plan.run(signal, result, CUFFT_INVERSE, queue.stream);
                pass(scatter_kernel(), result, nullptr, nullptr, reference);
            }
        });
    }

    std::size_t device_bytes() const override { return runs_.device_bytes() + result_.size(); }

private:
    int size_;
    CufftRuns runs_;
    Memory result_;
};

} // namespace

CufftRuns::CufftRuns(int size, std::size_t most, const Card& card)
    : items(std::clamp(cufft_run_points / size, 1UZ, most)),
      plan(size, static_cast<int>(items), 1, size, card.index),
      // cuFFT always transforms a full run, so what a shorter one leaves must be defined.
      signal(zeros_on_device(items * size * sizeof(Sample))), spectrum(signal.size()) {}

std::unique_ptr<Correlation> make_cufft(int size, const Card& card, std::size_t items) {
    return std::make_unique<CufftCorrelation>(size, items, card);
}

} // namespace pulsecomp::backend::cuda
