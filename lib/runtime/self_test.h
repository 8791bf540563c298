#pragma once

#include "device/stage.h"

#include <span>

namespace pulsecomp {

/// An operation's test batch, with memory for its ports and its inputs filled in.
class TestBatch {
public:
    /// With `card`, the memory is page-locked for it if the host allows. `hop` is as in
    /// Operation::test_batch().
    explicit TestBatch(const backend::Operation& operation, std::optional<int> card = std::nullopt,
                       std::optional<std::size_t> hop = std::nullopt);

    /// Throws DeviceError unless a stage has given it the right result.
    void check() const;

    backend::Batch batch;

private:
    const backend::Operation& operation_;
    std::optional<std::size_t> hop_;
    std::shared_ptr<std::vector<std::byte>> memory_;
    std::shared_ptr<void> lock_;
};

/// Runs `count` batches, with slot n taking `batches[n]` each time. Throws DeviceError if one fails
/// or passes `deadline`.
void run_batches(backend::Stage& stage, std::span<backend::Batch* const> batches, std::size_t count,
                 Seconds deadline);

inline void run_alone(backend::Stage& stage, backend::Batch& batch,
                      Seconds deadline = Seconds::max()) {
    run_batches(stage, std::array{&batch}, 1, deadline);
}

} // namespace pulsecomp
