#include "ops/detect/live_tuner.h"

#include <ranges>

namespace pulsecomp {
namespace {

constexpr std::size_t kept_waveforms = 4;
/// Changes in a row that it follows at once.
constexpr std::size_t prompt_changes = 8;
/// The intervals that it waits after those. Each further change doubles this, up to the longest.
constexpr std::size_t first_wait = 16;
constexpr std::size_t most_doublings = 10;
/// This many intervals without a change, beyond the wait, end a run of changes.
constexpr std::size_t settled = 64;

} // namespace

LiveTuner::LiveTuner(const MapDesign& design, const Live& live, bool returns_are_free)
    : design_(design), live_{live.length, live.format.value_or(design.options().input_format)},
      returns_are_free_(returns_are_free), placeholder_(design.tune(live_, nullptr)) {}

std::size_t LiveTuner::follow(const void* rows, std::size_t intervals,
                              std::optional<CudaStream> stream) {
    const auto references_of = [&](std::size_t interval) {
        return IntervalReferences{static_cast<const std::byte*>(rows) +
                                      interval * design_.step() * row_bytes(),
                                  design_.axes().pulses, live_.length, *live_.format, stream};
    };
    const auto served = [&](std::size_t interval) {
        return known_.front().waveform.describes(references_of(interval));
    };
    if (!design_.detects()) {
        return intervals;
    }
    std::size_t first = 0;
    if (known_.empty()) {
        // An interval without a usable row has an empty map, under any tuning.
        while (first < intervals && !learn(references_of(first))) {
            ++first;
        }
        since_change_ = 0;
    } else if (since_change_ > 0 && !served(0) && !switch_to(references_of(0))) {
        return std::min(intervals, patience() - since_change_);
    }
    if (first + 1 >= intervals || served(intervals - 1)) {
        return intervals;
    }
    const auto between = std::views::iota(first + 1, intervals - 1);
    return *std::ranges::partition_point(between, served);
}

/// Returns whether the interval had a usable row.
bool LiveTuner::learn(const IntervalReferences& references) {
    LiveWaveform waveform(references, design_.real_input());
    if (waveform.empty()) {
        return false;
    }
    MapTuningPtr tuning = design_.tune(live_, &waveform);
    known_.push_front({std::move(waveform), std::move(tuning)});
    if (known_.size() > kept_waveforms) {
        known_.pop_back();
    }
    return true;
}

/// Goes over to the waveform of `references`, unless it must wait. Returns whether it did.
bool LiveTuner::switch_to(const IntervalReferences& references) {
    const bool waiting = since_change_ < patience();
    if (waiting && !returns_are_free_) {
        return false;
    }
    const auto found =
        std::find_if(std::next(known_.begin()), known_.end(),
                     [&](const Known& known) { return known.waveform.describes(references); });
    if (found != known_.end()) {
        known_.splice(known_.begin(), known_, found);
        if (returns_are_free_) {
            return true;
        }
    } else if (waiting) {
        return false;
    } else {
        learn(references);
    }
    recent_changes_ = since_change_ >= 2 * patience() + settled ? 1 : recent_changes_ + 1;
    since_change_ = 0;
    return true;
}

/// The intervals that must pass after the last change before the next.
std::size_t LiveTuner::patience() const {
    return recent_changes_ < prompt_changes
               ? 0
               : first_wait << std::min(recent_changes_ - prompt_changes, most_doublings);
}

} // namespace pulsecomp
