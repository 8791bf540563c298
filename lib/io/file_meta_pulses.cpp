#include "io/file_meta_pulses.h"

#include <cmath>
#include <utility>

namespace pulsecomp::io {
namespace {

/// A tag's count, or 0 if there is no such tag or it holds something else.
std::uint64_t count_in(const PmtEntry* tag) {
    const bool valid = tag != nullptr && tag->numbers[0] >= 0 && tag->numbers[0] < 0x1p64L;
    return valid ? static_cast<std::uint64_t>(tag->numbers[0]) : 0;
}

PulseRun pulse_in(const PmtDictionary& tags, const PmtEntry* index) {
    const auto own = [&](std::string_view key) {
        const PmtEntry* const tag = tags.find(key);
        return tag != nullptr && tag < index ? tag : nullptr;
    };
    PulseRun pulse{.index = count_in(index),
                   .missing_samples = count_in(own("missing_samples")),
                   .lost_samples = count_in(own("lost_samples"))};
    if (const PmtEntry* const reason = own("pulse_break")) {
        pulse.break_reason = reason->symbols[0].empty() ? "unknown" : reason->symbols[0];
    }
    if (const PmtEntry* const time = tags.find("pulse_time");
        time != nullptr && time->number_count == 2 && count_in(time) >> 62 == 0 &&
        std::abs(time->numbers[1]) < 0x1p32L) {
        pulse.time = {static_cast<std::int64_t>(count_in(time)),
                      static_cast<double>(time->numbers[1])};
    }
    if (const PmtEntry* const axis = tags.find("range_axis")) {
        const long double t0 = axis->named("t0").value_or(NAN);
        const long double rate = axis->named("sample_rate").value_or(NAN);
        if (std::abs(t0) <= 1e12 && rate >= 1e-6 && rate <= 1e12) {
            pulse.t0 = static_cast<double>(t0);
            pulse.sample_rate = static_cast<double>(rate);
        }
    }
    return pulse;
}

} // namespace

void FileMetaPulses::add(const PmtDictionary& tags, std::uint64_t first, std::uint64_t count,
                         std::optional<double> frequency) {
    const PmtEntry* const index = tags.find("pulse_index");
    if (index == nullptr || count == 0 || (runs_.empty() && first > 0)) {
        return;
    }
    PulseRun pulse = pulse_in(tags, index);
    // A segment also begins at any other tag, and when the last is full.
    const auto same_time = [&](RadioTime a, RadioTime b) {
        return a.seconds == b.seconds && a.fraction == b.fraction;
    };
    const bool tagged =
        first == 0 || pulse.index != last_tagged_.index ||
        !same_time(pulse.time.value_or(RadioTime()), last_tagged_.time.value_or(RadioTime()));
    pulse.frequency = frequency;
    for (pulse.first = first; pulse.first < first + count; ++pulse.first) {
        if (tagged && pulse.first == first) {
            last_tagged_ = pulse;
        } else {
            pulse = {.first = pulse.first,
                     .index = last_index_ + 1,
                     .t0 = pulse.t0,
                     .sample_rate = pulse.sample_rate,
                     .frequency = frequency};
        }
        last_index_ = pulse.index;
        finder_.add(pulse, runs_);
    }
}

} // namespace pulsecomp::io
