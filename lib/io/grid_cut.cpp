#include "io/grid_cut.h"

#include "core/nearest_count.h"
#include "framing/pulse_grid.h"
#include "io/gaps.h"
#include "io/sigmf.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace pulsecomp::io {
namespace {

constexpr std::int64_t end_of_clock = std::int64_t{1} << 62;

/// A capture's samples, by their numbers on the clock.
struct ClockSpan {
    std::int64_t begin = 0;
    std::int64_t end = end_of_clock;
};

/// The first samples of each interval, as many as the shortest has.
struct GridWindows {
    PulseGrid grid;

    std::int64_t length() const { return grid.shortest_interval(); }
    bool leave_nothing_out() const { return grid.interval() == static_cast<double>(length()); }

    /// Samples that the windows hold before `sample`.
    std::int64_t before(std::int64_t sample) const {
        if (leave_nothing_out()) {
            return sample - grid.start(0);
        }
        if (sample < grid.start(0)) {
            throw RecordingError("its clock goes back to before the first pulse");
        }
        const std::uint64_t pulse = grid.first_from(sample + 1) - 1;
        return static_cast<std::int64_t>(pulse) * length() + (sample - grid.start(pulse));
    }

    /// The first sample from `sample` on that is in no window.
    std::int64_t next_spare(std::int64_t sample) const {
        return leave_nothing_out() ? end_of_clock
                                   : grid.start(grid.first_from(sample + 1) - 1) + length();
    }
};

/// A layout's samples, without the first `skipped` and without the spare one of a long interval.
class WindowSource final : public Source {
public:
    WindowSource(Layout& layout, const GridWindows& windows, std::vector<ClockSpan> spans,
                 std::uint64_t skipped)
        : windows_(windows), spans_(std::move(spans)), frame_(layout.frame_bytes()),
          skipped_(skipped) {
        whole_.source = std::move(layout.source);
        whole_.extents = std::move(layout.extents);
    }

    std::size_t read(void* out, std::size_t bytes) override {
        std::size_t filled = 0;
        while (filled < bytes) {
            if (left_ == 0) {
                begin_run();
            }
            const std::uint64_t wanted = std::min<std::uint64_t>(left_, bytes - filled);
            const std::uint64_t got = whole_.walk(
                out == nullptr ? nullptr : static_cast<std::byte*>(out) + filled, wanted);
            filled += got;
            left_ -= got;
            if (got < wanted) {
                break;
            }
        }
        return filled;
    }
    void skip(std::uint64_t bytes) override { read(nullptr, bytes); }
    std::optional<std::uint64_t> size() const override { return std::nullopt; }
    std::uint64_t ready(std::size_t least, double seconds) const override {
        return whole_.source->ready(least, seconds);
    }

private:
    void begin_run() {
        while (left_ == 0) {
            ClockSpan& span = spans_[span_];
            if (span.begin == span.end && span_ + 1 < spans_.size()) {
                ++span_;
                continue;
            }
            const std::int64_t stop = std::min(span.end, windows_.next_spare(span.begin));
            const auto samples = static_cast<std::uint64_t>(stop - span.begin);
            left_ = std::min(samples, unbounded / frame_) * frame_;
            skipped_ += samples == 0 ? 1 : 0;
            span.begin = samples == 0 ? stop + 1 : stop;
        }
        whole_.walk(nullptr, std::exchange(skipped_, 0) * frame_);
    }

    Layout whole_;
    GridWindows windows_;
    std::vector<ClockSpan> spans_;
    std::size_t frame_;
    std::uint64_t skipped_;
    std::size_t span_ = 0;
    std::uint64_t left_ = 0; ///< Bytes before the next sample that may be left out.
};

std::vector<ClockSpan> clock_spans(const std::vector<Capture>& captures, std::int64_t first) {
    std::vector<ClockSpan> spans = {{first}};
    for (std::size_t n = 1; n < captures.size(); ++n) {
        const std::uint64_t kept = captures[n].start - captures[n - 1].start;
        const long double begin =
            static_cast<long double>(spans.back().begin) + kept + captures[n].lost;
        if (std::abs(begin) > 4e18L) {
            throw RecordingError("its clock is out of range");
        }
        spans.back().end = spans.back().begin + static_cast<std::int64_t>(kept);
        spans.push_back({nearest_count(begin)});
    }
    return spans;
}

/// Whether the file is whole records, with or without dead time between them, and not a stream.
bool holds_records(const RecordingInfo& info, std::size_t length, bool fills_interval) {
    return info.samples == length ||
           (fills_interval ? holds_windows(info, length) : gaps_part_pulses(info, length));
}

/// Returns the number of samples that came before the first pulse.
std::uint64_t keep_windows(Layout& layout, const GridWindows& windows, std::int64_t first_sample) {
    RecordingInfo& info = layout.info;
    std::vector<Capture>& captures = info.captures;
    std::vector<ClockSpan> spans = clock_spans(captures, first_sample);
    const auto opens = [&](const ClockSpan& span) {
        return windows.grid.start(windows.grid.first_from(span.begin));
    };
    std::ptrdiff_t early = 0;
    while (early + 1 < std::ssize(spans) && opens(spans[early]) >= spans[early].end) {
        ++early;
    }
    spans.erase(spans.begin(), spans.begin() + early);
    captures.erase(captures.begin(), captures.begin() + early);
    info.first_pulse = windows.grid.first_from(spans[0].begin);
    const auto lead = static_cast<std::uint64_t>(opens(spans[0]) - spans[0].begin);
    const std::uint64_t skipped =
        std::min(captures[0].start + lead, info.samples.value_or(unbounded));
    if (skipped == 0 && lead == 0 && windows.leave_nothing_out()) {
        return 0;
    }

    spans[0].begin = opens(spans[0]);
    if (const auto time = captures[0].time) {
        captures[0].time = time->after_samples(lead, windows.grid.sample_rate());
    }
    std::vector<std::uint64_t> old_starts = {skipped};
    captures[0].start = 0;
    captures[0].lost = 0;
    for (std::size_t n = 1; n < captures.size(); ++n) {
        const std::int64_t end = windows.before(spans[n - 1].end);
        old_starts.push_back(captures[n].start);
        captures[n].start = captures[n - 1].start + (end - windows.before(spans[n - 1].begin));
        captures[n].lost = windows.before(spans[n].begin) - end;
    }
    const auto moved = [&](std::uint64_t index) -> std::uint64_t {
        index = std::clamp(index, skipped, info.samples.value_or(skipped));
        const auto n = std::ranges::upper_bound(old_starts, index) - old_starts.begin() - 1;
        const std::int64_t sample =
            spans[n].begin + static_cast<std::int64_t>(index - old_starts[n]);
        return captures[n].start + (windows.before(sample) - windows.before(spans[n].begin));
    };
    info.metadata = move_sigmf_indices(begin_sigmf_captures_at(info.metadata, skipped), moved);
    info.samples = info.samples.transform(moved);
    const std::uint64_t stray = layout.bytes() % layout.frame_bytes();
    layout.source = std::make_unique<WindowSource>(layout, windows, std::move(spans), skipped);
    layout.extents = {{0, info.samples ? *info.samples * layout.frame_bytes() + stray : unbounded}};
    return skipped;
}

} // namespace

double cut_on_grid(Layout& layout, std::size_t samples_per_pulse, const PulseTiming& timing) {
    RecordingInfo& info = layout.info;
    if (!timing.by_clock && timing.epoch) {
        throw std::invalid_argument("an epoch does not apply when sync is count");
    }
    if (!info.sample_rate && (timing.pri || timing.epoch)) {
        throw std::invalid_argument(
            fmt::format("pri and epoch need a sample rate, and {} states none", info.name));
    }
    if (const auto& shape = info.shape;
        shape.size() > 1 && shape[shape.size() - 2] > 1 && shape.back() != samples_per_pulse) {
        throw RecordingError(fmt::format(
            "its pulses have {} samples, but the number given is {}; leave that out, or reshape "
            "the array. Pulses are rows in .npy and columns in .mat",
            shape.back(), samples_per_pulse));
    }
    const double rate = info.sample_rate.value_or(1);
    const auto length = static_cast<double>(samples_per_pulse);
    const RadioTime began =
        info.sample_rate ? info.captures[0].time.value_or(RadioTime()) : RadioTime();
    // A file without a clock says that it began at 0.
    const bool timed =
        timing.by_clock && (timing.epoch || layout.first_index > 0 || began.in_seconds() > 0);
    const double pri = timing.pri.value_or(length / rate);
    const bool uneven = std::abs(pri * rate - length) > 1e-6;
    if (!info.runs.empty()) {
        if (samples_per_pulse != info.samples_per_pulse) {
            throw RecordingError(
                fmt::format("its pulses have {} samples, but the number given is {}",
                            *info.samples_per_pulse, samples_per_pulse));
        }
        info.first_pulse = info.runs[0].index;
    }
    if (const auto change = std::ranges::find_if(
            info.captures, [](const Capture& capture) { return capture.sample_rate.has_value(); });
        change != info.captures.end()) {
        throw RecordingError(
            fmt::format("at sample {} its rate changes to {} Hz, which only recording_source and "
                        "pulsecomp detect can follow",
                        change->start, *change->sample_rate));
    }
    if (info.samples_per_pulse || (!timed && !uneven) ||
        (!uneven && holds_records(info, samples_per_pulse, timing.pri.has_value()))) {
        if (timing.epoch) {
            throw std::invalid_argument(fmt::format(
                "an epoch does not apply to {}, which is already whole pulses", info.name));
        }
        const bool framed = !info.runs.empty() && timing.start_delay == 0;
        return framed ? info.runs[0].t0.value_or(0) : timing.start_delay;
    }

    const GridWindows windows{{rate, uneven ? pri : length / rate, timing.epoch.value_or(0)}};
    if (std::cmp_not_equal(windows.length(), samples_per_pulse)) {
        throw std::invalid_argument(fmt::format("pri is {:.10g} samples, but a pulse has {}",
                                                pri * rate, samples_per_pulse));
    }
    PulseGrid::Position first;
    std::int64_t delay = 0;
    if (timed) {
        first = layout.first_index > 0 ? PulseGrid::Position{layout.first_index}
                                       : windows.grid.locate(began);
        delay = windows.grid.nearest_sample("start_delay", timing.start_delay);
    }
    info.continuous = true;
    info.on_clock = timed;
    if (const std::uint64_t skipped = keep_windows(layout, windows, first.sample - delay)) {
        layout.warn(
            WarningKind::left_out,
            fmt::format("by its clock it does not begin on a pulse, so its first {} "
                        "samples were skipped{}",
                        skipped,
                        timing.epoch ? "" : "; if it does, pass --sync count (sync=\"count\")"));
    }
    return timed ? (static_cast<double>(delay) + first.residual) / rate : timing.start_delay;
}

} // namespace pulsecomp::io
