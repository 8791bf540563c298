#include "io/pulse_runs.h"

#include "core/nearest_count.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace pulsecomp {
namespace {

__extension__ using WideCount = __int128;

/// Samples from the first pulse of a run to its pulse `n`.
long double samples_to(const PulseRun& run, std::uint64_t n) {
    if (const auto& grid = run.grid) {
        const WideCount whole = (WideCount{grid->numerator} * n + grid->offset) / grid->denominator;
        return static_cast<long double>(whole);
    }
    return static_cast<long double>(n) * run.pri * run.sample_rate.value_or(1);
}

} // namespace

PulseRun PulseRun::pulse(std::uint64_t number) const {
    PulseRun one = *this;
    if (const std::uint64_t n = number - first; n > 0) {
        const long double later = samples_to(*this, n);
        one.first = number;
        one.index += n * index_step;
        if (time) {
            one.time = time->after_samples(later, sample_rate.value_or(1));
        }
        const bool within_gap = missing_samples > 0 && lost_samples > 0;
        one.lost_samples = within_gap ? nearest_count(later - samples_to(*this, n - 1)) : 0;
        one.break_reason.clear();
    }
    one.grid.reset();
    return one;
}

PulseRun RecordingInfo::pulse(std::uint64_t number) const {
    return std::prev(std::ranges::upper_bound(runs, number, {}, &PulseRun::first))->pulse(number);
}

const PulseRun& RecordingInfo::longest_run() const {
    const std::uint64_t pulses = samples.value_or(0) / samples_per_pulse.value_or(1);
    return *std::ranges::max_element(runs, {}, [&](const PulseRun& run) {
        return (&run == &runs.back() ? pulses : std::next(&run)->first) - run.first;
    });
}

namespace io {

bool RunFinder::ExactLine::extend(Point point) {
    const auto offset_for = [&](Point upper) {
        return WideCount{grid.denominator} * upper.y - WideCount{grid.numerator} * upper.x;
    };
    if (point.x == 1) {
        grid = {point.y, 1, 0};
        last_upper = last_lower = point;
        return true;
    }
    // It is from 0 to one less than the denominator for the points on the line.
    const WideCount remainder = grid.offset - offset_for(point);
    if (remainder < -1 || remainder > grid.denominator) {
        return false;
    }
    if (remainder == 0 || remainder == -1) {
        last_upper = point;
    }
    if (remainder >= grid.denominator - 1) {
        last_lower = point;
    }
    // A point just outside the strip tilts it, about the furthest point on that edge.
    if (remainder == -1) {
        first_lower = last_lower;
        grid = {point.y - first_upper.y, point.x - first_upper.x};
        grid.offset = static_cast<std::int64_t>(offset_for(point));
    } else if (remainder == grid.denominator) {
        first_upper = last_upper;
        grid = {point.y - first_lower.y, point.x - first_lower.x};
        grid.offset = static_cast<std::int64_t>(offset_for(point)) + grid.denominator - 1;
    }
    return true;
}

bool RunFinder::fit_time(RadioTime time, std::uint64_t count, PulseRun& run) {
    // Times that wander, as the direct path's do when it lies between two samples, would start runs
    // without end. After this many, a time need only be right to two samples.
    constexpr std::uint64_t most_strays = 100;
    const double rate = run.sample_rate.value_or(1e6);
    const long double later = time.samples_since(*run.time, rate);
    if (!(later >= 0 && later < 0x1p62L)) {
        return false;
    }
    const long double rounding = 1e-3L + 4e-15L * later;
    const long double tolerance = strays_ < most_strays ? rounding : 2 + rounding;
    const auto pri_for = [&](long double samples) {
        return static_cast<double>(samples / count / rate);
    };
    least_pri_ = std::max(least_pri_, pri_for(later - tolerance));
    greatest_pri_ = std::min(greatest_pri_, pri_for(later + tolerance));

    const std::int64_t whole = nearest_count(later);
    if (line_ && run.sample_rate && std::abs(later - whole) <= rounding &&
        line_->extend({static_cast<std::int64_t>(count), whole})) {
        run.grid = line_->grid;
        run.pri = static_cast<double>(static_cast<long double>(run.grid->numerator) /
                                      run.grid->denominator / rate);
        return true;
    }
    line_.reset();
    if (least_pri_ > greatest_pri_) {
        ++strays_;
        return false;
    }
    run.grid.reset();
    if (count == 1 || run.pri < least_pri_ || run.pri > greatest_pri_) {
        run.pri = count == 1 ? pri_for(later) : (least_pri_ + greatest_pri_) / 2;
    }
    return true;
}

bool RunFinder::add(const PulseRun& pulse, std::vector<PulseRun>& runs) {
    const std::uint64_t step = pulse.index - std::exchange(last_index_, pulse.index);
    // Behind a presum the step is always more than one, whereas a single long step is a loss.
    const bool steady = std::exchange(last_step_, step) == step && step > 0 && step >> 62 == 0;
    if (!runs.empty()) {
        PulseRun& last = runs.back();
        PulseRun run = last;
        const std::uint64_t count = pulse.first - run.first;
        if (count == 1 && steady) {
            run.index_step = step;
        }
        const bool alike =
            pulse.index == run.index + count * run.index_step && pulse.break_reason.empty() &&
            pulse.t0 == run.t0 && pulse.sample_rate == run.sample_rate &&
            pulse.frequency == run.frequency && pulse.missing_samples == run.missing_samples &&
            pulse.time.has_value() == run.time.has_value();
        if (alike && (!pulse.time || fit_time(*pulse.time, count, run)) &&
            pulse.lost_samples == (run.lost_samples > 0 && run.missing_samples > 0
                                       ? run.pulse(pulse.first).lost_samples
                                       : 0)) {
            const bool changed = count == 1 || run.pri != last.pri || run.grid != last.grid;
            last = std::move(run);
            return changed;
        }
    }
    runs.push_back(pulse);
    line_.emplace();
    least_pri_ = 0;
    greatest_pri_ = std::numeric_limits<double>::infinity();
    return true;
}

PulseFacts facts_of(const PulseRun& run) {
    return {.index = run.index,
            .time = run.time.value_or(RadioTime()),
            .damaged = run.missing_samples > 0,
            .uneven = !run.break_reason.empty(),
            .t0 = run.t0.value_or(0),
            .sample_rate = run.sample_rate.value_or(1),
            .frequency = run.frequency,
            .missing_samples = run.missing_samples,
            .lost_samples = run.lost_samples,
            .break_reason = run.break_reason};
}

std::vector<Capture> captures_of(const std::vector<PulseRun>& runs, std::size_t samples_per_pulse) {
    std::vector<Capture> captures;
    for (std::size_t n = 0; n < runs.size(); ++n) {
        const PulseRun& run = runs[n];
        Capture capture{run.first * samples_per_pulse, 0, run.time, run.frequency};
        if (n > 0) {
            const std::uint64_t absent = run.index - runs[n - 1].pulse(run.first).index;
            capture.lost = static_cast<std::int64_t>(absent * samples_per_pulse);
        }
        if (n == 0 || capture.lost != 0 || capture.frequency != captures.back().frequency) {
            captures.push_back(capture);
        }
    }
    return captures;
}

} // namespace io
} // namespace pulsecomp
