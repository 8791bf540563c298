#pragma once

#include "device/cuda/resources.h"
#include "device/stage.h"

namespace pulsecomp::backend::cuda {

/// Page-locked memory that a kernel writes its output to, and that the host collects it from.
///
/// A flag can follow the output only after a round trip on the link. So a small output lands on a
/// pattern that no GPU arithmetic gives, and is complete once none of that is left. Such outputs
/// take turns in two halves, so that the pattern can be renewed while the kernel works.
class Landing {
public:
    /// `bytes` is the most that an output has.
    explicit Landing(std::size_t bytes);

    std::byte* memory() const { return memory_.get(); }
    std::size_t size() const { return memory_.size(); }
    /// How much further on an order with an odd number writes.
    std::size_t odd_offset() const { return odd_offset_; }

    /// Call once the order is on its way. It writes the parts of `output` back to back.
    void expect(unsigned order, const Rows& output, std::size_t value_bytes);
    /// Whether the output is seen to be complete. If not, only the kernel's flags can tell.
    bool arrived();
    void deliver() const;
    /// Call when no kernel can still be writing.
    void reset();

private:
    std::size_t odd_offset_;
    Memory memory_;
    const Rows* output_ = nullptr;
    std::size_t piece_bytes_ = 0;
    std::byte* first_ = nullptr;
    std::size_t bytes_ = 0;
    std::size_t seen_ = 0; ///< Bytes known to have arrived.
};

} // namespace pulsecomp::backend::cuda
