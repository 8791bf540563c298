#pragma once

#include "framing/stream_event.h"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace pulsecomp {

/// Reads a framer's inputs side by side, so that the samples which it offers together were taken
/// at one time. One input is the lead, and is read item by item. Each of the others follows by its
/// own timestamps: it is absent where it lost samples, and skips those that the lead lost. An input
/// without timestamps is taken to lose what the lead does. For one thread at a time.
class ChannelAligner {
public:
    /// With `by_clock`, the inputs' clocks are one. Otherwise their first samples are simultaneous,
    /// and timestamps only measure losses. Clocks may begin up to `most_apart` seconds apart.
    ChannelAligner(std::size_t inputs, std::size_t sample_size, double sample_rate, bool by_clock,
                   double most_apart);

    std::size_t lead() const { return lead_; }
    /// Only before any item or event.
    void set_lead(std::size_t input) { lead_ = input; }

    /// Takes an event of an input other than the lead, before its item is offered.
    void note(std::size_t input, const StreamEvent& event) { event.join(inputs_[input].events); }
    /// Gives the time of an input's next item.
    void stamp(std::size_t input, RadioTime time);
    /// Applies from the lead's next item on.
    void set_rate(double sample_rate);
    /// Goes on after each input's next `items` were thrown away.
    void discard(std::span<const std::uint64_t> items);

    /// Offers the next items of each input.
    void offer(std::span<const void* const> in, std::span<const int> available);
    /// Brings the other inputs up to the lead. Returns how many samples can be taken from runs(),
    /// or 0 if an input has run out. Throws std::runtime_error if the inputs cannot be aligned.
    std::uint64_t align();
    /// Where each input's next samples lie, or null if it lacks them.
    std::span<const std::byte* const> runs() const { return runs_; }
    bool complete() const { return !std::ranges::contains(runs_, nullptr); }
    /// Moves past up to as many samples as align() gave.
    void take(std::uint64_t count);

    /// The items that an input has given since the stream began, and those that are still offered.
    std::uint64_t item(std::size_t input) const { return inputs_[input].item; }
    std::size_t left(std::size_t input) const { return inputs_[input].left; }
    /// Whether an input without a clock has signalled an overflow since this was last asked.
    bool take_unknown_loss() { return std::exchange(unknown_loss_, false); }

private:
    struct Input {
        const std::byte* next = nullptr;
        std::size_t left = 0;
        std::uint64_t item = 0;
        std::deque<StreamEvent> events;
        std::optional<RadioTime> time; ///< Of the sample that lies `since` before the next.
        std::uint64_t since = 0;
        long double ahead = 0;  ///< Samples by which its next item is later than the lead's.
        bool clock_set = false; ///< `ahead` comes from a clock that has begun or gone back.
    };

    void apply_events(std::size_t input);
    std::uint64_t catch_up(std::size_t input);
    void pass(Input& input, std::uint64_t count) const;

    std::vector<Input> inputs_;
    std::vector<const std::byte*> runs_;
    std::size_t lead_ = 0;
    std::size_t sample_size_;
    double rate_;
    bool by_clock_;
    double most_apart_;
    bool unknown_loss_ = false;
};

} // namespace pulsecomp
