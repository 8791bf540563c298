#include "io/sigmf_events.h"

#include "core/nearest_count.h"
#include "io/pulse_runs.h"
#include "io/sigmf.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>

namespace pulsecomp::io {
namespace {

/// The fields of one capture. Those that have their default value are left out.
class CaptureFields {
public:
    CaptureFields(std::uint64_t start, std::optional<double> frequency, std::string_view datetime) {
        fields_["core:sample_start"] = start;
        if (frequency && std::abs(*frequency) <= 1e12) {
            fields_["core:frequency"] = *frequency;
        }
        if (!datetime.empty()) {
            fields_["core:datetime"] = datetime;
        }
    }

    template <class Value>
    void add(const char* key, const Value& value, const Value& unless = {}) {
        if (value != unless) {
            fields_[key] = value;
        }
    }

    /// Other programs find gaps by the count of the capture's first sample, `delay` after `time`.
    void add_time(RadioTime time, double delay, std::optional<double> sample_rate) {
        fields_["pulsecomp:time"] = {time.seconds, time.fraction};
        const long double count = time.after(delay).samples_since({}, sample_rate.value_or(0));
        if (sample_rate && count >= 0 && count < 0x1p62L) {
            fields_["core:global_index"] = nearest_count(count);
        }
    }

    Json& operator[](const char* key) { return fields_[key]; }
    std::string text() const {
        return fields_.dump(-1, ' ', false, Json::error_handler_t::replace);
    }

private:
    Json fields_;
};

std::optional<double> number_field(const Json& object, const char* key, double least,
                                   double greatest) {
    const Json& value = member(object, key);
    if (value.is_null()) {
        return std::nullopt;
    }
    if (!value.is_number() || value.get<double>() < least || value.get<double>() > greatest) {
        refuse_field(key, value, fmt::format("a number from {:g} to {:g}", least, greatest));
    }
    return value.get<double>();
}

std::optional<RadioTime> time_field(const Json& capture) {
    const Json& time = member(capture, "pulsecomp:time");
    if (time.is_null()) {
        return std::nullopt;
    }
    if (!time.is_array() || time.size() != 2 || !time[0].is_number_integer() ||
        !time[1].is_number() || std::abs(time[0].get<double>()) > 0x1p62 ||
        std::abs(time[1].get<double>()) > 0x1p32) {
        refuse_field("pulsecomp:time", time, "whole and fractional seconds");
    }
    return RadioTime{time[0].get<std::int64_t>(), time[1].get<double>()};
}

std::optional<PulseRun::Grid> grid_field(const Json& capture) {
    const Json& grid = member(capture, "pulsecomp:grid");
    if (grid.is_null()) {
        return std::nullopt;
    }
    const auto counts = [](const Json& part) { return as_count(part).has_value(); };
    if (!grid.is_array() || grid.size() != 3 || !std::ranges::all_of(grid, counts) ||
        grid[2] >= grid[1]) {
        refuse_field("pulsecomp:grid", grid, "a numerator, a denominator and a smaller offset");
    }
    return PulseRun::Grid{grid[0].get<std::int64_t>(), grid[1].get<std::int64_t>(),
                          grid[2].get<std::int64_t>()};
}

std::optional<double> rate_field(const Json& capture) {
    return number_field(capture, "pulsecomp:sample_rate", 1e-6, 1e12);
}

PulseRun read_run(const Json& capture, std::size_t length, std::optional<double> sample_rate) {
    const std::uint64_t start = count_field(capture, "core:sample_start").value_or(0);
    if (start % length != 0) {
        throw RecordingError(fmt::format("a capture starts in mid-pulse, at sample {}", start));
    }
    const Json& index = member(capture, "pulsecomp:pulse_index");
    if (!index.is_null() && !index.is_number_unsigned()) {
        refuse_field("pulsecomp:pulse_index", index, "a whole number");
    }
    const std::optional<double> own_rate = rate_field(capture);
    return {.first = start / length,
            .index = index.is_null() ? 0 : index.get<std::uint64_t>(),
            .index_step = count_field(capture, "pulsecomp:index_step", 1).value_or(1),
            .time = time_field(capture),
            .pri = number_field(capture, "pulsecomp:pri", 0, 0x1p62).value_or(0),
            .grid = grid_field(capture),
            .t0 = number_field(capture, "pulsecomp:t0", -1e12, 1e12),
            .sample_rate = own_rate ? own_rate : sample_rate,
            .frequency = number_field(capture, "core:frequency", -1e12, 1e12),
            .missing_samples = count_field(capture, "pulsecomp:missing_samples").value_or(0),
            .lost_samples = count_field(capture, "pulsecomp:lost_samples").value_or(0),
            .break_reason = text_field(capture, "pulsecomp:break")};
}

std::vector<std::size_t> absent_field(const Json& capture, std::size_t channels) {
    const char* const key = "pulsecomp:absent_channels";
    std::vector<std::size_t> absent;
    for (const Json& channel : member(capture, key)) {
        absent.push_back(as_count(channel).value_or(0));
        if (absent.back() == 0 || absent.back() >= channels) {
            refuse_field(key, member(capture, key), "a list of channels other than the first");
        }
    }
    return absent;
}

/// Gives a stream's captures the radio's own times, and measures the gaps by them.
void read_stamps(const Json& fields, std::optional<double> sample_rate, RecordingInfo& info) {
    std::vector<Capture>& captures = info.captures;
    for (std::size_t n = 0; n < captures.size(); ++n) {
        captures[n].time = time_field(fields[n]);
        captures[n].stamped = captures[n].time.has_value();
        captures[n].sample_rate = rate_field(fields[n]);
        captures[n].absent = absent_field(fields[n], info.channels);
        captures[n].restarted = text_field(fields[n], "pulsecomp:break") == "restart";
        captures[n].lost =
            static_cast<std::int64_t>(count_field(fields[n], "pulsecomp:lost_samples").value_or(0));
    }
    captures[0].lost = 0;
    if (!sample_rate) {
        return;
    }
    // What came before the first timestamp is dated back from it.
    const auto first = std::ranges::find(captures, true, &Capture::stamped);
    if (first == captures.end()) {
        captures[0].time = RadioTime();
    } else if (first != captures.begin()) {
        captures[0].time =
            first->time->after_samples(-static_cast<long double>(first->start), *sample_rate);
    }
    for (std::size_t n = 1; n < captures.size(); ++n) {
        const Capture& last = captures[n - 1];
        Capture& capture = captures[n];
        const double rate = last.sample_rate.value_or(*sample_rate);
        const RadioTime due = last.time->after_samples(capture.start - last.start, rate);
        if (capture.time) {
            capture.lost = nearest_count(capture.time->samples_since(due, rate));
            continue;
        }
        capture.time = due.after_samples(capture.lost, rate);
        // Only timestamps can tell a framer of such a loss, so a radio without a clock gets one.
        capture.stamped = capture.lost > 0 || !capture.absent.empty() || !last.absent.empty();
        captures[0].stamped |= capture.stamped && first == captures.end();
    }
}

/// Tells of what the samples alone would not show.
void warn_of_stream(Layout& layout) {
    const std::vector<Capture>& captures = layout.info.captures;
    const auto lacks_channel = [](const Capture& capture) { return !capture.absent.empty(); };
    if (const auto gaps = std::ranges::count_if(captures, lacks_channel); gaps > 0) {
        layout.warn(WarningKind::zero_filled,
                    fmt::format("in {} of its captures, zeros stand for samples that only some of "
                                "its channels lost",
                                gaps));
    }
    const auto has_own_rate = [](const Capture& capture) {
        return capture.sample_rate.has_value();
    };
    if (const auto change = std::ranges::find_if(captures, has_own_rate);
        change != captures.end()) {
        layout.warn(WarningKind::doubtful, fmt::format("at sample {} its rate changes to {} Hz",
                                                       change->start, *change->sample_rate));
    }
}

} // namespace

std::string flowgraph_sigmf(std::optional<std::size_t> samples_per_pulse) {
    Json root;
    root["global"] = {{"core:recorder", "gr-pulsecomp"},
                      {"pulsecomp:content", samples_per_pulse ? "pulses" : "stream"}};
    if (samples_per_pulse) {
        root["global"]["pulsecomp:samples_per_pulse"] = *samples_per_pulse;
    }
    return root.dump();
}

std::string sigmf_capture(const Capture& capture, std::optional<double> sample_rate,
                          std::string_view datetime) {
    CaptureFields fields(capture.start, capture.frequency, datetime);
    if (capture.stamped && capture.time) {
        fields.add_time(*capture.time, 0, sample_rate);
    } else {
        fields.add("pulsecomp:lost_samples", capture.lost);
    }
    fields.add("pulsecomp:absent_channels", capture.absent);
    if (capture.restarted) {
        fields["pulsecomp:break"] = "restart";
    }
    if (capture.sample_rate && capture.sample_rate != sample_rate) {
        fields["pulsecomp:sample_rate"] = *capture.sample_rate;
    }
    return fields.text();
}

std::string sigmf_capture(const PulseRun& run, std::size_t samples_per_pulse,
                          std::optional<double> sample_rate, std::string_view datetime) {
    CaptureFields fields(run.first * samples_per_pulse, run.frequency, datetime);
    fields["pulsecomp:pulse_index"] = run.index;
    fields.add("pulsecomp:index_step", run.index_step, std::uint64_t{1});
    if (run.time) {
        fields.add_time(*run.time, run.t0.value_or(0), sample_rate);
    }
    fields.add("pulsecomp:pri", run.pri);
    if (const auto& grid = run.grid) {
        fields["pulsecomp:grid"] = {grid->numerator, grid->denominator, grid->offset};
    }
    if (run.t0) {
        fields["pulsecomp:t0"] = *run.t0;
    }
    if (run.sample_rate && run.sample_rate != sample_rate) {
        fields["pulsecomp:sample_rate"] = *run.sample_rate;
    }
    fields.add("pulsecomp:missing_samples", run.missing_samples);
    fields.add("pulsecomp:lost_samples", run.lost_samples);
    fields.add("pulsecomp:break", run.break_reason.substr(0, 100));
    return fields.text();
}

void read_sigmf_events(const Json& root, std::size_t captures, std::optional<double> sample_rate,
                       Layout& layout) {
    const std::string content = text_field(member(root, "global"), "pulsecomp:content");
    if (captures == 0 || (content != "stream" && content != "pulses")) {
        return;
    }
    RecordingInfo& info = layout.info;
    const Json& fields = member(root, "captures");
    info.from_flowgraph = true;
    layout.first_index = 0; // The times say the same, to a fraction of a sample.
    if (content == "stream") {
        read_stamps(fields, sample_rate, info);
        return warn_of_stream(layout);
    }
    const auto length =
        count_field(member(root, "global"), "pulsecomp:samples_per_pulse", 1, max_pulse_length);
    if (!length) {
        refuse_field("pulsecomp:samples_per_pulse", {}, "");
    }
    for (std::size_t n = 0; n < captures; ++n) {
        info.runs.push_back(read_run(fields[n], *length, sample_rate));
    }
    if (info.runs[0].first != 0) {
        throw RecordingError("no capture describes its first pulse");
    }
    info.captures = captures_of(info.runs, *length);
}

} // namespace pulsecomp::io
