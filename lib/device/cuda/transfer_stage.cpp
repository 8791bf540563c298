// The stage for throughput: uploads, kernels and downloads of different batches overlap on three
// streams. Queued work cannot be cancelled, so the host starts a download into the caller's memory
// only once its kernels are proven. A batch that stalls and later wakes can then write only to our
// own memory.

#include "device/cuda/staging.h"
#include "device/cuda/step.h"

#include <utility>

namespace pulsecomp::backend::cuda {
namespace {

class TransferStage final : public Stage {
public:
    TransferStage(const Operation& operation, const Card& card)
        : chain_(operation, card, true), device_(card.index), threads_(operation.threads),
          slots_(operation.slots) {
        for (const Port& port : chain_.ports()) {
            if (port.role == Port::Role::input || port.is_output()) {
                const std::size_t head = port.head_values * port.value_bytes;
                for (Slot& slot : slots_) {
                    (port.is_output() ? slot.outputs : slot.inputs)
                        .push_back(
                            {port, Memory(port.bytes()), Memory(head, Memory::Kind::pinned)});
                }
            }
        }
    }

    ~TransferStage() override {
        abandon_streams();
        download_.abandon();
    }

    StageInfo info() const override {
        StageInfo info = chain_.info();
        for_each_buffer(slots_, [&](const Buffer& buffer) {
            info.device_bytes += buffer.on_card.size();
            info.host_bytes += buffer.staged.size() + buffer.head.size();
        });
        return info;
    }

    std::function<void()> retune(const std::any& coefficients) override {
        return [this, install = chain_.retune(coefficients)] {
            const CardScope scope(device_);
            install(compute_.get());
        };
    }

    void submit(std::size_t index, Batch& batch) override {
        const CardScope scope(device_);
        Slot& slot = slots_[index];
        slot.batch = &batch;
        slot.progress = Progress::computing;
        for (const Buffer& input : slot.inputs) {
            if (batch.locked) {
                upload_in_place(input, batch[input.port.name]);
            } else {
                upload_staged(input, batch[input.port.name]);
            }
        }
        Queue::debug_sync(upload_.get(), "upload");
        slot.event.record(upload_.get(), "upload");
        slot.event.precede(compute_.get(), "upload");

        describe_on_card(slot, batch);
        chain_.enqueue(index, batch, slot.on_card, {compute_.get(), slot.proof});
        slot.event.record(compute_.get(), "kernel");
        if (!batch.locked) {
            slot.event.precede(download_.get(), "kernel");
            download(slot);
        }
    }

    Progress advance(std::size_t index) override {
        Slot& slot = slots_[index];
        const CardScope scope(device_);
        if (slot.progress == Progress::computing && slot.event.happened("kernel")) {
            slot.proof.verify();
            if (slot.batch->locked) {
                slot.progress = Progress::delivering; // even if only some copies can be queued
                download(slot);
            } else {
                for_each_part(slot,
                              [&](void* to, const Buffer& from, std::size_t at, std::size_t bytes) {
                                  copy_bytes(to, from.staged.get() + at, bytes, threads_);
                              });
                slot.progress = Progress::done;
            }
        } else if (slot.progress == Progress::delivering && slot.event.happened("download")) {
            slot.progress = Progress::done;
        }
        return slot.progress;
    }

    void wait(std::size_t /*slot*/, Seconds age) override { pause(age); }

    bool abandon(Seconds patience) noexcept override {
        abandon_streams();
        bool delivering = false;
        for (Slot& slot : slots_) {
            delivering |= std::exchange(slot.progress, Progress::done) == Progress::delivering;
        }
        const bool safe = !delivering || download_.settle(patience);
        download_.abandon();
        return safe;
    }

    bool recover() override {
        const CardScope scope(device_);
        if (!upload_.idle("upload") || !compute_.idle("kernel") || !download_.idle("download")) {
            return false;
        }
        for (Slot& slot : slots_) {
            slot.proof.reset();
        }
        collect();
        return true;
    }

private:
    /// One slot's memory for one input or output.
    struct Buffer {
        Port port;
        Memory on_card;
        Memory head;
        Memory staged = {}; ///< For a caller's memory that is not page-locked.
    };

    struct Slot {
        std::vector<Buffer> inputs, outputs;
        Batch on_card;
        Event event; ///< Marks the end of whichever step was enqueued last.
        Proof proof;
        const Batch* batch = nullptr;
        Progress progress = Progress::done;
    };

    template <class Slots, class Visit>
    static void for_each_buffer(Slots& slots, Visit visit) {
        for (auto& slot : slots) {
            std::ranges::for_each(slot.inputs, visit);
            std::ranges::for_each(slot.outputs, visit);
        }
    }

    /// On the card, the rows and the parts of each port lie back to back.
    void describe_on_card(Slot& slot, const Batch& batch) const {
        slot.on_card.clear();
        static_cast<BatchPosition&>(slot.on_card) = static_cast<const BatchPosition&>(batch);
        for (const Port& port : chain_.ports()) {
            slot.on_card[port.name].set_dense(batch[port.name].count, batch[port.name].length);
        }
        for (const auto* buffers : {&slot.inputs, &slot.outputs}) {
            for (const Buffer& buffer : *buffers) {
                Rows& rows = slot.on_card[buffer.port.name];
                rows.own = buffer.on_card.get();
                for (std::size_t part = 0; part < batch[buffer.port.name].parts.size(); ++part) {
                    rows.add_part(rows.own,
                                  part * rows.count * rows.length * buffer.port.value_bytes);
                }
            }
        }
    }

    void abandon_streams() const noexcept {
        upload_.abandon();
        compute_.abandon();
    }

    void upload(void* to, const void* from, std::size_t bytes) const {
        if (bytes > 0) {
            check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, upload_.get()),
                  "upload");
        }
    }

    void upload_in_place(const Buffer& input, const Rows& rows) const {
        const std::size_t value_bytes = input.port.value_bytes;
        const std::size_t row = rows.length * value_bytes;
        const std::size_t head = rows.head_length * value_bytes;
        std::copy_n(rows.head.begin(), rows.parts.size() * head, input.head.get());
        for (std::size_t part = 0; part < rows.parts.size(); ++part) {
            std::byte* to = input.on_card.get() + part * rows.count * row;
            upload(to, input.head.get() + part * head, head);
            if (rows.count == 1 || rows.stride == rows.length) {
                upload(to + head, rows.parts[part], rows.count * row - head);
            } else {
                check(cudaMemcpy2DAsync(to, row, rows.parts[part], rows.stride * value_bytes, row,
                                        rows.count, cudaMemcpyHostToDevice, upload_.get()),
                      "upload");
            }
        }
    }

    /// A copy from pageable memory would block, for as long as the GPU is stalled.
    void upload_staged(const Buffer& input, const Rows& rows) {
        // The self-test comes this way first, so this allocates at construction.
        if (!staged_) {
            for_each_buffer(slots_, [](Buffer& buffer) {
                buffer.staged = Memory(buffer.on_card.size(), Memory::Kind::pinned);
            });
            staged_ = true;
        }
        pack_input(rows, input.port.value_bytes, input.staged.get(), threads_);
        upload(input.on_card.get(), input.staged.get(), rows.values() * input.port.value_bytes);
    }

    /// Calls `visit(destination, buffer, offset in the buffer, bytes)` for each part of the output.
    template <class Visit>
    static void for_each_part(const Slot& slot, Visit visit) {
        for (const Buffer& output : slot.outputs) {
            const Rows& rows = (*slot.batch)[output.port.name];
            const std::size_t bytes = rows.count * rows.length * output.port.value_bytes;
            for (std::size_t part = 0; part < rows.parts.size(); ++part) {
                visit(rows.parts[part], output, part * bytes, bytes);
            }
        }
    }

    void download(const Slot& slot) const {
        for_each_part(slot, [&](void* to, const Buffer& from, std::size_t at, std::size_t bytes) {
            check(cudaMemcpyAsync(slot.batch->locked ? to : from.staged.get() + at,
                                  from.on_card.get() + at, bytes, cudaMemcpyDeviceToHost,
                                  download_.get()),
                  "download");
        });
        Queue::debug_sync(download_.get(), "download");
        slot.event.record(download_.get(), "download");
    }

    Chain chain_;
    int device_;
    std::size_t threads_;
    Stream upload_;
    Stream compute_;
    Stream download_;
    std::vector<Slot> slots_;
    bool staged_ = false;
};

} // namespace

std::unique_ptr<Stage> make_stage(const Operation& operation, int device) {
    const Card card = usable_card(device);
    const CardScope scope(device);
    collect();
    if (auto stage = operation.direct_stage(card)) {
        return stage;
    }
    return std::make_unique<TransferStage>(operation, card);
}

} // namespace pulsecomp::backend::cuda
