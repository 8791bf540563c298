// How a Framer finds where pulses begin when the stream shows it, by tags or by the direct path.

#include "framing/framer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace pulsecomp {

bool Framer::marked_here() const {
    const auto next = std::ranges::find_if(events_, [this](const StreamEvent& event) {
        return event.item > item() || event.kind == StreamEvent::Kind::start;
    });
    return next != events_.end() && next->item == item();
}

/// Whether the current item, stamped `jump` samples later than predicted, begins a pulse. If it is
/// marked so only for having a stamp, and lies inside a burst, this takes the mark away.
bool Framer::stamp_begins_pulse(std::int64_t jump) {
    const std::int64_t elapsed = jump < 0 ? jump : since_pulse() + jump;
    // After an interruption, a source may take up its stream in the middle of a burst.
    const bool torn = interrupted_ && last_begun_ && !whole_intervals(jump);
    if (burst_stamps_ &&
        (torn || !burst_stamps_->begins_burst(item(), elapsed, whole_intervals(jump)))) {
        std::erase_if(events_, [this](const StreamEvent& event) {
            return event.item == item() && event.kind == StreamEvent::Kind::start;
        });
    }
    return marked_here();
}

void Framer::expect(std::vector<Sample> reference) {
    direct_path_->expect(reference);
    expected_.push_back(std::move(reference));
}

bool Framer::follow_direct_path(bool last) {
    if (std::exchange(slipping_, false) && last_begun_) {
        guess_loss();
        return true;
    }
    const std::size_t available =
        std::min(aligner_.left(searched_input()), aligner_.left(aligner_.lead()));
    const auto span = direct_path_->next(aligner_.runs()[searched_input()], available, last);
    if (!span) {
        needed_ = direct_path_->needed();
        return false;
    }
    judged_until_ = item() + span->length;
    // Leakage that lost its beginning peaks where no pulse began.
    const bool torn =
        last_begun_ && stamped_within(options_.reference.size()) && !whole_intervals();
    if (span->pulse && !torn) {
        begin_pulse();
    }
    if (span->arrived > 0) {
        options_.reference = std::move(expected_[span->arrived - 1]);
        expected_.erase(expected_.begin(),
                        expected_.begin() + static_cast<std::ptrdiff_t>(span->arrived));
        arrivals_.push_back({span->arrived, last_begun_->index + (torn ? 1 : 0)});
    }
    slipping_ = span->slipped && !stamped_within(span->length);
    return true;
}

/// Counts a slip that no stamp explains as a loss. Having a clock is no proof against one: a Soapy
/// source stamps only the overflows that its driver reports, and a LimeSDR reports none.
void Framer::guess_loss() {
    // Only the loss modulo the interval shows, so this is the least that explains the slip.
    const auto passed = static_cast<double>(since_pulse());
    if (timed_ && std::abs(std::remainder(passed, interval())) < 1) {
        return; // A pulse was not sent, and the grid holds.
    }
    if (stamped_within(options_.reference.size())) {
        return; // The loss lies inside this leakage, and is about to be measured.
    }
    gap_ = std::llround(std::ceil(passed / interval()) * interval() - passed);
    guessed_ += timed_ ? static_cast<std::int64_t>(gap_) : 0;
    ++stats_.gaps;
    stats_.lost_samples += gap_;
    slipped_ = true;
}

/// The intervals from the last pulse to `later` samples from now, if that is a whole number.
std::optional<std::uint64_t> Framer::whole_intervals(std::int64_t later) const {
    const auto passed = static_cast<double>(since_pulse() + later);
    const double intervals = std::round(passed / interval());
    const double tolerance = 1 + (direct_path_ ? direct_path_->tolerance() : 0);
    if (intervals < 1 || std::abs(passed - intervals * interval()) > tolerance) {
        return std::nullopt;
    }
    return static_cast<std::uint64_t>(intervals);
}

void Framer::begin_pulse() {
    if (last_begun_ && last_begun_->sent == position_) {
        return;
    }
    if (last_begun_) {
        space_bursts();
        check_spacing();
    }
    Slot slot{.sent = position_};
    if (!last_begun_) {
        if (!timed_ && options_.epoch != 0) {
            throw std::runtime_error("epoch is a time on the radio's clock, but no rx_time tag "
                                     "came before the first pulse: leave epoch out");
        }
        const std::uint64_t begun = timed_ ? grid_.first_from(position_ + clock_offset_ + 1) : 0;
        slot.index = std::max<std::uint64_t>(begun, 1) - 1;
    } else if (const auto intervals = whole_intervals()) {
        slot.index = last_begun_->index + *intervals;
        const auto unseen = static_cast<double>(*intervals - 1) * interval();
        if (unseen > static_cast<double>(max_gap_)) {
            slot.break_reason = "long gap";
        } else if (break_reason_.empty()) {
            for (std::uint64_t n = 1; n < *intervals; ++n) {
                const std::int64_t later = std::llround(static_cast<double>(n) * interval());
                slots_.push_back({last_begun_->index + n, last_begun_->sent + later});
            }
        }
    } else {
        const double passed = lost_since_pulse_ ? static_cast<double>(since_pulse()) : 0;
        slot.index = last_begun_->index + std::max(1LL, std::llround(passed / interval()));
        slot.break_reason = direct_path_ ? "slip" : "uneven";
    }
    if (std::exchange(slipped_, false)) {
        slot.break_reason = "slip";
    }
    last_begun_ = slot;
    last_begun_item_ = item();
    lost_since_pulse_ = false;
    last_begun_stamped_ = stamp_item_ == item();
    slots_.push_back(slot);
}

/// Marks that are one window apart, with no timestamps, begin bursts that lie back to back. This
/// gives the pause between them its room on the timeline, so that each has its time.
void Framer::space_bursts() {
    const std::int64_t length = window_.delay() + static_cast<std::int64_t>(window_.length());
    if (timed_ || direct_path_ || length >= grid_.shortest_interval()) {
        return;
    }
    back_to_back_ = since_pulse() % length == 0 &&
                    (back_to_back_ || (since_pulse() == length && !whole_intervals()));
    if (back_to_back_) {
        const std::uint64_t index = last_begun_->index;
        position_ =
            last_begun_->sent + grid_.start(index + since_pulse() / length) - grid_.start(index);
    }
}

/// Throws if the pulses have never come `pri` apart, where each would be taken to have lost samples
/// or to follow pulses that were lost. Tags at any other spacing are just uneven.
void Framer::check_spacing() {
    constexpr std::size_t conclusive = 16;
    if (!misspaced_ || lost_since_pulse_) {
        return;
    }
    const std::optional<std::uint64_t> intervals = whole_intervals();
    if (intervals == 1 && !slipped_) {
        misspaced_.reset();
        return;
    }
    misspaced_ = direct_path_ || intervals ? *misspaced_ + 1 : 0;
    if (*misspaced_ == conclusive) {
        const double samples = direct_path_ ? static_cast<double>(item() - last_begun_item_)
                                            : static_cast<double>(since_pulse());
        throw std::runtime_error(fmt::format(
            "pri is {:g} s, but none of the first {} pulses followed the one before by that much: "
            "the last came after {:g} s. Make pri the transmitter's interval",
            pri_, conclusive, samples / grid_.sample_rate()));
    }
}

} // namespace pulsecomp
