#pragma once

#include "framing/pulse_grid.h"

#include <pulsecomp/filter.h>
#include <pulsecomp/framing.h>

#include <cstddef>
#include <cstdint>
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

    /// Each takes effect at the next pulse.
    void set_reference(const Filter& reference);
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
    /// The samples in the next pulse.
    std::size_t length() const { return next_pulses_ ? next_pulses_->length() : pulses_.length(); }

private:
    void begin_pulse(std::size_t offset);
    bool finished() const { return begun_ == options_.pulses; }

    SourceOptions options_;
    PulseGrid grid_;
    Filter pulses_;
    std::optional<Filter> next_pulses_;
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
