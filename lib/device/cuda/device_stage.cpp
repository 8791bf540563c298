// Compression of arrays that are already on the GPU, on the caller's stream.

#include "device/cuda/caller_streams.h"
#include "device/cuda/step.h"

#include <stdexcept>

namespace pulsecomp::backend::cuda {
namespace {

class StreamStage final : public DeviceStage {
public:
    StreamStage(const Plan& plan, const Taps& taps, const Card& card)
        : plan_(plan), device_(card.index), computation_(make_compression(plan, card)) {
        computation_->retune(taps)(streams_.own().get());
    }

    StageInfo info() const override { return computation_->info(); }

    void enqueue(const Batch& batch, std::size_t first_turn, void* stream) override {
        if (reinterpret_cast<std::uintptr_t>(batch.in[0]) % size_of(plan_.input) != 0 ||
            reinterpret_cast<std::uintptr_t>(batch.out[0]) % size_of(plan_.output) != 0) {
            throw std::invalid_argument("an array on the GPU must be aligned to its sample size");
        }
        const CardScope scope(device_);
        const std::size_t pitch =
            batch.out.size() == 1
                ? batch.bins
                : (static_cast<std::byte*>(batch.out[1]) - static_cast<std::byte*>(batch.out[0])) /
                      size_of(plan_.output);
        streams_.run(stream, [&](const Queue& queue) {
            computation_->enqueue({batch.in[0], batch.out[0], 1, batch.pulses, batch.stride,
                                   batch.samples, batch.start, batch.bins, pitch,
                                   batch.first_channel, nullptr, first_turn},
                                  queue);
        });
    }

    void run_from_host(const Batch& batch, Seconds deadline) override {
        const CardScope scope(device_);
        const Memory in =
            on_device(batch.in[0], batch.pulses * batch.stride * size_of(plan_.input));
        const Memory out = on_device(batch.out[0], computation_->piece_bytes(batch, 0));
        Batch there = batch;
        there.in = {in.get()};
        there.out = {out.get()};
        enqueue(there, 0, streams_.own().get());
        if (!streams_.own().settle(deadline)) {
            streams_.own().abandon();
            fail(cudaErrorTimeout, "self-test");
        }
        check(cudaMemcpyAsync(batch.out[0], out.get(), out.size(), cudaMemcpyDeviceToHost,
                              streams_.own().get()),
              "self-test");
        streams_.finish();
    }

private:
    Plan plan_;
    int device_;
    std::unique_ptr<Computation> computation_;
    CallerStreams streams_{device_};
};

} // namespace

std::unique_ptr<DeviceStage> make_device_stage(const Plan& plan, const Taps& taps, int device) {
    const Card card = usable_card(device);
    const CardScope scope(device);
    return std::make_unique<StreamStage>(plan, taps, card);
}

} // namespace pulsecomp::backend::cuda
