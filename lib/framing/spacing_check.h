#pragma once

#include "framing/interval_cutter.h"

#include <optional>
#include <string>

namespace pulsecomp {

/// Holds the times of a detector's pulses against its `pri`, and notices when they make no
/// interval. It never throws, and keeps what it has to say until it is asked. For one thread at a
/// time.
class SpacingCheck {
public:
    /// An interval has `pulses` pulses, which should be `pri` seconds apart.
    SpacingCheck(std::size_t pulses, double pri) : pulses_(pulses), pri_(pri) {}

    /// Takes the next pulse, and marks it as uneven if its time jumps.
    void screen(PulseFacts& pulse);
    /// Takes the interval that this pulse completed. Returns the seconds between its pulses, or
    /// nothing if `pri` contradicts them.
    std::optional<double> measure(const Interval& interval);
    /// The stream has ended.
    void finish();

    /// Why no right map can come of this stream; empty while one can.
    const std::string& refusal() const { return refusal_; }
    /// Why no map has come for a while. It is given once each time that happens.
    std::string take_advice() { return std::exchange(advice_, {}); }

private:
    void advise();

    std::size_t pulses_;
    double pri_;
    std::optional<PulseFacts> last_;
    double last_spacing_ = 0; ///< Seconds from the pulse before `last_`.
    /// Seconds for each step of the pulses' index, while that stays the same.
    std::optional<double> pace_;
    std::uint64_t unmapped_ = 0; ///< Pulses since the last interval.
    std::uint64_t in_a_row_ = 0; ///< The latest of them, none of which followed evenly.
    bool made_interval_ = false;
    bool advised_ = false;
    std::string refusal_;
    std::string advice_;
};

} // namespace pulsecomp
