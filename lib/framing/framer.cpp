#include "framing/framer.h"

#include "core/choice.h"

#include <pulsecomp/limits.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace pulsecomp {
namespace {

constexpr double default_gap_intervals = 16;
constexpr double most_gap_intervals = 1 << 22;

FramerOptions checked_for_framing(FramerOptions options) {
    check_size("channels", options.channels, max_channels);
    if (options.loopback != 0) {
        check_size("loopback", options.loopback, max_reference_length);
    }
    if ((options.sync == Sync::tag) == options.tag.empty()) {
        throw std::invalid_argument("sync='tag' and tag=, the name of the tag that starts a "
                                    "pulse, go together: give both or neither");
    }
    if (options.sync == Sync::direct_path && options.reference.empty()) {
        throw std::invalid_argument("sync='direct_path' needs reference=, the transmitted pulse");
    }
    if (options.sync != Sync::direct_path && !options.reference.empty()) {
        throw std::invalid_argument("reference= serves only to find the transmit leakage: give "
                                    "sync='direct_path' too, or leave it out");
    }
    if (options.sync == Sync::count && options.epoch != 0) {
        throw std::invalid_argument("sync='count' puts pulse 0 at the first sample, so it takes no "
                                    "epoch: use sync='time', or start_delay to move the window");
    }
    return options;
}

} // namespace

Sync parse_sync(std::string_view text) {
    return parse_choice<Sync>("sync", text,
                              {{"time", Sync::time},
                               {"tag", Sync::tag},
                               {"count", Sync::count},
                               {"direct_path", Sync::direct_path}});
}

OnGap parse_on_gap(std::string_view text) {
    return parse_choice<OnGap>("on_gap", text, {{"zero", OnGap::zero}, {"drop", OnGap::drop}});
}

Framer::Framer(double sample_rate, double pri, std::size_t samples_per_pulse, FramerOptions options)
    : pri_(pri), samples_per_pulse_(samples_per_pulse),
      options_(checked_for_framing(std::move(options))), grid_(sample_rate, pri),
      aligner_(new_aligner()) {
    check_size("samples_per_pulse", samples_per_pulse, max_pulse_length);
    check_between("start_delay", options_.start_delay, on_grid() ? -pri : 0,
                  pri * most_gap_intervals);
    check_between("max_gap", options_.max_gap.value_or(0), 0, pri * most_gap_intervals);
    stats_.sample_rate = sample_rate;
    restart();
}

double Framer::longest_filled_gap() const {
    return options_.max_gap.value_or(
        std::clamp(1.0, default_gap_intervals * pri_, most_gap_intervals * pri_));
}

ChannelAligner Framer::new_aligner() const {
    return {inputs(), size_of(options_.input_format), grid_.sample_rate(),
            options_.sync != Sync::count, std::max(longest_filled_gap(), 1.0)};
}

void Framer::set_grid(double sample_rate) {
    grid_ = PulseGrid(sample_rate, pri_, options_.epoch);
    max_gap_ = grid_.nearest_sample("max_gap", longest_filled_gap());
    stats_.sample_rate = sample_rate;
    aligner_.set_rate(sample_rate);
}

/// Lays out the window and the search for the direct path in samples of the grid.
void Framer::fit_to_grid() {
    // At a rate that is a trifle low, a window of a whole interval lacks a sample now and then.
    const auto check_fits = [&](std::string_view name, std::size_t samples) {
        const auto length = static_cast<double>(samples);
        if (length > std::ceil(interval()) || !is_nearly_same_rate(interval(), length)) {
            grid_.check_fits(name, samples);
        }
    };
    check_fits("samples_per_pulse", samples_per_pulse_);
    window_ = {samples_per_pulse_, grid_.nearest_sample("start_delay", options_.start_delay),
               options_};
    window_.aim(out_, pulses_.size());
    check_fits("the span of the loopback and the receive window together", window_.length());
    if (options_.sync == Sync::direct_path) {
        check_fits("the reference", options_.reference.size());
        direct_path_.emplace(options_.reference, interval(), options_.input_format);
        for (const std::vector<Sample>& reference : expected_) {
            direct_path_->expect(reference);
        }
    }
    search_afresh();
}

/// Forgets what was known of where the next pulse begins.
void Framer::search_afresh() {
    if (direct_path_) {
        direct_path_->lose_place();
    }
    if (options_.tag == "rx_time") {
        burst_stamps_.emplace(interval(), window_.delay() + window_.length());
    }
    judged_until_ = item();
    slipping_ = slipped_ = false;
    needed_ = 1;
}

void Framer::restart() {
    aligner_ = new_aligner();
    events_.clear();
    first_events_.assign(inputs(), {});
    last_pulse_item_ = gap_ = skipped_ = 0;
    clock_offset_ = guessed_ = 0;
    residual_ = 0;
    timed_ = last_begun_stamped_ = between_bursts_ = back_to_back_ = all_begun_ = lacking_ = false;
    unplaced_since_ = options_.sync == Sync::time ? std::optional(0) : std::nullopt;
    misspaced_ = 0;
    interrupted_.reset();
    last_begun_.reset();
    stamp_item_.reset();
    next_index_.reset();
    set_grid(stats_.sample_rate);
    fit_to_grid();
    break_at(0, "restart");
}

void Framer::resume(const Interruption& interruption) {
    events_.clear();
    std::ranges::fill(first_events_, std::vector<StreamEvent>{});
    window_.abandon();
    take_first_stamps(interruption);
    aligner_.discard(interruption.items);
    stats_.skipped_pulses += interruption.pulses;
    if (on_grid() && timed_ && !interruption.exact) {
        unplaced_since_ = item();
    }
    interrupt(interruption.items[aligner_.lead()]);
}

/// Breaks the train of pulses where a flowgraph stood still, live or in a recording. The `lost`
/// samples are not filled, and the next timestamp corrects their count.
void Framer::interrupt(std::uint64_t lost) {
    window_.abandon();
    search_afresh();
    all_begun_ = between_bursts_ = false;
    lost_since_pulse_ = true;
    guessed_ = 0;

    stats_.gaps += lost > 0 ? 1 : 0;
    stats_.lost_samples += lost;
    lost_ += lost + gap_;
    interrupted_ = interrupted_.value_or(0) + lost;
    break_at(position_ + static_cast<std::int64_t>(std::exchange(gap_, 0) + lost), "restart");
}

/// An input that is interrupted before its first item was read would never learn when it began.
void Framer::take_first_stamps(const Interruption& interruption) {
    if (!first_events_.empty() && direct_path_ && interruption.times[searched_input()]) {
        aligner_.set_lead(searched_input());
    }
    for (std::size_t input = 0; input < inputs(); ++input) {
        if (const auto& time = interruption.times[input]; time && item(input) == 0) {
            if (input == aligner_.lead()) {
                apply_time(*time);
            } else {
                aligner_.stamp(input, *time);
            }
        }
    }
}

void Framer::note(std::size_t input, const StreamEvent& event) {
    if (!first_events_.empty()) {
        first_events_[input].push_back(event);
    } else if (input == aligner_.lead()) {
        event.join(events_);
    } else {
        aligner_.note(input, event);
    }
}

/// The search for the direct path looks ahead, which only the lead input can do across a loss. So
/// a loopback leads if it tells of its own losses.
void Framer::choose_lead() {
    const auto events = std::exchange(first_events_, {});
    if (direct_path_ && std::ranges::contains(events[searched_input()], StreamEvent::Kind::time,
                                              &StreamEvent::kind)) {
        aligner_.set_lead(searched_input());
    }
    for (std::size_t input = 0; input < events.size(); ++input) {
        for (const StreamEvent& event : events[input]) {
            note(input, event);
        }
    }
}

void Framer::process(std::span<const void* const> in, std::span<const int> available, bool last,
                     std::span<void* const> out, std::size_t room) {
    if (!first_events_.empty()) {
        choose_lead();
    }
    aligner_.offer(in, available);
    out_ = out;
    window_.aim(out, 0);
    pulses_.clear();
    end_items_.clear();
    needed_ = 1;
    while (pulses_.size() < room && step(last)) {
    }
    if (unplaced_since_ && item() - *unplaced_since_ > patience()) {
        check_timestamps();
    }
}

/// Does the next thing on the timeline, which closes at most one window. Returns false if that
/// needs more input.
bool Framer::step(bool last) {
    if (!slots_.empty() && window_left() <= 0) {
        close_window();
        return true;
    }
    if (gap_ > 0) {
        const std::uint64_t count = advance({}, gap_);
        gap_ -= count;
        lost_ += between_bursts_ ? 0 : count;
        return true;
    }
    if (aligner_.left(aligner_.lead()) == 0) {
        return false;
    }
    if (!events_.empty() && events_.front().item <= item()) {
        const StreamEvent event = events_.front();
        events_.pop_front();
        apply(event);
        return true;
    }
    std::uint64_t count = aligner_.align();
    if (count == 0) {
        return false;
    }
    if (aligner_.take_unknown_loss() && !interrupted_ && !burst_stamps_ && !back_to_back_) {
        break_reason_ = "unknown loss";
    }
    count = events_.empty() ? count : std::min(count, events_.front().item - item());
    all_begun_ |= aligner_.complete();
    if (direct_path_ && all_begun_) {
        if (item() >= judged_until_) {
            return follow_direct_path(last);
        }
        count = std::min(count, judged_until_ - item());
    }
    take_samples(count);
    return true;
}

/// Takes up to `count` of the samples that the aligner offers.
void Framer::take_samples(std::uint64_t count) {
    if (all_begun_) {
        count = advance(aligner_.runs().first(slipping_ ? 0 : inputs()), count);
    } else {
        // The stream begins where its last input does.
        next_index_ = interrupted_ ? next_index_ : std::nullopt;
        break_at(position_ + static_cast<std::int64_t>(count), "");
    }
    const bool lacked = std::exchange(lacking_, !aligner_.complete());
    if (lacking_ && (all_begun_ || interrupted_)) {
        stats_.gaps += lacked ? 0 : 1;
        stats_.lost_samples += count;
        lost_ += count;
    }
    if (all_begun_ && !unplaced_since_) {
        interrupted_.reset();
    }
    aligner_.take(count);
    stats_.samples += count;
    if (burst_stamps_) {
        burst_stamps_->check_length(item());
    }
}

std::uint64_t Framer::patience() const {
    return static_cast<std::uint64_t>(std::max(grid_.sample_rate(), 4 * interval())) +
           static_cast<std::uint64_t>(std::abs(window_.delay()));
}

void Framer::check_timestamps() const {
    if (!unplaced_since_ || item() == *unplaced_since_) {
        return;
    }
    if (interrupted_) {
        throw std::runtime_error(
            "lock() threw samples away, and no rx_time tag has come since to put the stream back "
            "on the grid. Use sync='direct_path', or a source that tells its time at each start");
    }
    throw std::runtime_error(
        "sync='time' needs rx_time tags, and this stream has none. Use sync='direct_path' for "
        "a radio without timestamps, 'tag' for bursts, or 'count' for a stream that begins on "
        "a pulse and loses nothing");
}

void Framer::break_at(std::int64_t position, std::string_view reason) {
    if (window_.filled() > 0) {
        close_window();
    }
    slots_.clear();
    position_ = position;
    if (break_reason_.empty() && stats_.pulses > 0) {
        break_reason_ = reason;
    }
    if (options_.sync == Sync::count || (options_.sync == Sync::time && timed_)) {
        const std::uint64_t index = grid_.first_from(position - window_.delay());
        count_skipped_before(index);
        if (!unplaced_since_) {
            slots_ = {{index, grid_.start(index)}, {index + 1, grid_.start(index + 1)}};
        }
    }
}

/// Counts the pulses that are passed over if this one is cut next. A later call corrects that.
void Framer::count_skipped_before(std::uint64_t index) {
    next_index_ = next_index_.value_or(index);
    const std::uint64_t skipped = index - std::min(index, *next_index_);
    stats_.skipped_pulses += skipped - std::exchange(skipped_, skipped);
}

/// Timeline samples until the oldest window closes. One that began unseen is closed already.
std::int64_t Framer::window_left() const {
    const std::int64_t opens = slots_.front().sent + window_.delay();
    if (position_ > opens + static_cast<std::int64_t>(window_.filled())) {
        return 0;
    }
    const std::int64_t closes = opens + static_cast<std::int64_t>(window_.length());
    return (slots_.size() > 1 ? std::min(closes, slots_[1].sent + window_.delay()) : closes) -
           position_;
}

/// Moves along the timeline by up to `count` samples, which are missing if `in` is empty.
std::uint64_t Framer::advance(std::span<const std::byte* const> in, std::uint64_t count) {
    if (!slots_.empty()) {
        const std::int64_t until_open = slots_.front().sent + window_.delay() - position_;
        count = std::min<std::uint64_t>(count, until_open > 0 ? until_open : window_left());
        if (until_open <= 0) {
            window_.store(in, count);
        }
    }
    position_ += static_cast<std::int64_t>(count);
    return count;
}

void Framer::close_window() {
    const Slot slot = slots_.front();
    slots_.pop_front();
    if (on_grid()) {
        slots_.push_back({slot.index + 2, grid_.start(slot.index + 2)});
    }
    count_skipped_before(slot.index);
    next_index_ = slot.index + 1;
    skipped_ = 0;

    // When the next pulse drifts a sample early, what the window lacks belongs to that pulse.
    const bool too_long = std::cmp_greater(window_.length(), grid_.shortest_interval());
    const double drift = direct_path_ ? 1 + direct_path_->tolerance() : too_long ? 1 : 0;
    const std::uint64_t missing =
        window_.finish(window_.filled() > 0 && !slots_.empty() &&
                       static_cast<double>(window_.length() - window_.filled()) <= drift);
    if (between_bursts_ && missing > 0) {
        ++stats_.gaps;
        stats_.lost_samples += missing;
        lost_ += missing;
    }
    break_reason_ = break_reason_.empty() ? slot.break_reason : break_reason_;
    stats_.damaged_pulses += missing > 0 ? 1 : 0;
    if (missing > 0 && options_.on_gap == OnGap::drop) {
        return;
    }
    last_pulse_item_ = missing < window_.length() ? item() : last_pulse_item_;
    ++stats_.pulses;
    stats_.breaks += break_reason_.empty() ? 0 : 1;
    // A loopback is sampled just as late as the echoes, so that cancels when they are compressed.
    const double late = options_.sync == Sync::time && options_.loopback == 0 ? residual_ : 0;
    pulses_.push_back(
        {.index = slot.index,
         .time = grid_.time_of(slot.sent + clock_offset_),
         .damaged = missing > 0,
         .uneven = !break_reason_.empty(),
         .t0 = (static_cast<double>(window_.echo_delay()) + late) / grid_.sample_rate(),
         .sample_rate = stats_.sample_rate,
         .missing_samples = missing,
         .lost_samples = std::exchange(lost_, 0),
         .break_reason = std::exchange(break_reason_, {})});
    for (std::size_t input = 0; input < inputs(); ++input) {
        end_items_.push_back(item(input));
    }
    window_.aim(out_, pulses_.size());
}

} // namespace pulsecomp
