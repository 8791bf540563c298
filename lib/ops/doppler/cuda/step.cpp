// The Doppler step on a GPU: one kernel where it fits, and else cuFFT between two passes.

#include "device/cuda/step.h"

#include "device/cuda/cufft_plan.h"
#include "device/cuda/tables.h"
#include "ops/doppler/cuda/layout.h"

#include <fmt/core.h>

#include <bit>

namespace pulsecomp::backend::cuda {
namespace {

std::vector<Sample> chirp_spectrum(std::size_t rows, FftShape shape) {
    const std::vector<Sample> chirp = bluestein_spectrum(rows, shape.size);
    std::vector<Sample> arranged(shape.size);
    for (int position = 0; position < shape.size; ++position) {
        arranged[position % shape.points * shape.threads() + position / shape.points] =
            chirp[shape.frequency(position)];
    }
    return arranged;
}

class DopplerStep final : public Step {
public:
    DopplerStep(const DopplerPlan& plan, const Card& card);

    void describe(StageInfo& info) const override {
        info.method += cufft_ ? ", Doppler cufft"
                              : fmt::format(", Doppler {} {}",
                                            chirp_spectrum_.size() > 0 ? "bluestein" : "fused",
                                            kernel_.shape.size);
        info.device_bytes += signal_.size() + spectrum_.size();
    }
    void enqueue(const Batch& batch, const Queue& queue) override;

private:
    const DopplerPlan plan_;
    Kernel kernel_;
    Memory weights_, twiddles_, chirp_spectrum_;
    std::size_t width_ = 0; ///< As DopplerParams::width.
    Memory signal_, spectrum_;
    std::optional<CufftPlan> cufft_;
};

DopplerStep::DopplerStep(const DopplerPlan& plan, const Card& card) : plan_(plan) {
    const std::size_t rows = plan.rows;
    bool chirp = !std::has_single_bit(rows) || rows < smallest_doppler;
    std::size_t size =
        chirp ? std::max<std::size_t>(std::bit_ceil(2 * rows), smallest_doppler) : rows;
    kernel_ = doppler_kernel(static_cast<int>(size), chirp);
    if (plan.method == Method::cufft || kernel_.function == nullptr || fit(kernel_, card) == 0) {
        chirp = false;
        size = rows;
        width_ = plan.groups * plan.looks * plan.intervals * plan.columns;
        if (rows * width_ > INT32_MAX) {
            throw does_not_fit(
                fmt::format("{} cells are too many for one cuFFT plan", rows * width_));
        }
        signal_ = Memory(rows * width_ * sizeof(Sample));
        spectrum_ = Memory(signal_.size());
        cufft_.emplace(static_cast<int>(rows), static_cast<int>(width_), static_cast<int>(width_),
                       1, card.index);
    } else {
        twiddles_ = on_device(twiddle_table(kernel_.shape));
        chirp_spectrum_ = chirp ? on_device(chirp_spectrum(rows, kernel_.shape)) : Memory();
    }
    std::vector<Sample> weights(size);
    for (std::size_t n = 0; n < plan.window.size(); ++n) {
        weights[n] =
            Sample(static_cast<double>(plan.window[n]) * share_of_turn(n * (rows / 2), rows) *
                   (chirp ? std::conj(bluestein_chirp(n, rows)) : 1));
    }
    weights_ = on_device(weights);
}

void DopplerStep::enqueue(const Batch& batch, const Queue& queue) {
    const MapLayout layout = layout_of(plan_, batch);
    DopplerParams params{{},
                         layout,
                         weights_.get<float2>(),
                         twiddles_.get<float2>(),
                         chirp_spectrum_.get<float2>(),
                         signal_.get<float2>(),
                         spectrum_.get<float2>(),
                         static_cast<std::int64_t>(width_)};
    if (!cufft_) {
        for (; params.look < layout.looks; ++params.look) {
            queue.launch(kernel_,
                         dim3(layout.maps * ceil_div(layout.columns, kernel_.transforms())),
                         params);
        }
        return;
    }
    const auto pass = [&](const Kernel& kernel, std::size_t width) {
        queue.launch(kernel, dim3(ceil_div(layout.rows * width, kernel.threads)), params);
    };
    pass(doppler_window_kernel(), width_);
    cufft_->run(params.signal, params.spectrum, CUFFT_FORWARD, queue.stream);
    pass(doppler_power_kernel(), static_cast<std::size_t>(layout.maps) * layout.columns);
}

} // namespace

MapLayout layout_of(const MapShape& shape, const Batch& batch) {
    const Rows& maps = batch[port::maps];
    return {.power = maps.data<float>(),
            .group_pitch = maps.parts.size() > 1
                               ? maps.data<float>(1) - maps.data<float>(0)
                               : static_cast<std::int64_t>(maps.count * shape.columns),
            .rows = static_cast<int>(shape.rows),
            .columns = static_cast<int>(shape.columns),
            .intervals = static_cast<int>(shape.intervals_in(batch)),
            .maps = static_cast<int>(shape.maps_in(batch))};
}

MapLayout layout_of(const DopplerPlan& plan, const Batch& batch) {
    MapLayout layout = layout_of(static_cast<const MapShape&>(plan), batch);
    layout.pulses = batch[port::compressed].data<float2>();
    layout.channel_pitch =
        static_cast<std::int64_t>(plan.pulses_in(layout.intervals) * plan.columns);
    layout.step = static_cast<int>(plan.step);
    layout.looks = static_cast<int>(plan.looks);
    layout.length = static_cast<int>(plan.window.size());
    layout.taps = static_cast<int>(plan.canceller.size());
    std::ranges::copy(plan.canceller, layout.canceller);
    return layout;
}

std::shared_ptr<Step> make_doppler_step(const DopplerPlan& plan, const Card& card) {
    return std::make_shared<DopplerStep>(plan, card);
}

} // namespace pulsecomp::backend::cuda
