// References too long for one thread block. The split kernel has just enough segments in hand to
// fill the card, so that what passes between its phases stays in the L2 cache.

#include "device/cuda/tables.h"
#include "ops/compress/cuda/correlation.h"

namespace pulsecomp::backend::cuda {
namespace {

class SplitCorrelation final : public Correlation {
public:
    SplitCorrelation(const CompressPlan& plan, int size, const Card& card, std::size_t items)
        : kernel_(split_kernel(size)), outer_twiddles_(on_device(twiddle_table(kernel_.outer))),
          inner_twiddles_(on_device(twiddle_table(kernel_.shape))),
          tiles_(size / (kernel_.threads * kernel_.shape.points)),
          run_items_(items_per_launch(plan.taps.bank * size, card)) {
        // By a slot's next turn, its last should have left the card.
        const std::size_t wave = std::size_t{fit(kernel_, card)} * card.multiprocessors;
        slots_ = std::min(items * plan.taps.bank, (4 * wave + 2 * tiles_) / (3 * tiles_));
        slots_ = std::max<std::size_t>(slots_, 1);
        let_start_early(kernel_);
        spectrum_ = Memory(slots_ * size * sizeof(Sample));
        filtered_ = Memory(plan.taps.bank > 1 ? spectrum_.size() : 0);
        counters_ = on_device(std::vector<unsigned>((1 + slots_) * counter_pitch));
    }

    std::vector<Sample> spectra(const Taps& taps) const override {
        return arranged_spectra(taps, kernel_.shape, kernel_.outer);
    }

    void enqueue(const Job& job, const float2* spectra, const Queue& queue) override {
        for_each_run(job, run_items_, [&](const Job& run) {
            SplitParams p{{},
                          run,
                          outer_twiddles_.get<float2>(),
                          inner_twiddles_.get<float2>(),
                          reinterpret_cast<const float4*>(spectra),
                          spectrum_.get<float2>(),
                          (run.bank > 1 ? filtered_ : spectrum_).get<float2>(),
                          counters_.get<unsigned>()};
            // A bank shares each forward transform, unless that would leave slots idle.
            p.references = ceil_div(run.bank, ceil_div(slots_, run.items));
            p.groups = ceil_div(run.bank, p.references);
            const std::size_t rounds = ceil_div(p.units(), slots_);
            p.slots = ceil_div(p.units(), rounds);
            p.stagger = rounds * p.references > 1 && p.slots >= 3 ? 3 : 1;
            const std::size_t steps = rounds * p.phases() + p.stagger - 1;
            queue.launch(kernel_, dim3(steps * p.slots * tiles_), p);
        });
    }

    std::size_t device_bytes() const override {
        return spectrum_.size() + filtered_.size() + outer_twiddles_.size() +
               inner_twiddles_.size();
    }

private:
    Kernel kernel_;
    Memory outer_twiddles_;
    Memory inner_twiddles_;
    std::size_t tiles_; ///< Thread blocks for each phase.
    std::size_t run_items_;
    std::size_t slots_ = 1;
    Memory spectrum_;
    Memory filtered_; ///< For a bank; one reference is applied in place.
    Memory counters_;
};

} // namespace

std::unique_ptr<Correlation> make_split(const CompressPlan& plan, int size, const Card& card,
                                        std::size_t items) {
    return std::make_unique<SplitCorrelation>(plan, size, card, items);
}

} // namespace pulsecomp::backend::cuda
