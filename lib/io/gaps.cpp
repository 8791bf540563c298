#include "io/gaps.h"

#include "io/sigmf.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace pulsecomp::io {
namespace {

/// `fills` maps a sample to the number of zeros that go before it.
std::vector<Extent> insert_zeros(const Layout& layout,
                                 const std::map<std::uint64_t, std::uint64_t>& fills) {
    const std::size_t frame = layout.frame_bytes();
    std::vector<Extent> extents;
    auto fill = fills.begin();
    std::uint64_t position = 0;
    for (Extent extent : layout.extents) {
        for (; fill != fills.end() && fill->first * frame <= position + extent.bytes; ++fill) {
            const std::uint64_t before = fill->first * frame - position;
            extents.push_back({extent.gap, before});
            extents.push_back({0, fill->second * frame, true});
            extent = {0, extent.bytes - before};
            position += before;
        }
        extents.push_back(extent);
        position += extent.bytes;
    }
    return extents;
}

} // namespace

bool gaps_part_pulses(const RecordingInfo& info, std::size_t samples_per_pulse) {
    const auto between_pulses = [&](const Capture& capture) {
        return capture.lost == 0 || capture.start % samples_per_pulse == 0;
    };
    const auto gaps = std::ranges::count_if(info.captures, &Capture::lost);
    // One overflow may fall between pulses by chance, but then the end is unlikely to as well.
    return std::ranges::all_of(info.captures, between_pulses) &&
           (gaps > 1 || (gaps == 1 && info.samples.value_or(0) % samples_per_pulse == 0));
}

bool holds_windows(const RecordingInfo& info, std::size_t samples_per_pulse) {
    const auto length = static_cast<std::int64_t>(samples_per_pulse);
    return !info.continuous && gaps_part_pulses(info, samples_per_pulse) &&
           std::ranges::any_of(info.captures,
                               [&](const Capture& capture) { return capture.lost % length != 0; });
}

void fill_gaps(Layout& layout, std::size_t samples_per_pulse, std::size_t cycle) {
    RecordingInfo& info = layout.info;
    // Framed pulses are numbered, so those that were dropped are known, and keep their turns.
    if (info.runs.empty() &&
        (info.samples_per_pulse == samples_per_pulse || holds_windows(info, samples_per_pulse))) {
        return;
    }
    for (const std::uint64_t start : layout.uncounted_gaps) {
        if (start % samples_per_pulse != 0) {
            throw RecordingError(fmt::format(
                "core:datetime shows a gap in mid-pulse, at sample {}, but is too coarse to count "
                "it, so later ranges are unknown; give the captures core:global_index, or if "
                "nothing was lost, pass --no-verify (verify=False)",
                start));
        }
    }
    const auto period = static_cast<std::int64_t>(samples_per_pulse * cycle);
    std::map<std::uint64_t, std::uint64_t> fills;
    std::map<std::uint64_t, std::uint64_t> shifts = {{0, 0}};
    std::uint64_t total = 0;
    for (Capture& capture : info.captures) {
        if (const std::int64_t zeros = (capture.lost % period + period) % period; zeros > 0) {
            fills[capture.start] += static_cast<std::uint64_t>(zeros);
            shifts[capture.start] = total += static_cast<std::uint64_t>(zeros);
            capture.lost -= zeros;
            capture.filled = static_cast<std::uint64_t>(zeros);
        }
        capture.start += total;
    }
    if (total == 0) {
        return;
    }
    layout.extents = insert_zeros(layout, fills);
    info.samples = info.samples.value_or(0) + total;
    info.metadata = move_sigmf_indices(info.metadata, [&](std::uint64_t index) {
        return index + std::prev(shifts.upper_bound(index))->second;
    });
    layout.warn(
        WarningKind::zero_filled,
        fmt::format("samples were lost in {} place{}; {} zeros stand for them, to keep later "
                    "pulses at their true ranges",
                    fills.size(), fills.size() == 1 ? "" : "s", total));
}

} // namespace pulsecomp::io
