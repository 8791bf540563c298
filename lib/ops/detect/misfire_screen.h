#pragma once

#include "ops/detect/pulse_shape.h"
#include "ops/detect/row_run.h"

namespace pulsecomp {

/// Finds the rows of a Live reference for which nothing was sent. Such a row holds only the
/// loopback's noise, and scaling by it would raise its pulse's noise over a whole interval's
/// echoes.
///
/// A misfire is much weaker than the transmissions round it, looks like noise and is unlike them.
/// Each row is judged once, with the first interval that holds it and those before, so the verdict
/// does not depend on how the intervals are batched. One thread at a time may call it.
class MisfireScreen {
public:
    /// An interval has `pulses` rows, and the next begins `step` rows later.
    MisfireScreen(std::size_t pulses, std::size_t step) : pulses_(pulses), step_(step) {}

    /// Judges those rows of some evenly spaced intervals that it has not seen yet.
    void judge(const RowRun& run);
    /// The numbers of the misfires, in order.
    std::span<const std::uint64_t> misfires() const { return misfires_; }
    /// Nobody will ask again about the rows before this one.
    void forget_before(std::uint64_t pulse);
    /// The rows are numbered anew. It still knows what a transmission is like.
    void restart();

private:
    struct Row {
        std::size_t number; ///< Within its interval.
        std::span<const Sample> samples;
        double energy;
    };

    backend::Extent loudest_stretch() const;
    void examine(const RowRun& interval);
    bool is_noise(const Row& row, const Row& standard);
    std::vector<std::size_t> dropouts(std::span<const Row> rows, const Row& standard) const;

    std::size_t pulses_;
    std::size_t step_;
    std::vector<std::uint64_t> misfires_;
    std::uint64_t judged_ = 0;   ///< The number of the first row that it has not seen.
    std::size_t in_a_row_ = 0;   ///< The misfires since the last transmission.
    std::vector<Sample> recent_; ///< One of the stronger recent transmissions, if it has seen any.
    std::optional<PulseMatcher> matcher_;
};

} // namespace pulsecomp
