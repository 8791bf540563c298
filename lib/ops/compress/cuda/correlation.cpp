#include "ops/compress/cuda/correlation.h"

namespace pulsecomp::backend::cuda {

Job blank_job(const CompressPlan& plan, std::size_t fft_size) {
    Job job;
    job.input = plan.input;
    job.output = plan.output;
    job.length = static_cast<int>(plan.taps.length);
    job.bank = static_cast<unsigned>(plan.taps.bank);
    job.cycle = static_cast<unsigned>(plan.taps.cycle);
    job.period = static_cast<unsigned>(plan.taps.period());
    job.filter_channels = static_cast<unsigned>(plan.taps.channels);
    job.hop = static_cast<int>(hop_for(plan, fft_size));
    return job;
}

std::unique_ptr<Correlation> make_correlation(const CompressPlan& plan, const Choice& choice,
                                              const Card& card) {
    const std::size_t items =
        plan.channels * plan.rows * ceil_div(plan.bins, hop_for(plan, choice.size));
    switch (choice.kind) {
    case Choice::Kind::fused: return make_fused(plan, choice.size, card);
    case Choice::Kind::split: return make_split(plan, choice.size, card, items);
    default: return make_cufft(choice.size, card, items);
    }
}

} // namespace pulsecomp::backend::cuda
