#include "device/cuda/step.h"
#include "ops/compress/cuda/card_windows.h"
#include "ops/compress/cuda/live_correlation.h"

namespace pulsecomp::backend::cuda {
namespace {

/// Pulses that share a filter are summed first, which saves their FFTs. Others are summed after.
enum class Summing { none, before, after };

Summing summing_for(const CompressPlan& plan) {
    if (plan.presum == 1) {
        return Summing::none;
    }
    return plan.filter_varies() ? Summing::after : Summing::before;
}

/// What is left of `plan` for the correlation, once summing is taken out.
CompressPlan without_summing(CompressPlan plan) {
    if (summing_for(plan) == Summing::before) {
        plan.input = InputFormat::cf32;
    } else if (summing_for(plan) == Summing::after) {
        plan.output = Output::complex;
        plan.rows *= plan.presum;
    }
    plan.presum = 1;
    return plan;
}

/// Values from one part of a port to the next.
std::int64_t part_distance(const Rows& rows, std::size_t value_bytes) {
    return (rows.data(1) - rows.data(0)) / static_cast<std::int64_t>(value_bytes);
}

class CompressKernels final : public Step {
public:
    CompressKernels(const CompressPlan& plan, const Card& card)
        : plan_(plan), summing_(summing_for(plan)) {
        const CompressPlan core = without_summing(plan);
        const auto [body, tail] = choose(core, card);
        blank_ = blank_job(core, body.size);
        method_ = body.name() + (tail ? " and " + tail->name() : "");
        sums_ = Memory(sizeof(Sample) * (summing_ == Summing::before  ? core.input_values()
                                         : summing_ == Summing::after ? core.output_values()
                                                                      : 0));
        if (plan.live) {
            live_.emplace(core, body, card);
        } else {
            stored_ =
                tail ? make_tailed(core, body, *tail, card) : make_correlation(core, body, card);
        }
        taps_.emplace(plan, live_ ? live_->stored_points() : body.size + (tail ? tail->size : 0));
        blank_.phases = taps_->phases();
    }

    void describe(StageInfo& info) const override {
        info.method = method_;
        info.hop = blank_.hop;
        info.device_bytes += taps_->bytes() + sums_.size() +
                             (live_ ? live_->device_bytes() : stored_->device_bytes());
    }

    std::function<void(cudaStream_t)> retune(const std::any& coefficients) override {
        const Taps& taps = *std::any_cast<const TapsPtr&>(coefficients);
        return taps_->upload(live_ ? live_->spectra(taps) : stored_->spectra(taps), taps);
    }

    void enqueue(const Batch& batch, const Queue& queue) override {
        const Rows& pulses = batch[port::pulses];
        const std::size_t channels = pulses.parts.size();
        // One launch takes all the channels only if their pulses lie back to back.
        const bool joined =
            channels == 1 || part_distance(pulses, size_of(plan_.input)) ==
                                 static_cast<std::int64_t>(pulses.count * pulses.stride);
        const LiveRows live = live_ ? live_rows(batch, queue) : LiveRows();
        for (std::size_t first = 0; first < (joined ? 1 : channels); ++first) {
            compress(job_for(batch, first), joined ? channels : 1, live, queue);
        }
        discard(batch, queue);
    }

private:
    /// Loses the batch's discarded pulses. Only detection has any, so nothing is presummed.
    static void discard(const Batch& batch, const Queue& queue) {
        const Rows& pulses = batch[port::pulses];
        for (const std::size_t row : batch.discarded) {
            batch[port::lost].data<std::uint64_t>()[row] = batch.serial;
            for (std::size_t channel = 0; channel < pulses.parts.size(); ++channel) {
                Sample* bins = batch[port::compressed].data<Sample>() +
                               (channel * pulses.count + row) * batch.bins;
                check(cudaMemsetAsync(bins, 0, batch.bins * sizeof(Sample), queue.stream),
                      "kernel");
            }
        }
    }

    Job job_for(const Batch& batch, std::size_t channel) const {
        const Rows& pulses = batch[port::pulses];
        const Rows& out = batch[port::compressed];
        const Rows& indices = batch[port::cycle_index];
        Job job = blank_;
        job.pitch = out.parts.size() > 1 && out.count == 1
                        ? part_distance(out, size_of(plan_.output))
                        : static_cast<std::int64_t>(batch.bins);
        job.in = pulses.data(channel);
        job.out = out.data() + channel * ceil_div(pulses.count, plan_.presum) * job.bank *
                                   job.pitch * size_of(plan_.output);
        job.stride = static_cast<std::int64_t>(pulses.stride);
        job.start = static_cast<int>(batch.start);
        job.samples = static_cast<int>(pulses.length);
        job.bins = static_cast<int>(batch.bins);
        job.rows = static_cast<unsigned>(pulses.count);
        job.first_channel =
            static_cast<unsigned>((batch.first_channel + channel) % job.filter_channels);
        job.first_index = static_cast<unsigned>(batch.first_pulse % job.period);
        job.indices = indices.parts.empty() ? nullptr : indices.data<unsigned>();
        if (plan_.zeroes_bad_samples) {
            job.lost = {batch[port::lost].data<std::uint64_t>(), batch.serial};
        }
        return job;
    }

    /// Null if every row takes the window of the taps.
    const float* window_table(const Batch& batch, const Queue& queue) {
        if (!batch.on_card || !plan_.live->follows_pulse()) {
            const Rows& table = batch[port::window_weights];
            return table.parts.empty() ? nullptr : table.data<float>();
        }
        if (!card_windows_) {
            card_windows_.emplace(plan_);
        }
        return card_windows_->lay(batch[port::references], queue);
    }

    LiveRows live_rows(const Batch& batch, const Queue& queue) {
        const float* table = window_table(batch, queue);
        LiveRows live;
        live.samples = batch[port::references].data();
        live.format = plan_.live->format;
        live.length = static_cast<unsigned>(plan_.taps.live_length);
        live.rows = static_cast<unsigned>(batch[port::references].count);
        live.weights = table != nullptr ? table : taps_->weights();
        live.windows = reinterpret_cast<const RowWindow*>(table);
        live.unit_peak = plan_.live->normalize == Normalize::peak;
        live.unit_noise = plan_.live->normalize == Normalize::noise;
        live.stored = taps_->spectra();
        live.lost = {batch[port::lost].data<std::uint64_t>(), batch.serial};
        return live;
    }

    void compress(Job job, std::size_t channels, const LiveRows& live, const Queue& queue) {
        const Job whole = job;
        if (summing_ == Summing::before) {
            sum({.in = job.in,
                 .out = sums_.get(),
                 .stride = job.stride,
                 .input = plan_.input,
                 .rows = job.rows,
                 .width = job.samples,
                 .line = job.samples,
                 .pitch = job.samples},
                channels, queue);
            job.in = sums_.get();
            job.stride = job.samples;
            job.rows = static_cast<unsigned>(ceil_div(job.rows, plan_.presum));
        } else if (summing_ == Summing::after) {
            job.out = sums_.get();
            job.pitch = job.bins;
        }
        job.count_items(static_cast<unsigned>(channels));
        if (live_) {
            live_->enqueue(job, live, queue);
        } else {
            stored_->enqueue(job, taps_->spectra(), queue);
        }
        if (summing_ == Summing::after) {
            const std::int64_t width = std::int64_t{job.bank} * job.bins;
            sum({.in = job.out,
                 .out = whole.out,
                 .stride = width,
                 .output = plan_.output,
                 .rows = job.rows,
                 .width = width,
                 .line = job.bins,
                 .pitch = whole.pitch},
                channels, queue);
        }
    }

    void sum(SumParams params, std::size_t channels, const Queue& queue) const {
        const std::size_t values = channels * ceil_div(params.rows, plan_.presum) * params.width;
        params.terms = static_cast<unsigned>(plan_.presum);
        params.values = static_cast<std::int64_t>(values);
        queue.launch(sum_kernel(), dim3(ceil_div(values, sum_kernel().threads)), params);
    }

    CompressPlan plan_;
    Summing summing_;
    Job blank_;
    std::string method_;
    Memory sums_;
    std::optional<DeviceTaps> taps_;
    /// It has one of these two.
    std::unique_ptr<Correlation> stored_;
    std::optional<LiveCorrelation> live_;
    std::optional<CardWindows> card_windows_;
};

} // namespace

std::shared_ptr<Step> make_compress_step(const CompressPlan& plan, const Card& card) {
    return std::make_shared<CompressKernels>(plan, card);
}

} // namespace pulsecomp::backend::cuda
