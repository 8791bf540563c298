#pragma once

#include "core/pulse_facts.h"
#include "framing/burst_stamps.h"
#include "framing/channel_aligner.h"
#include "framing/direct_path.h"
#include "framing/pulse_grid.h"
#include "framing/pulse_window.h"

#include <pulsecomp/framing.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace pulsecomp {

/// What was thrown away around a framer while its flowgraph was locked.
struct Interruption {
    std::vector<std::uint64_t> items; ///< Before each input.
    /// For each input, the time of the first of those items, if that was stamped.
    std::vector<std::optional<RadioTime>> times;
    bool exact = false;       ///< The source has lost nothing besides.
    std::uint64_t pulses = 0; ///< Of those that the framer had sent on.
};

/// Cuts a stream into pulses. It places each item of its lead input on a timeline of whole samples,
/// on which lost samples keep their room, and copies out the stretch that each pulse's window
/// covers. For one thread at a time.
///
/// framer.cpp moves along the timeline, framer_clock.cpp places the input on it, and
/// framer_marks.cpp finds the pulses where tags or the direct path tell.
class Framer {
public:
    Framer(double sample_rate, double pri, std::size_t samples_per_pulse, FramerOptions options);

    /// Begins a new stream, whose items count from zero.
    void restart();
    /// Goes on with the same stream, on the same grid. Items go on counting from item(), and the
    /// events of later ones are forgotten.
    void resume(const Interruption& interruption);

    /// Takes the events of an item before process() is given that item.
    void note(std::size_t input, const StreamEvent& event);

    /// Reads up to `available` items of each input and writes up to `room` pulses, which pulses()
    /// then describes. The items from item() on must come again. A pulse that is not finished stays
    /// in `out` behind the finished ones, so the next call's `out` must point at it. `last` says
    /// that the input with the fewest items has ended. Throws if the stream cannot be framed.
    void process(std::span<const void* const> in, std::span<const int> available, bool last,
                 std::span<void* const> out, std::size_t room);
    const std::vector<PulseFacts>& pulses() const { return pulses_; }
    /// The first item of an input that follows one of those pulses.
    std::uint64_t end_item(std::size_t pulse, std::size_t input) const {
        return end_items_[pulse * inputs() + input];
    }
    /// The items of an input that have been used.
    std::uint64_t item(std::size_t input) const { return aligner_.item(input); }

    /// A pulse that was the first with a waveform which expect() had been given.
    struct Arrival {
        std::size_t
            waveforms; ///< How many of the expected ones it settles. It is the last of them.
        std::uint64_t pulse_index;
    };
    /// With sync='direct_path': the transmitter is about to go over to this pulse.
    void expect(std::vector<Sample> reference);
    std::vector<Arrival> take_arrivals() { return std::exchange(arrivals_, {}); }

    /// Throws if the stream so far lacks the timestamp that would put it on the grid.
    void check_timestamps() const;
    bool awaits_timestamp() const { return unplaced_since_.has_value(); }
    /// True when so many items have passed without a pulse that the user should be told.
    bool starved() const { return !awaits_timestamp() && item() - last_pulse_item_ > patience(); }

    /// Items that process() must be given before it can go on: now, and at the most.
    std::size_t needed() const { return needed_; }
    std::size_t most_needed() const { return direct_path_ ? direct_path_->most_needed() : 1; }
    /// Samples from one pulse to the next.
    double interval() const { return grid_.interval(); }

    std::size_t inputs() const { return options_.channels + (options_.loopback != 0 ? 1 : 0); }
    const FramerOptions& options() const { return options_; }
    const FramerStats& stats() const { return stats_; }

private:
    /// A pulse whose window has not closed. `sent` is its place on the timeline.
    struct Slot {
        std::uint64_t index = 0;
        std::int64_t sent = 0;
        std::string_view break_reason = {};
    };

    std::uint64_t item() const { return aligner_.item(aligner_.lead()); }
    bool on_grid() const { return options_.sync == Sync::time || options_.sync == Sync::count; }
    /// A loopback is a cleaner copy of the pulse than any leakage.
    std::size_t searched_input() const { return options_.loopback != 0 ? options_.channels : 0; }

    // framer.cpp
    double longest_filled_gap() const;
    ChannelAligner new_aligner() const;
    void set_grid(double sample_rate);
    void fit_to_grid();
    void search_afresh();
    void interrupt(std::uint64_t lost);
    void take_first_stamps(const Interruption& interruption);
    std::uint64_t patience() const;
    void choose_lead();
    bool step(bool last);
    void take_samples(std::uint64_t count);
    void break_at(std::int64_t position, std::string_view reason);
    void count_skipped_before(std::uint64_t index);
    std::int64_t window_left() const;
    std::uint64_t advance(std::span<const std::byte* const> in, std::uint64_t count);
    void close_window();

    // framer_clock.cpp
    bool stamped_within(std::uint64_t items) const;
    void apply(const StreamEvent& event);
    void apply_repeat();
    void apply_rate(double sample_rate);
    void trim_rate(double sample_rate);
    void apply_time(RadioTime time);
    void settle_interruption(std::int64_t jump);
    std::int64_t settle_guess(std::int64_t jump);
    void measure_gap(std::int64_t jump);

    // framer_marks.cpp
    bool marked_here() const;
    bool stamp_begins_pulse(std::int64_t jump);
    bool follow_direct_path(bool last);
    void guess_loss();
    void begin_pulse();
    void space_bursts();
    void check_spacing();
    std::int64_t since_pulse() const { return position_ - last_begun_.value_or(Slot{}).sent; }
    std::optional<std::uint64_t> whole_intervals(std::int64_t later = 0) const;

    double pri_;
    std::size_t samples_per_pulse_;
    FramerOptions options_;
    PulseGrid grid_;
    std::int64_t max_gap_ = 0;
    std::optional<DirectPath> direct_path_;
    std::deque<std::vector<Sample>> expected_; ///< The waveforms after `options_.reference`.
    std::vector<Arrival> arrivals_;
    std::optional<BurstStamps> burst_stamps_;
    FramerStats stats_;

    // The input, and its place on the timeline.
    ChannelAligner aligner_;
    std::deque<StreamEvent> events_; ///< Of the lead input.
    /// The events of each input, from before the lead was chosen.
    std::vector<std::vector<StreamEvent>> first_events_;
    std::int64_t position_ = 0;
    std::uint64_t gap_ = 0; ///< Lost samples that come before the current item.
    std::size_t needed_ = 1;
    bool timed_ = false;
    /// The item since which only a timestamp can tell where the grid is.
    std::optional<std::uint64_t> unplaced_since_;
    bool all_begun_ = false; ///< Every input has reached the lead since a restart or a resumption.
    bool lacking_ = false;   ///< An input other than the lead is in a gap.
    /// What an interruption was taken to have lost, until the stream is on its way again.
    std::optional<std::uint64_t> interrupted_;
    std::int64_t clock_offset_ = 0; ///< The radio's sample count less the timeline's.
    std::int64_t guessed_ = 0;      ///< Samples counted as lost since a stamp, from slips alone.
    double residual_ = 0;           ///< Samples by which the receiver samples after the grid.

    // Where pulses begin, when tags or the direct path tell.
    std::optional<Slot> last_begun_;
    std::uint64_t last_begun_item_ = 0;
    std::optional<std::uint64_t> stamp_item_;
    bool last_begun_stamped_ = false;
    bool between_bursts_ = false; ///< The latest jump in time is a pause, not a loss.
    bool back_to_back_ = false;   ///< Bursts come without timestamps, and without their pauses.
    bool lost_since_pulse_ = false;
    /// Pulses in a row that `pri` does not explain. Unset once two have come `pri` apart.
    std::optional<std::size_t> misspaced_;
    std::uint64_t judged_until_ = 0;
    bool slipping_ = false; ///< Somewhere before judged_until_, samples were lost.
    bool slipped_ = false;  ///< The same, before the pulse that begins next.

    // The output.
    PulseWindow window_;
    std::deque<Slot> slots_;
    std::span<void* const> out_;
    std::uint64_t lost_ = 0;
    std::string_view break_reason_;
    std::optional<std::uint64_t> next_index_; ///< Of the pulse after the last whose window closed.
    std::uint64_t skipped_ = 0;               ///< Those counted as skipped from that one on.
    std::uint64_t last_pulse_item_ = 0;
    std::vector<PulseFacts> pulses_;
    std::vector<std::uint64_t> end_items_;
};

} // namespace pulsecomp
