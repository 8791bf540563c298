// The stage for arrays that are already on the GPU, which works on the caller's stream.

#include "device/cuda/caller_streams.h"
#include "device/cuda/step.h"

#include <stdexcept>

namespace pulsecomp::backend::cuda {
namespace {

class StreamStage final : public DeviceStage {
public:
    StreamStage(const Operation& operation, const Card& card)
        : device_(card.index), waits_(operation.has(Port::Role::report)),
          chain_(operation, card, false) {
        chain_.retune(operation.coefficients())(streams_.own().get());
    }

    StageInfo info() const override {
        StageInfo info = chain_.info();
        for (const Memory& memory : unwanted_) {
            info.device_bytes += memory.size();
        }
        return info;
    }

    void run(Batch& batch, void* stream) override {
        const CardScope scope(device_);
        enqueue(batch, stream);
        if (waits_) {
            streams_.finish();
        }
    }

    void run_from_host(Batch& batch, Seconds deadline) override {
        const CardScope scope(device_);
        const Batch on_host = batch;
        std::array<Memory, most_port_names> copies;
        for (const Port& port : chain_.ports()) {
            if (Rows& rows = batch[port.name]; !rows.parts.empty()) {
                const std::byte* first = rows.data();
                const Memory& copy = copies[port.name.index] =
                    on_device(first, rows.values() * port.value_bytes);
                for (void*& part : rows.parts) {
                    part = copy.get() + (static_cast<std::byte*>(part) - first);
                }
            }
        }
        enqueue(batch, streams_.own().get());
        if (!streams_.own().settle(deadline)) {
            streams_.own().abandon();
            fail(cudaErrorTimeout, "self-test");
        }
        for (const Port& port : chain_.ports()) {
            batch[port.name].parts = on_host[port.name].parts;
            if (const Memory& copy = copies[port.name.index]; port.is_output() && copy.size() > 0) {
                download(batch[port.name].data(), copy.get(), copy.size(), device_,
                         streams_.own().get());
            }
        }
        streams_.finish();
    }

private:
    void enqueue(Batch& batch, void* stream) {
        for (const Port& port : chain_.ports()) {
            Rows& rows = batch[port.name];
            if (!rows.parts.empty()) {
                if (reinterpret_cast<std::uintptr_t>(rows.data()) % port.value_bytes != 0) {
                    throw std::invalid_argument(
                        std::string("an array on the GPU must be aligned to its sample size, and "
                                    "that of the ") +
                        port.name.text + " is not");
                }
            } else if (port.role == Port::Role::optional_output) {
                Memory& memory = unwanted_[port.name.index];
                if (memory.size() == 0) {
                    memory = Memory(port.bytes());
                }
                rows.own = memory.get();
            }
        }
        streams_.run(stream, [&](const Queue& queue) { chain_.enqueue(0, batch, batch, queue); });
    }

    int device_;
    bool waits_;
    Chain chain_;
    /// For optional outputs, from the first call that leaves them out.
    std::array<Memory, most_port_names> unwanted_;
    CallerStreams streams_{device_};
};

} // namespace

std::unique_ptr<DeviceStage> make_device_stage(const Operation& operation, int device) {
    const Card card = usable_card(device);
    const CardScope scope(device);
    return std::make_unique<StreamStage>(operation, card);
}

void download(void* to, const void* from, std::size_t bytes, int device, void* stream,
              std::size_t rows, std::size_t pitch) {
    const CardScope scope(device);
    const auto after = static_cast<cudaStream_t>(stream);
    refuse_capture(after);
    check(rows == 1 || pitch == bytes
              ? cudaMemcpyAsync(to, from, rows * bytes, cudaMemcpyDefault, after)
              : cudaMemcpy2DAsync(to, bytes, from, pitch, bytes, rows, cudaMemcpyDefault, after),
          "download");
    check(cudaStreamSynchronize(after), "download");
}

} // namespace pulsecomp::backend::cuda
