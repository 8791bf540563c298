// Compression, Doppler and CFAR in one trip to the card.

#include "device/cuda/caller_streams.h"
#include "device/cuda/step.h"
#include "ops/cfar/cuda/step.h"

#include <cstring>
#include <stdexcept>

namespace pulsecomp::backend::cuda {
namespace {

class MapComputation final : public Computation {
public:
    MapComputation(MapPlan plan, const Card& card) : plan_(std::move(plan)) {
        info_ = {{Device::Kind::cuda, card.index}, card.name, "cfar"};
        if (plan_.compress) {
            compression_ = make_compression(*plan_.compress, card);
            compressed_ = Memory(plan_.compress->output_bytes());
            lost_ =
                on_device(std::vector<std::uint64_t>(plan_.thresholds ? plan_.compress->rows : 0));
            doppler_.emplace(plan_, card);
            info_ = compression_->info();
            info_.method += ", Doppler " + doppler_->method();
            info_.device_bytes += compressed_.size() + doppler_->device_bytes();
        }
        if (plan_.thresholds) {
            cfar_.emplace(plan_, card);
            info_.device_bytes += cfar_->device_bytes();
        }
    }

    StageInfo info() const override { return info_; }

    std::function<void(cudaStream_t)> retune(const Taps& taps) override {
        return compression_ ? compression_->retune(taps) : [](cudaStream_t) {};
    }

    void enqueue(const DeviceBatch& batch, const Queue& queue) override {
        begin_batch();
        const std::size_t intervals = (batch.pulses - plan_.rows) / plan_.step + 1;
        auto* reports = static_cast<std::byte*>(batch.out);
        compress(batch, queue);
        process(batch.pulses, compression_ ? reports + reports_bytes(intervals) : batch.in,
                intervals * plan_.cells(), reports, true, queue);
    }

    void begin_batch() { ++batches_; }

    /// Compresses some channels of a batch, from its `first_channel` on.
    void compress(DeviceBatch batch, const Queue& queue) {
        if (compression_) {
            batch.out =
                compressed_.get<Sample>() + batch.first_channel * batch.pulses * plan_.columns;
            batch.lost = lost_pulses();
            compression_->enqueue(batch, queue);
        }
    }

    /// Makes the maps at `power`, unless they are the input, and reports on them.
    void process(std::size_t pulses, const void* power, std::size_t group_pitch, std::byte* reports,
                 bool clear_rest, const Queue& queue) const {
        const auto narrow = [](std::size_t count) { return static_cast<int>(count); };
        const std::size_t intervals = (pulses - plan_.rows) / plan_.step + 1;
        MapLayout layout{compressed_.get<float2>(),
                         static_cast<float*>(const_cast<void*>(power)),
                         static_cast<std::int64_t>(pulses * plan_.columns),
                         static_cast<std::int64_t>(group_pitch),
                         narrow(plan_.rows),
                         narrow(plan_.columns),
                         narrow(plan_.step),
                         narrow(plan_.looks),
                         narrow(intervals),
                         narrow(plan_.groups * intervals),
                         narrow(plan_.window.size()),
                         narrow(plan_.canceller.size())};
        std::ranges::copy(plan_.canceller, layout.canceller);
        if (doppler_) {
            doppler_->enqueue(layout, queue);
        }
        if (cfar_) {
            cfar_->enqueue(layout, lost_pulses(), reports, clear_rest, queue);
        }
    }

    std::size_t reports_bytes(std::size_t intervals) const {
        return cfar_ ? plan_.groups * intervals * plan_.report_bytes() : 0;
    }
    std::size_t maps_bytes(std::size_t maps) const {
        return compression_ ? maps * plan_.cells() * sizeof(float) : 0;
    }
    std::size_t piece_bytes(const Batch& batch, std::size_t piece) const override {
        return piece == 0 ? reports_bytes(plan_.intervals_in(batch))
                          : maps_bytes(plan_.intervals_in(batch));
    }

private:
    LostPulses lost_pulses() const { return {lost_.get<std::uint64_t>(), batches_}; }

    MapPlan plan_;
    StageInfo info_;
    std::unique_ptr<Computation> compression_;
    Memory compressed_, lost_;
    std::uint64_t batches_ = 0;
    std::optional<DopplerStep> doppler_;
    std::optional<CfarStep> cfar_;
};

class StreamMapStage final : public DeviceMapStage {
public:
    StreamMapStage(const MapPlan& plan, const Taps& taps, const Card& card)
        : plan_(plan), device_(card.index), computation_(plan, card),
          reports_(computation_.reports_bytes(plan.intervals), Memory::Kind::pinned),
          maps_(plan.thresholds ? computation_.maps_bytes(plan.groups * plan.intervals) : 0),
          streams_(card.index) {
        const auto install = computation_.retune(taps);
        streams_.run(streams_.own().get(), [&](const Queue& queue) { install(queue.stream); });
        streams_.finish();
    }
    StageInfo info() const override {
        StageInfo info = computation_.info();
        info.host_bytes += reports_.size();
        info.device_bytes += maps_.size();
        return info;
    }

    void run(const Batch& batch, void* stream) override {
        const std::size_t sample_bytes =
            plan_.compress ? size_of(plan_.compress->input) : sizeof(float);
        if (reinterpret_cast<std::uintptr_t>(batch.in[0]) % sample_bytes != 0) {
            throw std::invalid_argument("an array on the GPU must be aligned to its sample size");
        }
        const CardScope scope(device_);
        const std::size_t intervals = plan_.intervals_in(batch);
        const void* power = !plan_.compress        ? batch.in[0]
                            : batch.out.size() > 1 ? batch.out[1]
                                                   : maps_.get();
        const std::size_t group_pitch = batch.out.size() > 2 ? static_cast<float*>(batch.out[2]) -
                                                                   static_cast<float*>(batch.out[1])
                                                             : intervals * plan_.cells();
        streams_.run(stream, [&](const Queue& queue) {
            computation_.begin_batch();
            for (std::size_t channel = 0; channel < batch.in.size(); ++channel) {
                computation_.compress({batch.in[channel], nullptr, 1, batch.pulses, batch.stride,
                                       batch.samples, batch.start, batch.bins, batch.bins, channel,
                                       nullptr, batch.turns.empty() ? 0 : batch.turns[0]},
                                      queue);
            }
            computation_.process(batch.pulses, power, group_pitch, reports_.get(), false, queue);
        });
        if (!plan_.thresholds) {
            return;
        }
        streams_.finish();
        for (std::size_t map = 0; map < plan_.groups * intervals; ++map) {
            const auto* found =
                reinterpret_cast<Report*>(reports_.get() + map * plan_.report_bytes());
            std::memcpy(&plan_.report(batch, map), found,
                        sizeof(Report) +
                            std::min<std::size_t>(found->found, plan_.cap) * sizeof(Hit));
        }
    }

private:
    MapPlan plan_;
    int device_;
    MapComputation computation_;
    Memory reports_;
    Memory maps_; ///< For a caller who wants none.
    CallerStreams streams_;
};

} // namespace

std::unique_ptr<Stage> make_stage(const MapPlan& plan, int device) {
    const Card card = usable_card(device);
    const CardScope scope(device);
    collect();
    auto computation = std::make_unique<MapComputation>(plan, card);
    const std::size_t output_bytes = computation->reports_bytes(plan.intervals) +
                                     computation->maps_bytes(plan.groups * plan.intervals);
    // Power maps cross the link as real samples do.
    Plan powers;
    powers.input = InputFormat::rf32;
    powers.rows = plan.intervals * plan.rows;
    powers.bins = plan.columns;
    powers.slots = plan.slots;
    powers.threads = plan.threads;
    return make_transfer_stage(std::move(computation), plan.compress.value_or(powers), output_bytes,
                               card);
}

std::unique_ptr<DeviceMapStage> make_device_stage(const MapPlan& plan, const Taps& taps,
                                                  int device) {
    const Card card = usable_card(device);
    const CardScope scope(device);
    return std::make_unique<StreamMapStage>(plan, taps, card);
}

void download(void* to, const void* from, std::size_t bytes, int device) {
    const CardScope scope(device);
    const Stream stream;
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream.get()), "download");
    check(cudaStreamSynchronize(stream.get()), "download");
}

} // namespace pulsecomp::backend::cuda
