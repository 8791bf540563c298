#pragma once

#include "device/cuda/card.h"
#include "device/cuda/queue.h"
#include "device/stage.h"

namespace pulsecomp::backend::cuda {

/// One step of an operation on a GPU: the kernels that read some of a batch's ports and write
/// others. Its card must be current in every call but retune(). Batches share its scratch memory,
/// so they must run one after another.
class Step {
public:
    Step() = default;
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    virtual ~Step() = default;

    /// Adds its method and its memory to what the earlier steps have put there.
    virtual void describe(StageInfo& info) const = 0;
    /// As Stage::retune(), but what it returns enqueues its work on a stream. That is null if the
    /// step has no coefficients.
    virtual std::function<void(cudaStream_t)> retune(const std::any& /*coefficients*/) {
        return nullptr;
    }
    /// Kernels can address every port of `batch`, and the parts of each lie evenly apart.
    virtual void enqueue(const Batch& batch, const Queue& queue) = 0;
};

/// An operation's steps, with the memory of the ports that belong to no caller. The card must be
/// current in every call but retune().
class Chain {
public:
    /// Only `with_tables` may its batches have any.
    Chain(const Operation& operation, const Card& card, bool with_tables);

    const std::vector<Port>& ports() const { return ports_; }
    StageInfo info() const;
    std::function<void(cudaStream_t)> retune(const std::any& coefficients);

    /// Runs the steps on `on_card`, whose inputs and outputs are on the card. It takes its tables
    /// from `batch`, and gives that its reports. They may be the same batch.
    void enqueue(std::size_t slot, Batch& batch, Batch& on_card, const Queue& queue);

private:
    Card card_;
    std::vector<Port> ports_;
    /// `[port][slot]`. An internal port has one for all slots.
    std::vector<std::vector<Memory>> memory_;
    Steps steps_;
    std::uint64_t batches_ = 0;
};

} // namespace pulsecomp::backend::cuda
