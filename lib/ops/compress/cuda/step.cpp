#include "device/cuda/step.h"
#include "device/cuda/staging.h"
#include "ops/compress/cuda/correlation.h"

namespace pulsecomp::backend::cuda {
namespace {

/// Pulses that share a reference are summed first, which saves their FFTs. Others are summed after.
enum class Summing { none, before, after };

Summing summing_for(const Plan& plan) {
    if (plan.presum == 1) {
        return Summing::none;
    }
    return plan.taps.cycle == 1 ? Summing::before : Summing::after;
}

/// What is left of `plan` for the correlation, once summing is taken out.
Plan without_summing(Plan plan) {
    if (summing_for(plan) == Summing::before) {
        plan.input = InputFormat::cf32;
    } else if (summing_for(plan) == Summing::after) {
        plan.output = Output::complex;
        plan.rows *= plan.presum;
    }
    plan.presum = 1;
    return plan;
}

class Compression final : public Computation {
public:
    Compression(const Plan& plan, const Card& card) : plan_(plan), summing_(summing_for(plan)) {
        const Plan core = without_summing(plan);
        const auto [body, tail] = choose(core, card);
        blank_ = blank_job(core, body.size);
        spectra_ =
            Memory(plan.taps.count() * (body.size + (tail ? tail->size : 0)) * sizeof(Sample));
        sums_ = Memory(summing_ == Summing::before  ? core.input_bytes()
                       : summing_ == Summing::after ? core.output_bytes()
                                                    : 0);
        correlation_ =
            tail ? make_tailed(core, body, *tail, card) : make_correlation(core, body, card);
        info_.method = body.name() + (tail ? " and " + tail->name() : "");
        info_.device = {Device::Kind::cuda, card.index};
        info_.device_name = card.name;
        info_.hop = blank_.hop;
        info_.device_bytes = spectra_.size() + sums_.size() + correlation_->device_bytes();
    }

    StageInfo info() const override { return info_; }

    std::function<void(cudaStream_t)> retune(const Taps& taps) override {
        return spectra_upload(correlation_->spectra(taps), spectra_);
    }

    void enqueue(const DeviceBatch& batch, const Queue& queue) override {
        const auto sums = static_cast<std::int64_t>(ceil_div(batch.pulses, plan_.presum));
        Job job = job_for(batch);
        if (summing_ == Summing::before) {
            sum({{},
                 job.in,
                 sums_.get(),
                 job.stride,
                 plan_.input,
                 Output::complex,
                 job.rows,
                 0,
                 job.samples,
                 0,
                 job.samples,
                 job.samples},
                batch, queue);
            job.in = sums_.get();
            job.stride = job.samples;
            job.rows = static_cast<unsigned>(sums);
        } else if (summing_ == Summing::after) {
            job.out = sums_.get();
            job.pitch = job.bins;
        }
        job.count_items(static_cast<unsigned>(batch.channels));
        correlation_->enqueue(job, spectra_.get<float2>(), queue);
        if (summing_ == Summing::after) {
            const std::int64_t width = std::int64_t{job.bank} * job.bins;
            sum({{},
                 job.out,
                 batch.out,
                 width,
                 InputFormat::cf32,
                 plan_.output,
                 job.rows,
                 0,
                 width,
                 0,
                 job.bins,
                 static_cast<std::int64_t>(batch.pitch)},
                batch, queue);
        }
    }

    std::size_t piece_bytes(const Batch& batch, std::size_t /*piece*/) const override {
        return output_piece_bytes(plan_, batch);
    }

private:
    Job job_for(const DeviceBatch& batch) const {
        Job job = blank_;
        job.in = batch.in;
        job.out = batch.out;
        job.stride = static_cast<std::int64_t>(batch.stride);
        job.pitch = static_cast<std::int64_t>(batch.pitch);
        job.start = static_cast<int>(batch.start);
        job.samples = static_cast<int>(batch.samples);
        job.bins = static_cast<int>(batch.bins);
        job.rows = static_cast<unsigned>(batch.pulses);
        job.first_channel = static_cast<unsigned>(batch.first_channel % job.filter_channels);
        job.first_turn = static_cast<unsigned>(batch.first_turn);
        job.turns = batch.turns;
        job.lost = batch.lost;
        return job;
    }

    void sum(SumParams params, const DeviceBatch& batch, const Queue& queue) const {
        const std::size_t values =
            batch.channels * ceil_div(batch.pulses, plan_.presum) * params.width;
        params.terms = static_cast<unsigned>(plan_.presum);
        params.values = static_cast<std::int64_t>(values);
        queue.launch(sum_kernel(), dim3(ceil_div(values, sum_kernel().threads)), params);
    }

    Plan plan_;
    Summing summing_;
    Job blank_;
    Memory spectra_;
    Memory sums_;
    std::unique_ptr<Correlation> correlation_;
    StageInfo info_;
};

} // namespace

std::unique_ptr<Computation> make_compression(const Plan& plan, const Card& card) {
    return std::make_unique<Compression>(plan, card);
}

std::unique_ptr<Stage> make_stage(const Plan& plan, int device) {
    const Card card = usable_card(device);
    const CardScope scope(device);
    collect();
    if (auto stage = make_mailbox_stage(plan, card)) {
        return stage;
    }
    return make_transfer_stage(make_compression(plan, card), plan, plan.output_bytes(), card);
}

} // namespace pulsecomp::backend::cuda
