#pragma once

#include <pulsecomp/framing.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace pulsecomp {

/// The stretch of each interval that a framer keeps, and the copying of it to the outputs. It
/// covers the echoes and any loopback. For one thread at a time.
class PulseWindow {
public:
    PulseWindow() = default;
    /// The echoes are `samples` long, and begin `echo_delay` samples after the pulse is sent.
    PulseWindow(std::size_t samples, std::int64_t echo_delay, const FramerOptions& options);

    /// Samples from the pulse to the window's beginning, and to the echoes' beginning.
    std::int64_t delay() const { return delay_; }
    std::int64_t echo_delay() const { return echo_delay_; }
    std::size_t length() const { return length_; }
    std::size_t filled() const { return filled_; }

    /// The window is written to item `item` of these outputs.
    void aim(std::span<void* const> out, std::size_t item);
    /// Takes the next `count` samples of each input. Zeros stand in where an input is null, and
    /// for all of them if `in` is empty.
    void store(std::span<const std::byte* const> in, std::size_t count);
    /// Pads the window and empties it for the next pulse. Returns how many samples it lacked, which
    /// leaves out the padding if that is `excused`.
    std::uint64_t finish(bool excused);
    /// Empties it, and forgets the pulse that it held.
    void abandon();

private:
    std::byte* place(std::size_t output, std::size_t sample) const;
    std::size_t length_of(std::size_t output) const;
    void write_zeros(std::byte* to, std::size_t samples) const;

    std::size_t samples_ = 0;
    std::size_t channels_ = 0;
    std::size_t loopback_ = 0;
    InputFormat format_ = InputFormat::cf32;
    std::int64_t echo_delay_ = 0;
    std::int64_t delay_ = 0;
    std::size_t length_ = 0;

    std::span<void* const> out_;
    std::size_t item_ = 0;
    std::size_t filled_ = 0;
    std::uint64_t missing_ = 0;
    bool loopback_torn_ = false; ///< Some of the missing samples are the loopback's.
};

} // namespace pulsecomp
