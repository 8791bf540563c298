#pragma once

#include <pulsecomp/sample.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pulsecomp {

/// How a framer learns where each pulse begins.
enum class Sync {
    time,        ///< Pulse n begins at `epoch + n * pri` on the radio's clock.
    tag,         ///< At each stream tag of a given name.
    count,       ///< Every `pri` from the first sample.
    direct_path, ///< At the correlation peak of the transmit leakage.
};

/// What becomes of a pulse that lacks samples.
enum class OnGap { zero, drop };

struct FramerOptions {
    Sync sync = Sync::time;
    OnGap on_gap = OnGap::zero;
    /// Seconds from a pulse's transmission to the first sample kept. Rounded to whole samples.
    double start_delay = 0;
    /// The radio time of pulse 0. It needs timestamps, and Sync::count takes none.
    double epoch = 0;
    /// Seconds of the longest gap that is filled. Unset: one second, or 16 intervals if longer.
    std::optional<double> max_gap;
    /// Only for Sync::tag: the tag's name.
    std::string tag;
    /// Only for Sync::direct_path: the transmitted pulse.
    std::vector<Sample> reference;
    InputFormat input_format = InputFormat::cf32;
    std::size_t channels = 1;
    /// Unless 0, there is one more input and output, for a channel that carries what is sent. That
    /// output has this many samples from each pulse's beginning, whatever `start_delay` is: the
    /// pulse's Live reference.
    std::size_t loopback = 0;
};

/// Samples are counted for one channel.
struct FramerStats {
    std::uint64_t samples = 0; ///< Read from the input.
    std::uint64_t pulses = 0;  ///< Sent on.
    std::uint64_t lost_samples = 0;
    std::uint64_t gaps = 0;
    std::uint64_t damaged_pulses = 0; ///< Filled or dropped.
    /// In a gap too long to fill, or thrown away by lock(), before or after they were sent on.
    std::uint64_t skipped_pulses = 0;
    std::uint64_t breaks = 0;
    double sample_rate = 0; ///< The radio's own figure, once it has given one.
    std::string error;      ///< Why the block stopped; empty while it has not.
};

enum class Transmit {
    continuous, ///< Pulses with zeros between them.
    burst,      ///< Only the pulses, each with its time.
};

struct SourceOptions {
    Transmit mode = Transmit::continuous;
    /// The first pulse is the first on the grid at or after this radio time.
    double start_time = 0;
    /// The radio time of pulse 0.
    double epoch = 0;
    double amplitude = 1;
    /// How many pulses to send. Unset: no end.
    std::optional<std::uint64_t> pulses;
    /// For bursts, the name of a tag that gives each one's length. Empty: no such tag.
    std::string length_tag;
};

// Each reads an option as Python spells it. An error lists the choices.
Sync parse_sync(std::string_view text);
OnGap parse_on_gap(std::string_view text);
Transmit parse_transmit(std::string_view text);

} // namespace pulsecomp
