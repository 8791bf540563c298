#include "framing/framer.h"

#include "core/choice.h"

#include <pulsecomp/limits.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <tuple>
#include <utility>

namespace pulsecomp {
namespace {

constexpr double default_gap_intervals = 16;
constexpr double most_gap_intervals = 1 << 22;

void check_framer_options(const FramerOptions& options) {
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
}

void write_zeros(std::byte* to, std::size_t samples, InputFormat format) {
    std::memset(to, format == InputFormat::cu8 ? 128 : 0, samples * size_of(format));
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
    : pri_(pri), samples_per_pulse_(samples_per_pulse), options_(std::move(options)),
      grid_(sample_rate, pri) {
    check_size("samples_per_pulse", samples_per_pulse, max_pulse_length);
    check_framer_options(options_);
    check_between("start_delay", options_.start_delay, on_grid() ? -pri : 0,
                  pri * most_gap_intervals);
    check_between("max_gap", options_.max_gap.value_or(0), 0, pri * most_gap_intervals);
    stats_.sample_rate = sample_rate;
    restart();
}

void Framer::set_rate(double sample_rate) {
    grid_ = PulseGrid(sample_rate, pri_, options_.epoch);
    grid_.check_fits("samples_per_pulse", samples_per_pulse_);
    delay_ = echo_delay_ = grid_.nearest_sample("start_delay", options_.start_delay);
    window_ = samples_per_pulse_;
    if (options_.loopback != 0) {
        delay_ = std::min<std::int64_t>(echo_delay_, 0);
        window_ = std::max(echo_delay_ + static_cast<std::int64_t>(samples_per_pulse_),
                           static_cast<std::int64_t>(options_.loopback)) -
                  delay_;
        grid_.check_fits("the span of the loopback and the receive window together", window_);
    }
    const double max_gap = options_.max_gap.value_or(
        std::clamp(1.0, default_gap_intervals * pri_, most_gap_intervals * pri_));
    max_gap_ = grid_.nearest_sample("max_gap", max_gap);
    if (options_.sync == Sync::direct_path) {
        grid_.check_fits("the reference", options_.reference.size());
        direct_path_.emplace(options_.reference, grid_.interval(), options_.input_format);
    }
    if (options_.tag == "rx_time") {
        burst_stamps_.emplace(grid_.interval(), delay_ + window_);
    }
    stats_.sample_rate = sample_rate;
    judged_until_ = item_;
    slipping_ = slipped_ = false;
}

void Framer::restart() {
    events_.clear();
    item_ = last_pulse_item_ = gap_ = missing_ = filled_ = 0;
    clock_offset_ = guessed_ = 0;
    residual_ = 0;
    needed_ = 1;
    timed_ = last_begun_stamped_ = between_bursts_ = false;
    last_begun_.reset();
    stamp_item_.reset();
    set_rate(stats_.sample_rate);
    break_at(0, "restart");
}

void Framer::note(const StreamEvent& event) {
    const auto order = [](const StreamEvent& e) { return std::tuple(e.item, e.kind); };
    events_.insert(std::ranges::upper_bound(events_, order(event), {}, order), event);
}

std::size_t Framer::process(std::span<const void* const> in, std::size_t available, bool last,
                            std::span<void* const> out, std::size_t room) {
    const std::uint64_t first = item_;
    const std::uint64_t end = first + available;
    out_ = out;
    pulses_.clear();
    end_items_.clear();
    needed_ = 1;
    while (pulses_.size() < room) { // No step closes more than one window.
        const std::size_t used = item_ - first;
        if (!slots_.empty() && window_left() <= 0) {
            close_window();
        } else if (gap_ > 0) {
            const std::uint64_t count = advance({}, 0, gap_);
            gap_ -= count;
            lost_ += between_bursts_ ? 0 : count;
        } else if (item_ == end) {
            break;
        } else if (!events_.empty() && events_.front().item <= item_) {
            const StreamEvent event = events_.front();
            events_.pop_front();
            apply(event);
        } else if (direct_path_ && item_ == judged_until_) {
            // A loopback is a cleaner copy of the pulse than any leakage.
            const auto* samples =
                static_cast<const std::byte*>(options_.loopback != 0 ? in.back() : in[0]);
            if (!follow_direct_path(samples + used * size_of(options_.input_format), end - item_,
                                    last)) {
                break;
            }
        } else {
            std::uint64_t stop = direct_path_ ? std::min(end, judged_until_) : end;
            stop = events_.empty() ? stop : std::min(stop, events_.front().item);
            item_ += advance(slipping_ ? in.first(0) : in, used, stop - item_);
            if (burst_stamps_) {
                burst_stamps_->check_length(item_);
            }
        }
    }
    stats_.samples += item_ - first;
    if (item_ > patience()) {
        check_timestamps();
    }
    return item_ - first;
}

std::uint64_t Framer::patience() const {
    return static_cast<std::uint64_t>(std::max(grid_.sample_rate(), 4 * grid_.interval())) +
           static_cast<std::uint64_t>(std::abs(delay_));
}

void Framer::check_timestamps() const {
    if (options_.sync == Sync::time && !timed_ && item_ > 0) {
        throw std::runtime_error(
            "sync='time' needs rx_time tags, and this stream has none. Use sync='direct_path' for "
            "a radio without timestamps, 'tag' for bursts, or 'count' for a stream that begins on "
            "a pulse and loses nothing");
    }
}

bool Framer::stamped_within(std::uint64_t items) const {
    const auto stamp = std::ranges::find(events_, StreamEvent::Kind::time, &StreamEvent::kind);
    return stamp != events_.end() && stamp->item <= item_ + items;
}

bool Framer::marked_here() const {
    const auto next = std::ranges::find_if(events_, [this](const StreamEvent& event) {
        return event.item > item_ || event.kind == StreamEvent::Kind::start;
    });
    return next != events_.end() && next->item == item_;
}

void Framer::apply(const StreamEvent& event) {
    switch (event.kind) {
    case StreamEvent::Kind::repeat: apply_repeat(); break;
    case StreamEvent::Kind::rate: apply_rate(event.rate); break;
    case StreamEvent::Kind::time: apply_time(event.time); break;
    case StreamEvent::Kind::start: begin_pulse(); break;
    }
}

void Framer::apply_repeat() {
    if (options_.sync == Sync::count) {
        const std::int64_t played = position_;
        break_at(0, "repeat");
        clock_offset_ += played;
    }
}

void Framer::apply_rate(double sample_rate) {
    const double ratio = sample_rate / grid_.sample_rate();
    if (std::abs(ratio - 1) < 1e-12) {
        // A Soapy device without a clock repeats its rate after an overflow, and says no more.
        if (item_ > 0 && !timed_ && !stamped_within(0) && !marked_here() &&
            (options_.sync == Sync::count || last_begun_)) {
            break_reason_ = "unknown loss";
        }
        return;
    }
    if (filled_ > 0) {
        close_window();
    }
    const RadioTime now = grid_.time_of(position_ + clock_offset_);
    set_rate(sample_rate);
    const std::int64_t clock = grid_.locate(now).sample;
    const std::int64_t position =
        options_.sync == Sync::time ? clock : std::llround(static_cast<double>(position_) * ratio);
    clock_offset_ = clock - position;
    residual_ = 0;
    guessed_ = 0;
    if (last_begun_) {
        last_begun_->sent = std::llround(static_cast<double>(last_begun_->sent) * ratio);
    }
    break_at(position, "new rate");
}

void Framer::apply_time(RadioTime time) {
    const auto [sample, residual] = grid_.locate(time);
    stamp_item_ = item_;

    // A receiver may sample midway between two grid samples, where rounding each stamp on its own
    // would invent gaps. So round the difference, for as long as that stays near the grid.
    std::int64_t slip = timed_ ? std::llround(residual - residual_) : 0;
    if (std::abs(residual - static_cast<double>(slip)) > 0.75) {
        slip = 0;
    }
    const std::int64_t jump = settle_guess(sample + slip - (position_ + clock_offset_));
    between_bursts_ = stamp_begins_pulse(jump) && last_begun_stamped_;

    if (!std::exchange(timed_, true) || jump < 0) {
        const std::string_view reason = stats_.pulses > 0 && jump < 0 ? "time went back" : "";
        if (options_.sync == Sync::time) {
            break_at(position_ + jump, reason);
        } else {
            clock_offset_ += jump;
            break_reason_ = break_reason_.empty() ? reason : break_reason_;
        }
    } else if (jump > 0) {
        if (!between_bursts_) {
            ++stats_.gaps;
            stats_.lost_samples += jump;
        }
        if (jump <= max_gap_) {
            gap_ = jump;
        } else {
            const std::int64_t inside = filled_ > 0 ? std::min(jump, window_left()) : 0;
            lost_ += between_bursts_ ? 0 : inside;
            break_at(position_ + jump, "long gap");
            lost_ += between_bursts_ ? 0 : jump - inside;
        }
    }

    // Some drivers round their stamps to nanoseconds, which must not shake the range axis.
    const double late = residual - static_cast<double>(slip);
    if (std::abs(late - residual_) > std::max(1e-3, 1e-9 * grid_.sample_rate())) {
        residual_ = late;
    }
}

/// Weighs the losses that slips suggested against a stamp that is `jump` samples later than
/// predicted, and returns the jump that remains.
std::int64_t Framer::settle_guess(std::int64_t jump) {
    const std::int64_t guessed = std::exchange(guessed_, 0);
    if (guessed == 0 || jump == 0) {
        return jump;
    }
    // Nobody knows how much of the jump lies just before this stamp, so no window may span it.
    break_at(position_, "slip");
    if (jump > 0 || -jump > guessed) {
        return jump;
    }
    // The transmitter was late, and the receiver lost less than it seemed to.
    stats_.lost_samples -= -jump;
    clock_offset_ += jump;
    return 0;
}

/// Whether the current item, stamped `jump` samples later than predicted, begins a pulse. If it is
/// marked so only for having a stamp, and lies inside a burst, this takes the mark away.
bool Framer::stamp_begins_pulse(std::int64_t jump) {
    const std::int64_t elapsed = jump < 0 ? jump : since_pulse() + jump;
    if (burst_stamps_ && !burst_stamps_->begins_burst(item_, elapsed, whole_intervals(jump))) {
        std::erase_if(events_, [this](const StreamEvent& event) {
            return event.item == item_ && event.kind == StreamEvent::Kind::start;
        });
    }
    return marked_here();
}

void Framer::break_at(std::int64_t position, std::string_view reason) {
    if (filled_ > 0) {
        close_window();
    }
    slots_.clear();
    position_ = position;
    if (break_reason_.empty() && stats_.pulses > 0) {
        break_reason_ = reason;
    }
    if (options_.sync == Sync::count || (options_.sync == Sync::time && timed_)) {
        const std::uint64_t index = grid_.first_from(position - delay_);
        slots_.push_back({index, grid_.start(index)});
    }
}

bool Framer::follow_direct_path(const std::byte* in, std::size_t available, bool last) {
    if (std::exchange(slipping_, false) && last_begun_) {
        guess_loss();
        return true;
    }
    const auto span = direct_path_->next(in, available, last);
    if (!span) {
        needed_ = direct_path_->needed();
        return false;
    }
    judged_until_ = item_ + span->length;
    // Leakage that lost its beginning peaks where no pulse began.
    const bool torn =
        last_begun_ && stamped_within(options_.reference.size()) && !whole_intervals();
    if (span->pulse && !torn) {
        begin_pulse();
    }
    slipping_ = span->slipped && !stamped_within(span->length);
    return true;
}

/// Counts a slip that no stamp explains as a loss. Having a clock is no proof against one: a Soapy
/// source stamps only the overflows that its driver reports, and a LimeSDR reports none.
void Framer::guess_loss() {
    // Only the loss modulo the interval shows, so this is the least that explains the slip.
    const auto passed = static_cast<double>(since_pulse());
    if (timed_ && std::abs(std::remainder(passed, grid_.interval())) < 1) {
        return; // A pulse was not sent, and the grid holds.
    }
    if (stamped_within(options_.reference.size())) {
        return; // The loss lies inside this leakage, and is about to be measured.
    }
    gap_ = std::llround(std::ceil(passed / grid_.interval()) * grid_.interval() - passed);
    guessed_ += timed_ ? static_cast<std::int64_t>(gap_) : 0;
    ++stats_.gaps;
    stats_.lost_samples += gap_;
    slipped_ = true;
}

/// The intervals from the last pulse to `later` samples from now, if that is a whole number.
std::optional<std::uint64_t> Framer::whole_intervals(std::int64_t later) const {
    const auto passed = static_cast<double>(since_pulse() + later);
    const double intervals = std::round(passed / grid_.interval());
    const double tolerance = 1 + (direct_path_ ? direct_path_->tolerance() : 0);
    if (intervals < 1 || std::abs(passed - intervals * grid_.interval()) > tolerance) {
        return std::nullopt;
    }
    return static_cast<std::uint64_t>(intervals);
}

void Framer::begin_pulse() {
    Slot slot{.sent = position_};
    if (!last_begun_) {
        if (!timed_ && options_.epoch != 0) {
            throw std::runtime_error("epoch is a time on the radio's clock, but no rx_time tag "
                                     "came before the first pulse: leave epoch out");
        }
        const std::uint64_t begun = timed_ ? grid_.first_from(position_ + clock_offset_ + 1) : 0;
        slot.index = std::max<std::uint64_t>(begun, 1) - 1;
    } else if (last_begun_->sent == position_) {
        return;
    } else if (const auto intervals = whole_intervals()) {
        slot.index = last_begun_->index + *intervals;
        const auto unseen = static_cast<double>(*intervals - 1) * grid_.interval();
        if (unseen > static_cast<double>(max_gap_)) {
            slot.break_reason = "long gap";
        } else if (break_reason_.empty()) {
            for (std::uint64_t n = 1; n < *intervals; ++n) {
                const std::int64_t later = std::llround(static_cast<double>(n) * grid_.interval());
                slots_.push_back({last_begun_->index + n, last_begun_->sent + later});
            }
        }
    } else {
        slot.index = last_begun_->index + 1;
        // Bursts without timestamps lie back to back, so their spacing says nothing.
        slot.break_reason = direct_path_ ? "slip" : timed_ ? "uneven" : "";
    }
    if (std::exchange(slipped_, false)) {
        slot.break_reason = "slip";
    }
    last_begun_ = slot;
    last_begun_stamped_ = stamp_item_ == item_;
    slots_.push_back(slot);
}

/// Timeline samples until the oldest window closes. One that began unseen is closed already.
std::int64_t Framer::window_left() const {
    const std::int64_t opens = slots_.front().sent + delay_;
    if (position_ > opens + static_cast<std::int64_t>(filled_)) {
        return 0;
    }
    const std::int64_t closes = opens + static_cast<std::int64_t>(window_);
    return (slots_.size() > 1 ? std::min(closes, slots_[1].sent + delay_) : closes) - position_;
}

/// Moves along the timeline by up to `count` samples, which are missing if `in` is empty.
std::uint64_t Framer::advance(std::span<const void* const> in, std::size_t offset,
                              std::uint64_t count) {
    if (!slots_.empty()) {
        const std::int64_t until_open = slots_.front().sent + delay_ - position_;
        count = std::min<std::uint64_t>(count, until_open > 0 ? until_open : window_left());
        if (until_open <= 0) {
            missing_ += in.empty() ? count : 0;
            store(in, offset, count);
        }
    }
    position_ += static_cast<std::int64_t>(count);
    return count;
}

/// Gives each output its share of the window's next `count` samples: zeros if `in` is empty.
void Framer::store(std::span<const void* const> in, std::size_t offset, std::size_t count) {
    const std::size_t size = size_of(options_.input_format);
    for (std::size_t channel = 0; channel < out_.size(); ++channel) {
        const bool is_loopback = channel == options_.channels;
        const std::size_t length = is_loopback ? options_.loopback : samples_per_pulse_;
        const auto begins = static_cast<std::size_t>((is_loopback ? 0 : echo_delay_) - delay_);
        const std::size_t first = std::max(filled_, begins);
        const std::size_t end = std::min(filled_ + count, begins + length);
        if (first >= end) {
            continue;
        }
        std::byte* to = static_cast<std::byte*>(out_[channel]) +
                        (pulses_.size() * length + first - begins) * size;
        if (in.empty()) {
            write_zeros(to, end - first, options_.input_format);
            loopback_torn_ |= is_loopback;
        } else {
            const auto* from = static_cast<const std::byte*>(in[channel]);
            std::memcpy(to, from + (offset + first - filled_) * size, (end - first) * size);
        }
    }
    filled_ += count;
}

void Framer::close_window() {
    const Slot slot = slots_.front();
    slots_.pop_front();
    if (on_grid()) {
        slots_.push_back({slot.index + 1, grid_.start(slot.index + 1)});
    }
    // When the leakage drifts a sample early, what the window lacks belongs to the next pulse.
    const std::size_t rest = window_ - filled_;
    const bool drifted = direct_path_ && filled_ > 0 && !slots_.empty() &&
                         static_cast<double>(rest) <= 1 + direct_path_->tolerance();
    store({}, 0, rest);
    filled_ = 0;
    const std::uint64_t missing = std::exchange(missing_, 0) + (drifted ? 0 : rest);
    // What is left of a torn loopback may be only noise. Normalised, that would swamp a whole
    // interval's echoes, whereas a reference of zeros loses just its own pulse.
    if (std::exchange(loopback_torn_, false) && missing > 0) {
        const std::size_t bytes = options_.loopback * size_of(options_.input_format);
        write_zeros(static_cast<std::byte*>(out_.back()) + pulses_.size() * bytes,
                    options_.loopback, options_.input_format);
    }
    if (between_bursts_ && missing > 0) {
        ++stats_.gaps;
        stats_.lost_samples += missing;
        lost_ += missing;
    }
    break_reason_ = break_reason_.empty() ? slot.break_reason : break_reason_;
    stats_.damaged_pulses += missing > 0 ? 1 : 0;
    last_pulse_item_ = item_;
    if (missing > 0 && options_.on_gap == OnGap::drop) {
        return;
    }
    ++stats_.pulses;
    stats_.breaks += break_reason_.empty() ? 0 : 1;
    // A loopback is sampled just as late as the echoes, so that cancels when they are compressed.
    const double late = options_.sync == Sync::time && options_.loopback == 0 ? residual_ : 0;
    pulses_.push_back({.index = slot.index,
                       .time = grid_.time_of(slot.sent + clock_offset_),
                       .damaged = missing > 0,
                       .uneven = !break_reason_.empty(),
                       .t0 = (static_cast<double>(echo_delay_) + late) / grid_.sample_rate(),
                       .sample_rate = stats_.sample_rate,
                       .missing_samples = missing,
                       .lost_samples = std::exchange(lost_, 0),
                       .break_reason = std::exchange(break_reason_, {})});
    end_items_.push_back(item_);
}

} // namespace pulsecomp
