#pragma once

#include "framing/pulse_grid.h"

#include <pulsecomp/filter.h>
#include <pulsecomp/framing.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace pulsecomp {

/// The pulses that `reference` answers, as a plain cycle. Throws std::invalid_argument if they
/// cannot be sent on `grid`.
Filter pulses_to_send(const Filter& reference, const PulseGrid& grid);

/// Makes the transmit stream. For one thread at a time.
class PulseTrain {
public:
    /// A pulse whose first sample is at `offset` in the output.
    struct Start {
        std::size_t offset = 0;
        std::uint64_t index = 0;
        std::size_t length = 0;
        /// When to send it, if it opens a transmission.
        std::optional<RadioTime> time;
    };

    PulseTrain(const Filter& reference, double sample_rate, double pri, SourceOptions options);

    /// What switch_to() takes for a reference. Any thread may call it. Throws
    /// std::invalid_argument if the pulses cannot be sent.
    Filter pulses_for(const Filter& reference) const;
    /// Sends these from `first_pulse` on, in place of any that were to begin then or later.
    void switch_to(Filter pulses, std::uint64_t first_pulse);
    /// Takes effect at the next pulse.
    void set_start_time(double seconds);

    /// Abandons the pulse under way, and opens a new transmission with the next.
    void restart();

    /// Returns the samples written, which are fewer than fit only at the train's end.
    std::size_t generate(std::span<Sample> out);
    /// The pulses that began in that output, and the offsets at which a transmission closed.
    const std::vector<Start>& starts() const { return starts_; }
    const std::vector<std::size_t>& closes() const { return closes_; }

    const SourceOptions& options() const { return options_; }
    std::uint64_t pulses() const { return begun_; }
    /// The lowest index that a pulse which is still to be made can have. Before the first, the
    /// start time may yet move it down.
    std::uint64_t earliest_pulse() const { return begun_ > 0 ? next_index_ : 0; }
    /// The samples in the longest of the pulses to come.
    std::size_t length() const;

private:
    void begin_pulse(std::size_t offset);
    bool finished() const { return begun_ == options_.pulses; }

    SourceOptions options_;
    PulseGrid grid_;
    Filter pulses_;
    std::map<std::uint64_t, Filter> coming_; ///< By their first pulse.
    std::uint64_t next_index_ = 0;
    std::uint64_t begun_ = 0;
    bool open_ = false;
    std::span<const Sample> pulse_left_;
    Sample phase_; ///< Of the pulse under way.
    std::size_t zeros_left_ = 0;
    std::vector<Start> starts_;
    std::vector<std::size_t> closes_;
};

} // namespace pulsecomp
