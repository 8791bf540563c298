// How a Framer places its input on the timeline, by what the radio says of its rate and time.

#include "framing/framer.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pulsecomp {

bool Framer::stamped_within(std::uint64_t items) const {
    const auto stamp = std::ranges::find(events_, StreamEvent::Kind::time, &StreamEvent::kind);
    return stamp != events_.end() && stamp->item <= item() + items;
}

void Framer::apply(const StreamEvent& event) {
    switch (event.kind) {
    case StreamEvent::Kind::repeat: apply_repeat(); break;
    case StreamEvent::Kind::restart: interrupt(0); break;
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
        if (item() > 0 && !timed_ && !interrupted_ && !stamped_within(0) && !marked_here() &&
            (options_.sync == Sync::count || last_begun_)) {
            break_reason_ = "unknown loss";
        }
        return;
    }
    if (is_nearly_same_rate(sample_rate, grid_.sample_rate())) {
        trim_rate(sample_rate);
        return;
    }
    if (window_.filled() > 0) {
        close_window();
    }
    const RadioTime now = grid_.time_of(position_ + clock_offset_);
    set_grid(sample_rate);
    fit_to_grid();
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

/// Follows a rate so near the last that the pulses under way stay as they are.
void Framer::trim_rate(double sample_rate) {
    const std::int64_t before = position_ + clock_offset_;
    const RadioTime now = grid_.time_of(before);
    set_grid(sample_rate);
    const auto [clock, residual] = grid_.locate(now);
    residual_ += residual;
    if (options_.sync != Sync::time) {
        clock_offset_ += clock - before;
        return;
    }
    position_ += clock - before;
    for (Slot& slot : slots_) {
        slot.sent += clock - before;
    }
}

void Framer::apply_time(RadioTime time) {
    const auto [sample, residual] = grid_.locate(time);
    stamp_item_ = item();
    aligner_.stamp(aligner_.lead(), time);

    // A receiver may sample midway between two grid samples, where rounding each stamp on its own
    // would invent gaps. So round the difference, for as long as that stays near the grid.
    std::int64_t slip = timed_ ? std::llround(residual - residual_) : 0;
    if (std::abs(residual - static_cast<double>(slip)) > 0.75) {
        slip = 0;
    }
    const std::int64_t jump = settle_guess(sample + slip - (position_ + clock_offset_));
    between_bursts_ = stamp_begins_pulse(jump) && last_begun_stamped_;

    unplaced_since_.reset();
    const bool first = !std::exchange(timed_, true);
    if (interrupted_ && !first) {
        settle_interruption(jump);
    } else if (first || jump < 0) {
        const std::string_view reason = stats_.pulses > 0 && jump < 0 ? "time went back" : "";
        if (options_.sync == Sync::time) {
            break_at(position_ + jump, reason);
        } else {
            clock_offset_ += jump;
            break_reason_ = break_reason_.empty() ? reason : break_reason_;
        }
    } else if (jump > 0) {
        measure_gap(jump);
    }

    // Some drivers round their stamps to nanoseconds, which must not shake the range axis.
    const double late = residual - static_cast<double>(slip);
    if (std::abs(late - residual_) > std::max(1e-3, 1e-9 * grid_.sample_rate())) {
        residual_ = late;
    }
}

/// Corrects what an interruption was taken to have lost, by the first stamp after it.
void Framer::settle_interruption(std::int64_t jump) {
    const auto counted = static_cast<std::int64_t>(*interrupted_);
    // The pauses between bursts are no loss, and neither is a clock that went back.
    if (!burst_stamps_ && jump >= -counted) {
        stats_.gaps += counted == 0 && jump > 0 ? 1 : 0;
        stats_.lost_samples += jump;
        lost_ += jump;
        interrupted_ = counted + jump;
    }
    const bool on_timeline = options_.sync == Sync::time || position_ + jump >= 0;
    clock_offset_ += on_timeline ? 0 : jump;
    break_at(position_ + (on_timeline ? jump : 0), "restart");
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

/// Gives `jump` lost samples their room on the timeline, to be filled unless they are too many.
void Framer::measure_gap(std::int64_t jump) {
    if (!between_bursts_) {
        ++stats_.gaps;
        stats_.lost_samples += jump;
        lost_since_pulse_ = true;
    }
    if (jump <= max_gap_) {
        gap_ = jump;
        return;
    }
    const std::int64_t inside = window_.filled() > 0 ? std::min(jump, window_left()) : 0;
    lost_ += between_bursts_ ? 0 : inside;
    break_at(position_ + jump, "long gap");
    lost_ += between_bursts_ ? 0 : jump - inside;
}

} // namespace pulsecomp
