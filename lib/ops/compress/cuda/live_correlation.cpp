#include "ops/compress/cuda/live_correlation.h"

#include "device/cuda/tables.h"

namespace pulsecomp::backend::cuda {

LiveCorrelation::LiveCorrelation(const CompressPlan& plan, const Choice& choice, const Card& card)
    : choice_(choice), card_(card), flat_(plan.taps.stored_length() == 1) {
    if (choice.live_in_kernel) {
        fused_.emplace(choice.size, Fused::live, card);
        return;
    }
    const std::size_t count = live_spectra(plan);
    correlation_ = make_correlation(plan, choice, card);
    made_ = Memory(count * choice.size * sizeof(Sample));
    if (choice.kind == Choice::Kind::fused) {
        fused_.emplace(choice.size, Fused::spectra, card);
        return;
    }
    // No tile is smaller than a pass's.
    shares_ = Memory(count * (choice.size / pass_points) * sizeof(Power));
    if (choice.kind == Choice::Kind::cufft) {
        cufft_.emplace(choice.size, count, card);
        return;
    }
    split_ = split_live_kernels(choice.size);
    for (Kernel* kernel : {&split_.columns, &split_.rows}) {
        fit(*kernel, card);
        let_start_early(*kernel);
    }
    outer_twiddles_ = on_device(twiddle_table(split_.columns.outer));
    inner_twiddles_ = on_device(twiddle_table(split_.rows.shape));
}

std::vector<Sample> LiveCorrelation::spectra(const Taps& taps) const {
    if (flat_) {
        return natural_spectra(taps, 1);
    }
    return correlation_ ? correlation_->spectra(taps)
                        : arranged_spectra(taps, fused_->kernel().shape);
}

std::size_t LiveCorrelation::device_bytes() const {
    return made_.size() + shares_.size() + outer_twiddles_.size() + inner_twiddles_.size() +
           (correlation_ ? correlation_->device_bytes() : 0) +
           (fused_ ? fused_->device_bytes() : 0) + (cufft_ ? cufft_->device_bytes() : 0);
}

/// An item of `items` is one row of references for one channel's stored filter.
void LiveCorrelation::make_spectra(const Job& items, const LiveRows& live,
                                   const Queue& queue) const {
    if (fused_) {
        fused_->enqueue(items, live, queue);
    } else if (cufft_) {
        for_each_run(items, cufft_->items, [&](const Job& run) {
            auto* signal = cufft_->signal.get<float2>();
            auto* spectrum = cufft_->spectrum.get<float2>();
            const dim3 grid(run.items * (choice_.size / pass_points));
            queue.launch(
                gather_references_kernel(), grid,
                LivePassParams{{{}, run, nullptr, signal, spectrum, nullptr, choice_.size}, live});
            cufft_->plan.run(signal, spectrum, CUFFT_FORWARD, queue.stream);
            queue.launch(match_references_kernel(), grid,
                         LivePassParams{{{},
                                         run,
                                         spectrum,
                                         live.made + std::size_t{run.first_item} * choice_.size,
                                         nullptr,
                                         live.stored,
                                         choice_.size},
                                        live});
        });
    } else {
        for_each_run(items, items_per_launch(choice_.size, card_), [&](const Job& run) {
            const dim3 grid(run.items *
                            (choice_.size / (split_.rows.threads * split_.rows.shape.points)));
            LiveParams params{{{},
                               run,
                               outer_twiddles_.get<float2>(),
                               reinterpret_cast<const float4*>(live.stored)},
                              live};
            queue.launch(split_.columns, grid, params);
            params.twiddles = inner_twiddles_.get<float2>();
            queue.launch(split_.rows, grid, params);
        });
    }
}

void LiveCorrelation::enqueue(Job job, LiveRows live, const Queue& queue) {
    live.first_channel = job.first_channel;
    live.filter_channels = job.filter_channels;
    live.flat = flat_;
    live.per_point = 1 / static_cast<float>(choice_.size);
    if (!correlation_) {
        fused_->enqueue(job, live, queue);
        return;
    }
    live.made = made_.get<float2>();
    live.shares = shares_.get<Power>();
    job.filter_channels = std::min(job.filter_channels, job.channels());
    job.first_channel = 0;
    job.cycle = job.period = live.rows;
    Job items;
    items.items = job.filter_channels * live.rows;
    make_spectra(items, live, queue);
    correlation_->enqueue(job, live.made, queue);
}

} // namespace pulsecomp::backend::cuda
