#pragma once

#include "framing/pulse_grid.h"
#include "simulate/echo.h"
#include "simulate/noise.h"

#include <pulsecomp/filter.h>
#include <pulsecomp/scene.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace pulsecomp {

/// What a radar's receiver would deliver from a scene. The samples do not depend on how many are
/// asked for at a time. For one thread at a time.
class Simulator {
public:
    /// The radio time of the output sample at `offset`.
    struct Stamp {
        std::size_t offset = 0;
        RadioTime time;
    };

    Simulator(const Filter& reference, double sample_rate, double pri, Scene scene);

    /// Writes up to `room` Samples to each channel, fewer only at the scene's end.
    std::size_t generate(std::span<void* const> out, std::size_t room);
    const std::vector<Stamp>& stamps() const { return stamps_; }
    /// Stamps the next sample, as a radio does when it starts streaming.
    void restart() { stamp_due_ = true; }

    /// What switch_to() takes for a reference. Any thread may call it. Throws
    /// std::invalid_argument if the pulses cannot be sent.
    std::vector<Echo> echoes_of(const Filter& reference) const;
    /// Gives these from `first_pulse` on, in place of any that were to begin then or later.
    void switch_to(std::vector<Echo> echoes, std::uint64_t first_pulse);
    /// The first pulse that has not touched the output yet.
    std::uint64_t earliest_pulse() const;

    const Scene& scene() const { return scene_; }
    const SimulatorStats& stats() const { return stats_; }

private:
    /// Output samples with no overflow among them, from `position` on the radio's clock.
    struct Run {
        std::size_t offset = 0;
        std::size_t count = 0;
        std::int64_t position = 0;
    };

    void draw_overflow();
    void apply_overflows();
    void render(std::span<void* const> out, Run run, std::vector<Echo>& echoes) const;

    Scene scene_;
    PulseGrid grid_;
    std::vector<std::vector<Echo>> lanes_; ///< The echoes, once for each thread.
    std::vector<Run> runs_;
    std::int64_t origin_ = 0;   ///< The first sample, on the radio's clock.
    std::int64_t position_ = 0; ///< The next sample, on the radio's clock.
    std::int64_t end_ = 0;
    std::size_t listed_overflows_ = 0; ///< How many of the scene's have happened.
    std::uint64_t draws_ = 0;
    std::optional<Overflow> random_overflow_;
    bool stamp_due_ = true;
    std::vector<Stamp> stamps_;
    SimulatorStats stats_;
};

} // namespace pulsecomp
