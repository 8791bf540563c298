#pragma once

#include "core/pulse_facts.h"
#include "framing/burst_stamps.h"
#include "framing/direct_path.h"
#include "framing/pulse_grid.h"

#include <pulsecomp/framing.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace pulsecomp {

/// What the receiver says of one input item. At one item they apply in the order of Kind.
struct StreamEvent {
    enum class Kind { repeat, rate, time, start };

    std::uint64_t item = 0;
    Kind kind = Kind::start;
    double rate = 0;
    RadioTime time = {};
};

/// Cuts a stream into pulses. It places each input item on a timeline of whole samples, on which
/// lost samples keep their room, and copies out the stretch that each pulse's window covers.
/// For one thread at a time.
class Framer {
public:
    Framer(double sample_rate, double pri, std::size_t samples_per_pulse, FramerOptions options);

    /// Begins a new stream, whose items count from zero.
    void restart();

    /// Takes the events of an item before process() is given that item.
    void note(const StreamEvent& event);

    /// Reads up to `available` items and writes up to `room` pulses, which pulses() then describes.
    /// Returns the items used; the rest must come again. A pulse that is not finished stays in
    /// `out` behind the finished ones, so the next call's `out` must point at it. Throws if the
    /// stream cannot be framed.
    std::size_t process(std::span<const void* const> in, std::size_t available, bool last,
                        std::span<void* const> out, std::size_t room);
    const std::vector<PulseFacts>& pulses() const { return pulses_; }
    /// For each of those pulses, the first input item that follows it.
    const std::vector<std::uint64_t>& end_items() const { return end_items_; }

    /// Throws if the stream so far lacks the timestamps that Sync::time needs.
    void check_timestamps() const;
    /// True when so many items have passed without a pulse that the user should be told.
    bool starved() const { return item_ - last_pulse_item_ > patience(); }

    /// Items that process() must be given before it can go on: now, and at the most.
    std::size_t needed() const { return needed_; }
    std::size_t most_needed() const { return direct_path_ ? direct_path_->most_needed() : 1; }

    const FramerOptions& options() const { return options_; }
    const FramerStats& stats() const { return stats_; }

private:
    /// A pulse whose window has not closed. `sent` is its place on the timeline.
    struct Slot {
        std::uint64_t index = 0;
        std::int64_t sent = 0;
        std::string_view break_reason = {};
    };

    void set_rate(double sample_rate);
    bool on_grid() const { return options_.sync == Sync::time || options_.sync == Sync::count; }
    std::uint64_t patience() const;
    bool stamped_within(std::uint64_t items) const;
    bool marked_here() const;

    void apply(const StreamEvent& event);
    void apply_repeat();
    void apply_rate(double sample_rate);
    void apply_time(RadioTime time);
    std::int64_t settle_guess(std::int64_t jump);
    bool stamp_begins_pulse(std::int64_t jump);
    void break_at(std::int64_t position, std::string_view reason);
    bool follow_direct_path(const std::byte* in, std::size_t available, bool last);
    void guess_loss();
    void begin_pulse();
    std::int64_t since_pulse() const { return position_ - last_begun_.value_or(Slot{}).sent; }
    std::optional<std::uint64_t> whole_intervals(std::int64_t later = 0) const;

    std::int64_t window_left() const;
    std::uint64_t advance(std::span<const void* const> in, std::size_t offset, std::uint64_t count);
    void store(std::span<const void* const> in, std::size_t offset, std::size_t count);
    void close_window();

    double pri_;
    std::size_t samples_per_pulse_;
    FramerOptions options_;
    PulseGrid grid_;
    /// A pulse's window begins `delay_` samples after it is sent, and covers what every output
    /// keeps.
    std::int64_t delay_ = 0;
    std::size_t window_ = 0;
    std::int64_t echo_delay_ = 0; ///< `start_delay` in samples.
    std::int64_t max_gap_ = 0;
    std::optional<DirectPath> direct_path_;
    std::optional<BurstStamps> burst_stamps_;
    FramerStats stats_;

    // The input, and its place on the timeline.
    std::deque<StreamEvent> events_;
    std::uint64_t item_ = 0;
    std::int64_t position_ = 0;
    std::uint64_t gap_ = 0; ///< Lost samples that come before the current item.
    std::size_t needed_ = 1;
    bool timed_ = false;
    std::int64_t clock_offset_ = 0; ///< The radio's sample count less the timeline's.
    std::int64_t guessed_ = 0;      ///< Samples counted as lost since a stamp, from slips alone.
    double residual_ = 0;           ///< Samples by which the receiver samples after the grid.

    // Where pulses begin, when tags or the direct path tell.
    std::optional<Slot> last_begun_;
    std::optional<std::uint64_t> stamp_item_;
    bool last_begun_stamped_ = false;
    bool between_bursts_ = false; ///< The latest jump in time is a pause, not a loss.
    std::uint64_t judged_until_ = 0;
    bool slipping_ = false; ///< Somewhere before judged_until_, samples were lost.
    bool slipped_ = false;  ///< The same, before the pulse that begins next.

    // The output.
    std::deque<Slot> slots_;
    std::span<void* const> out_;
    std::size_t filled_ = 0;
    std::uint64_t missing_ = 0;
    bool loopback_torn_ = false; ///< Some of the missing samples are the loopback's.
    std::uint64_t lost_ = 0;
    std::string_view break_reason_;
    std::uint64_t last_pulse_item_ = 0;
    std::vector<PulseFacts> pulses_;
    std::vector<std::uint64_t> end_items_;
};

} // namespace pulsecomp
