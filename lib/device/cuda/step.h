#pragma once

#include "device/cuda/card.h"
#include "device/cuda/queue.h"
#include "device/stage.h"

namespace pulsecomp::backend::cuda {

/// A Batch whose memory is on the device. Its pulses lie `stride` apart, channel after channel.
struct DeviceBatch {
    const void* in = nullptr;
    void* out = nullptr;
    std::size_t channels = 1;
    std::size_t pulses = 1;
    std::size_t stride = 0;
    std::size_t samples = 0;
    std::int64_t start = 0;
    std::size_t bins = 0;
    std::size_t pitch = 0; ///< Values from one line of `bins` to the next.
    std::size_t first_channel = 0;
    const std::uint32_t* turns = nullptr; ///< Null to count from first_turn.
    std::size_t first_turn = 0;
    LostPulses lost = {};
};

/// What a stage does between upload and download. Its card must be current in every call but
/// retune(). Batches share its scratch memory, so they must run one after another.
class Computation {
public:
    Computation() = default;
    Computation(const Computation&) = delete;
    Computation& operator=(const Computation&) = delete;
    virtual ~Computation() = default;

    virtual StageInfo info() const = 0;
    /// As Stage::retune(). The step that it returns enqueues its work on a stream.
    virtual std::function<void(cudaStream_t)> retune(const Taps& taps) = 0;
    virtual void enqueue(const DeviceBatch& batch, const Queue& queue) = 0;
    /// The size of what goes to `batch.out[piece]`. On the device the pieces lie back to back.
    virtual std::size_t piece_bytes(const Batch& batch, std::size_t piece) const = 0;
};

/// Compression as `plan` describes it, presumming included. The card must be current.
std::unique_ptr<Computation> make_compression(const Plan& plan, const Card& card);

/// Uploads each batch, runs `computation` and, once its kernels are proven, downloads the result.
/// `plan` gives the input's format and size, and the slots. The card must be current.
std::unique_ptr<Stage> make_transfer_stage(std::unique_ptr<Computation> computation,
                                           const Plan& plan, std::size_t output_bytes,
                                           const Card& card);

/// A stage that does a batch in one launch, or none, on host memory. Null if `plan` is not for it.
std::unique_ptr<Stage> make_mailbox_stage(const Plan& plan, const Card& card);

} // namespace pulsecomp::backend::cuda
