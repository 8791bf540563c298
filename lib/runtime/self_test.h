#pragma once

#include "device/stage.h"

#include <array>
#include <span>

namespace pulsecomp {

/// A batch of impulses for a plan, whose right output follows from the taps without any FFT.
class KnownAnswer {
public:
    /// With `lock_on` a card's number, the buffers are page-locked for it if the host allows.
    KnownAnswer(const backend::Plan& plan, const backend::Taps& taps, int lock_on = -1);

    const backend::Batch& batch() const { return batch_; }
    /// Throws DeviceError unless every output is right.
    void check() const;

private:
    std::size_t impulse(std::size_t pulse, std::size_t number) const;
    void expect(std::size_t channel, std::size_t row, std::size_t reference,
                std::vector<std::complex<double>>& line) const;

    backend::Plan plan_;
    const backend::Taps& taps_;
    std::size_t impulses_;
    Sample height_;
    std::shared_ptr<std::vector<std::byte>> memory_;
    std::shared_ptr<void> lock_;
    backend::Batch batch_;
};

/// Runs `count` batches, with slot n taking `batches[n]` each time. Throws DeviceError if one fails
/// or passes `deadline`.
void run_batches(backend::Stage& stage, std::span<const backend::Batch* const> batches,
                 std::size_t count, backend::Seconds deadline);

inline void run_alone(backend::Stage& stage, const backend::Batch& batch,
                      backend::Seconds deadline) {
    run_batches(stage, std::array{&batch}, 1, deadline);
}

} // namespace pulsecomp
