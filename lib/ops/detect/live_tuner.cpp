#include "ops/detect/live_tuner.h"

#include <cmath>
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
/// A pulse that leaves its place again within this many intervals jitters.
constexpr std::size_t steady_intervals = 8;
/// The samples of the intervals' first rows that it reads at once.
constexpr std::size_t glanced_samples = 1UZ << 16;
/// A noise radar that has shown echoes must show none in this many maps before it is doubted.
constexpr std::size_t most_empty_maps = 16;

} // namespace

LiveTuner::LiveTuner(const MapDesign& design, const Live& live, bool returns_are_free)
    : design_(design), live_{live.length, live.format.value_or(design.options().input_format)},
      returns_are_free_(returns_are_free), placeholder_(design.tune(live_, nullptr)),
      screen_(design.axes().pulses, design.step()) {}

std::size_t LiveTuner::follow(const void* rows, std::uint64_t first_pulse, std::size_t intervals,
                              std::optional<CudaStream> stream) {
    if (!design_.detects()) {
        return intervals;
    }
    RowRun run{static_cast<const std::byte*>(rows),
               design_.axes().pulses + (intervals - 1) * design_.step(),
               live_.length,
               *live_.format,
               stream,
               first_pulse};
    screen_.judge(run);
    run.misfires = screen_.misfires();

    std::size_t first = 0;
    if (known_.empty()) {
        // An interval without a usable row has an empty map, under any tuning.
        while (first < intervals && !learn(interval_of(run, first))) {
            ++first;
        }
        since_change_ = 0;
    } else if (since_change_ > 0) {
        const RowRun references = interval_of(run, 0);
        if (!known_.front().waveform.describes(references) && !switch_to(references)) {
            return std::min(intervals, patience() - since_change_);
        }
        follow_delay(references);
    }
    return first_unserved(run, first + 1, intervals);
}

RowRun LiveTuner::interval_of(const RowRun& run, std::size_t interval) const {
    return run.part(interval * design_.step(), design_.axes().pulses);
}

/// The first interval from `first` on that the tuning does not suit, or else `intervals`.
std::size_t LiveTuner::first_unserved(const RowRun& run, std::size_t first,
                                      std::size_t intervals) const {
    for (std::size_t interval = first; interval < intervals;) {
        const LiveWaveform& waveform = known_.front().waveform;
        const auto served = [&](std::size_t number) {
            return waveform.describes(interval_of(run, number));
        };
        const std::size_t count =
            std::min(ceil_div(glanced_samples, live_.length), intervals - interval);
        const std::size_t step = design_.step();
        for (const auto& row : run.part(interval * step, (count - 1) * step + 1).unit_rows(step)) {
            // Only the full test sees a waveform begin to repeat, so the last interval gets that.
            const bool plain =
                interval + 1 < intervals && !row.empty() && waveform.plainly_describes(row);
            if (!(row.empty() || waveform.is_on_time(row)) || !(plain || served(interval))) {
                // The pulses may have begun to repeat among those that passed at a glance.
                const auto passed =
                    std::views::iota(waveform.repeats() ? interval : first, interval);
                return *std::ranges::partition_point(passed, served);
            }
            ++interval;
        }
    }
    return intervals;
}

/// Learns the waveform in use anew, if its pulse has moved too far within the row. That never
/// waits. Jitter doubles the slack each time, so it soon ends.
void LiveTuner::follow_delay(const RowRun& references) {
    const auto moved = known_.begin();
    const std::vector<Sample> row = std::move(references.part(0, 1).unit_rows()[0]);
    if (!row.empty() && !moved->waveform.is_on_time(row)) {
        const std::size_t slack =
            moved->waveform.slack_after(row, since_change_ < steady_intervals);
        LiveWaveform waveform(references, design_.real_input(), slack);
        moved->tuning = design_.tune(live_, &waveform);
        moved->waveform = std::move(waveform);
        since_change_ = 0;
    }
}

void LiveTuner::advise(std::span<MapReport> reports) {
    if (known_.empty() || reports.empty() || !known_.front().waveform.may_be_noise()) {
        return;
    }
    // Noise passes this in fewer than one map of a hundred.
    const auto cells = static_cast<double>(design_.axes().pulses * design_.axes().bins);
    const double clear_db = 10 * std::log10(std::log(100 * cells)) + 2;
    const auto is_clear = [&](const TargetDetection& target) { return target.snr_db > clear_db; };
    Known& known = known_.front();
    for (const MapReport& report : reports) {
        if (std::ranges::any_of(report.targets, is_clear)) {
            known.has_echoed = true;
            known.empty_maps = 0;
        } else if (report.lost_pulses < design_.axes().pulses) {
            ++known.empty_maps;
        }
    }
    if (known.empty_maps >= (known.has_echoed ? most_empty_maps * design_.groups() : 1) &&
        !std::exchange(known.has_advised, true)) {
        reports.back().advice =
            "the live reference looks like plain noise, and no echo matches it; unless the radar "
            "sends noise, check that the loopback is connected and that the transmission falls "
            "within its samples";
    }
}

/// Returns whether the interval had a usable row.
bool LiveTuner::learn(const RowRun& references) {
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
bool LiveTuner::switch_to(const RowRun& references) {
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
