#pragma once

#include "device/stage.h"

namespace pulsecomp::backend::cpu {

/// One step of an operation on the CPU. Its work on a batch is one or more phases, each cut into
/// pieces that threads share. A phase starts when the one before it has finished, whichever step
/// that belongs to. The stage's thread calls all but retune() and run().
class Step {
public:
    Step() = default;
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    virtual ~Step() = default;

    /// Adds its method and its memory to what the earlier steps have put there.
    virtual void describe(StageInfo& info) const = 0;
    /// As Stage::retune(). It returns null if the step has no coefficients.
    virtual std::function<void()> retune(const std::any& /*coefficients*/) { return nullptr; }

    /// Readies a slot for `batch`, and appends the number of pieces in each of its phases.
    virtual void begin(std::size_t slot, const Batch& batch, std::vector<std::size_t>& pieces) = 0;

    struct Piece {
        std::size_t slot;
        std::size_t phase;  ///< Among this step's own.
        std::size_t number; ///< Within the phase.
        std::size_t worker; ///< No two threads have the same one at once.
    };
    /// Any thread may call it. It must not throw.
    virtual void run(const Batch& batch, const Piece& piece) = 0;
};

} // namespace pulsecomp::backend::cpu
