#include "device/cuda/tables.h"
#include "ops/compress/cuda/correlation.h"

namespace pulsecomp::backend::cuda {
namespace {

class FusedCorrelation final : public Correlation {
public:
    FusedCorrelation(int size, Fused variant, const Card& card) : pass_(size, variant, card) {}

    std::vector<Sample> spectra(const Taps& taps) const override {
        return arranged_spectra(taps, pass_.kernel().shape);
    }
    void enqueue(const Job& job, const float2* spectra, const Queue& queue) override {
        pass_.enqueue(job, spectra, queue);
    }
    std::size_t device_bytes() const override { return pass_.device_bytes(); }

private:
    FusedPass pass_;
};

} // namespace

FusedPass::FusedPass(int size, Fused variant, const Card& card)
    : kernel_(fused_kernel(size, variant)), twiddles_(on_device(twiddle_table(kernel_.shape))),
      wave_(fit(kernel_, card) * card.multiprocessors), card_(card) {
    if (variant != Fused::mailbox) {
        let_start_early(kernel_);
    }
}

FusedParams FusedPass::params(const Job& job, const float2* spectra) const {
    const auto bytes = static_cast<int>(size_of(job.input));
    // Far enough ahead to hide DRAM's latency, and near enough for the lines to outlast the wait.
    const std::int64_t items = wave_ * kernel_.transforms() / 2;
    const std::int64_t ahead =
        items >= job.segments ? items / job.segments * job.stride : items * job.hop;
    const std::int64_t last_row = (job.first_item + job.items - 1) / job.segments;
    return {{},
            job,
            twiddles_.get<float2>(),
            reinterpret_cast<const float4*>(spectra),
            ahead * bytes,
            (last_row * job.stride + job.samples) * bytes,
            bytes};
}

void FusedPass::enqueue(const Job& job, const float2* spectra, const Queue& queue) const {
    for_each_run(job, items_per_launch(std::size_t{job.bank} * kernel_.shape.size, card_),
                 [&](const Job& run) {
                     const std::size_t blocks = ceil_div(run.items, kernel_.transforms());
                     // A bank shares each forward transform, unless that would leave the card idle.
                     const std::size_t groups =
                         std::min<std::size_t>(job.bank, ceil_div(2 * wave_, blocks));
                     queue.launch(kernel_, dim3(blocks, groups), params(run, spectra));
                 });
}

void FusedPass::enqueue(const Job& job, const LiveRows& live, const Queue& queue) const {
    const unsigned rows_ahead = ceil_div(wave_ * kernel_.transforms() / 2, job.segments);
    for_each_run(job, items_per_launch(kernel_.shape.size, card_), [&](const Job& run) {
        queue.launch(kernel_, dim3(ceil_div(run.items, kernel_.transforms())),
                     LiveParams{params(run, live.stored), live, rows_ahead,
                                static_cast<int>(size_of(live.format))});
    });
}

std::unique_ptr<Correlation> make_fused(const CompressPlan& plan, int size, const Card& card) {
    return std::make_unique<FusedCorrelation>(
        size, plan.taps.bank > 1 ? Fused::bank : Fused::single, card);
}

} // namespace pulsecomp::backend::cuda
