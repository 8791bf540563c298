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
    TransferStage(std::unique_ptr<Computation> computation, const Plan& plan,
                  std::size_t output_bytes, const Card& card)
        : computation_(std::move(computation)), device_(card.index),
          sample_bytes_(size_of(plan.input)), threads_(plan.threads), slots_(plan.slots) {
        const std::size_t turns = plan.taps.cycle > 1 ? plan.rows * plan.presum : 0;
        for (Slot& slot : slots_) {
            slot.in = Memory(plan.input_bytes());
            slot.out = Memory(output_bytes);
            slot.turns = Memory(turns * sizeof(std::uint32_t), Memory::Kind::pinned);
            slot.head = Memory(plan.channels * plan.head * sample_bytes_, Memory::Kind::pinned);
        }
    }

    ~TransferStage() override {
        abandon_streams();
        download_.abandon();
    }

    StageInfo info() const override {
        StageInfo info = computation_->info();
        for (const Slot& slot : slots_) {
            info.device_bytes += slot.in.size() + slot.out.size();
            info.host_bytes += slot.staged_in.size() + slot.staged_out.size() + slot.head.size();
        }
        return info;
    }

    std::function<void()> retune(const Taps& taps) override {
        return [this, install = computation_->retune(taps)] {
            const CardScope scope(device_);
            install(compute_.get());
        };
    }

    void submit(std::size_t index, const Batch& batch) override {
        const CardScope scope(device_);
        Slot& slot = slots_[index];
        slot.batch = &batch;
        slot.progress = Progress::computing;
        if (batch.locked) {
            upload_in_place(slot, batch);
        } else {
            upload_staged(slot, batch);
        }
        Queue::debug_sync(upload_.get(), "upload");
        slot.event.record(upload_.get(), "upload");
        slot.event.precede(compute_.get(), "upload");

        std::ranges::copy(batch.turns, slot.turns.get<std::uint32_t>());
        computation_->enqueue({slot.in.get(), slot.out.get(), batch.in.size(), batch.pulses,
                               batch.samples, batch.samples, batch.start, batch.bins, batch.bins,
                               batch.first_channel, slot.turns.get<std::uint32_t>()},
                              {compute_.get(), slot.proof});
        slot.event.record(compute_.get(), "kernel");
        if (!batch.locked) {
            slot.event.precede(download_.get(), "kernel");
            download(slot, batch);
        }
    }

    Progress advance(std::size_t index) override {
        Slot& slot = slots_[index];
        const CardScope scope(device_);
        if (slot.progress == Progress::computing && slot.event.happened("kernel")) {
            slot.proof.verify();
            if (slot.batch->locked) {
                slot.progress = Progress::delivering; // even if only some copies can be queued
                download(slot, *slot.batch);
            } else {
                for_each_piece(*slot.batch, [&](void* to, std::size_t at, std::size_t bytes) {
                    copy_bytes(to, slot.staged_out.get() + at, bytes, threads_);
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
            slot.proof.forgive();
        }
        collect();
        return true;
    }

private:
    struct Slot {
        Memory in, out;
        Memory turns, head;
        Memory staged_in, staged_out; ///< For memory that is not page-locked.
        Event event;                  ///< Marks the end of whichever step was enqueued last.
        Proof proof;
        const Batch* batch = nullptr;
        Progress progress = Progress::done;
    };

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

    void upload_in_place(const Slot& slot, const Batch& batch) const {
        const std::size_t row = batch.samples * sample_bytes_;
        const std::size_t head = batch.head_samples * sample_bytes_;
        std::copy_n(batch.head.begin(), batch.in.size() * head, slot.head.get());
        for (std::size_t channel = 0; channel < batch.in.size(); ++channel) {
            std::byte* to = slot.in.get() + channel * batch.pulses * row;
            upload(to, slot.head.get() + channel * head, head);
            if (batch.pulses == 1 || batch.stride == batch.samples) {
                upload(to + head, batch.in[channel], batch.pulses * row - head);
            } else {
                check(cudaMemcpy2DAsync(to, row, batch.in[channel], batch.stride * sample_bytes_,
                                        row, batch.pulses, cudaMemcpyHostToDevice, upload_.get()),
                      "upload");
            }
        }
    }

    /// A copy from pageable memory would block, for as long as the GPU is stalled.
    void upload_staged(Slot& slot, const Batch& batch) {
        // The self-test comes this way first, so this allocates at construction.
        for (auto each = slots_.begin(); each != slots_.end() && !staged_; ++each) {
            each->staged_in = Memory(slot.in.size(), Memory::Kind::pinned);
            each->staged_out = Memory(slot.out.size(), Memory::Kind::pinned);
        }
        staged_ = true;
        pack_input(batch, sample_bytes_, slot.staged_in.get(), threads_);
        upload(slot.in.get(), slot.staged_in.get(),
               batch.in.size() * batch.pulses * batch.samples * sample_bytes_);
    }

    template <class Visit>
    void for_each_piece(const Batch& batch, Visit visit) const {
        for (std::size_t piece = 0, at = 0; piece < batch.out.size(); ++piece) {
            const std::size_t bytes = computation_->piece_bytes(batch, piece);
            visit(batch.out[piece], at, bytes);
            at += bytes;
        }
    }

    void download(const Slot& slot, const Batch& batch) const {
        for_each_piece(batch, [&](void* to, std::size_t at, std::size_t bytes) {
            check(cudaMemcpyAsync(batch.locked ? to : slot.staged_out.get() + at,
                                  slot.out.get() + at, bytes, cudaMemcpyDeviceToHost,
                                  download_.get()),
                  "download");
        });
        Queue::debug_sync(download_.get(), "download");
        slot.event.record(download_.get(), "download");
    }

    std::unique_ptr<Computation> computation_;
    int device_;
    std::size_t sample_bytes_;
    std::size_t threads_;
    Stream upload_;
    Stream compute_;
    Stream download_;
    std::vector<Slot> slots_;
    bool staged_ = false;
};

} // namespace

std::unique_ptr<Stage> make_transfer_stage(std::unique_ptr<Computation> computation,
                                           const Plan& plan, std::size_t output_bytes,
                                           const Card& card) {
    return std::make_unique<TransferStage>(std::move(computation), plan, output_bytes, card);
}

} // namespace pulsecomp::backend::cuda
