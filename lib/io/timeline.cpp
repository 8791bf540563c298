#include "io/timeline.h"

#include "core/nearest_count.h"

#include <charconv>
#include <ctime>

namespace pulsecomp::io {
namespace {

struct Datetime {
    RadioTime time;
    std::size_t digits = 0;
};

std::optional<Datetime> parse_datetime(const std::string& text) {
    std::tm fields{};
    const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
    if (rest == nullptr) {
        rest = ::strptime(text.c_str(), "%Y-%m-%d %H:%M:%S", &fields);
    }
    if (rest == nullptr || text.find('-') != 4) {
        return std::nullopt;
    }
    Datetime datetime;
    if (*rest == '.') {
        const char* const end = std::from_chars(rest, text.data() + text.size(),
                                                datetime.time.fraction, std::chars_format::fixed)
                                    .ptr;
        datetime.digits = end == rest ? 0 : static_cast<std::size_t>(end - rest - 1);
        rest = end;
    }
    if (*rest != '\0' && *rest != 'z') {
        rest = ::strptime(rest, "%z", &fields);
        if (rest == nullptr || *rest != '\0') {
            return std::nullopt;
        }
    }
    const long zone = fields.tm_gmtoff;
    datetime.time.seconds = ::timegm(&fields) - zone;
    return datetime;
}

} // namespace

bool is_datetime(const std::string& text) {
    return parse_datetime(text).has_value();
}

Timeline build_timeline(const std::vector<CaptureClues>& clues, std::uint64_t origin,
                        std::optional<double> sample_rate) {
    // Programs drop a time's trailing zeros, so the longest one shows the precision of them all.
    std::vector<std::optional<Datetime>> datetimes;
    std::size_t digits = 0;
    for (const CaptureClues& clue : clues) {
        const auto& datetime = datetimes.emplace_back(parse_datetime(clue.datetime));
        digits = std::max(digits, datetime ? datetime->digits : 0);
    }
    const double rate = sample_rate.value_or(0);
    const long double tick = rate / std::pow(10.0L, std::min<std::size_t>(digits, 18));

    Timeline timeline;
    long double shift = 0; // From a sample's index in the file to its number in the stream.
    std::optional<std::pair<RadioTime, long double>> anchor; // A time, and that sample's number.
    for (std::size_t i = 0; i < clues.size(); ++i) {
        const CaptureClues& clue = clues[i];
        const long double expected = clue.start + shift;
        long double number = expected;
        if (clue.global_index) {
            // A first capture without an index is taken to have its sample_start for one.
            number = static_cast<long double>(*clue.global_index) -
                     (clues.front().global_index ? 0 : origin);
        } else if (datetimes[i] && anchor && sample_rate) {
            const long double late =
                anchor->second + datetimes[i]->time.samples_since(anchor->first, rate) - expected;
            if (std::abs(late) > 0.999L * std::max(tick, 0.5L)) {
                if (tick <= 1) {
                    number += nearest_count(late);
                } else {
                    timeline.uncounted_gaps.push_back(clue.start);
                }
            }
        }
        // Times are compared with the first of a run, so that their rounding does not add up.
        if (datetimes[i] && (!anchor || clue.global_index || tick > 1)) {
            anchor = {datetimes[i]->time, number};
        }
        shift = number - clue.start;

        Capture capture{i == 0 ? 0 : clue.start, i == 0 ? 0 : nearest_count(number - expected),
                        std::nullopt, clue.frequency};
        if (sample_rate) {
            capture.time = RadioTime().after_samples(std::max(capture.start + shift, 0.0L), rate);
        }
        timeline.captures.push_back(capture);
    }
    return timeline;
}

} // namespace pulsecomp::io
