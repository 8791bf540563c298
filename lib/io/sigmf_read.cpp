#include "io/sigmf.h"
#include "io/sigmf_events.h"
#include "io/timeline.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>

namespace pulsecomp::io {
namespace {

/// The library's own hook for this takes quadratic time on long arrays of objects.
void check_nesting(std::string_view text) {
    std::ptrdiff_t depth = 0;
    bool in_string = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        if (c == '"') {
            in_string = !in_string;
        } else if (in_string) {
            i += c == '\\' ? 1 : 0;
        } else if (c == ']' || c == '}') {
            --depth;
        } else if ((c == '[' || c == '{') && ++depth > std::ptrdiff_t{max_metadata_depth}) {
            throw RecordingError(
                fmt::format("its metadata is nested over {} levels deep", max_metadata_depth));
        }
    }
}

Json parse_metadata(const std::string& text) {
    check_nesting(text);
    try {
        return Json::parse(text);
    } catch (const Json::exception& error) {
        std::string_view reason = error.what();
        reason.remove_prefix(reason.find("] ") + 2);
        throw RecordingError(
            fmt::format("its metadata is not JSON in UTF-8: {}",
                        reason.substr(0, reason.find("; last read")).substr(0, 200)));
    }
}

void check_extension_version(const Json& global) {
    for (const Json& extension : member(global, "core:extensions")) {
        const Json& version = member(extension, "version");
        if (member(extension, "name") == "pulsecomp" &&
            !(version.is_string() &&
              version.get<std::string>().starts_with(extension_version.substr(0, 2)))) {
            refuse_field("the pulsecomp extension's version", version,
                         "1.x; a newer pulsecomp may read it");
        }
    }
}

void read_global(const Json& global, const ReadOptions& options, Layout& layout) {
    const auto datatype = Datatype::parse(text_field(global, "core:datatype"));
    if (!datatype) {
        refuse_field("core:datatype", member(global, "core:datatype"),
                     "a SigMF datatype such as cf32_le or ci16_le");
    }
    layout.datatype = *datatype;
    layout.info.channels = count_field(global, "core:num_channels", 1, max_channels).value_or(1);
    if (const Json& rate = member(global, "core:sample_rate");
        !rate.is_null() && rate != 0 && !options.override_rate) {
        if (!rate.is_number() || rate.get<double>() < 1e-6 || rate.get<double>() > 1e12) {
            refuse_field("core:sample_rate", rate, "a number of hertz from 1e-6 to 1e12");
        }
        layout.info.sample_rate = rate.get<double>();
    }
    if (options.verify) {
        layout.sha512 = lower_case(text_field(global, "core:sha512"));
    }
    check_extension_version(global);
    layout.info.samples_per_pulse = count_field(global, "pulsecomp:samples_per_pulse", 1);
}

/// Lays the extents out around the captures' headers, and returns the captures that have begun by
/// the end of the data.
std::vector<CaptureClues> read_captures(const Json& root, Layout& layout) {
    const Json& captures = member(root, "captures");
    if (!captures.is_null() && !captures.is_array()) {
        refuse_field("captures", captures, "an array");
    }
    const std::uint64_t trailing =
        count_field(member(root, "global"), "core:trailing_bytes").value_or(0);
    std::uint64_t rest = layout.source->size().value_or(0);
    if (trailing > rest) {
        throw RecordingError(
            fmt::format("core:trailing_bytes is {}, but the data has {} bytes", trailing, rest));
    }
    rest -= trailing;

    const std::uint64_t origin = index_origin(root);
    std::vector<CaptureClues> clues;
    std::uint64_t position = 0;
    layout.extents = {{0, 0}};
    for (const Json& capture : captures) {
        if (!capture.is_object()) {
            refuse_field("a capture", capture, "an object");
        }
        const std::uint64_t start = count_field(capture, "core:sample_start").value_or(0) - origin;
        if (start < position) {
            throw RecordingError("its captures are not in order of core:sample_start");
        }
        if (start - position > rest / layout.frame_bytes()) {
            layout.warn(WarningKind::doubtful,
                        fmt::format("a capture starts at sample {}, but the data ends at {}", start,
                                    position + rest / layout.frame_bytes()));
            break;
        }
        const std::uint64_t bytes = (start - position) * layout.frame_bytes();
        const std::uint64_t header =
            std::min(count_field(capture, "core:header_bytes").value_or(0), rest - bytes);
        layout.extents.back().bytes += bytes;
        if (header > 0) {
            layout.extents.push_back({header, 0});
        }
        rest -= bytes + header;
        position = start;

        const Json& datetime = member(capture, "core:datetime");
        const Json& frequency = member(capture, "core:frequency");
        clues.push_back(
            {start, count_field(capture, "core:global_index"),
             datetime.is_string() ? datetime.get<std::string>() : "",
             frequency.is_number() ? std::optional(frequency.get<double>()) : std::nullopt});
    }
    layout.extents.back().bytes += rest;
    return clues;
}

} // namespace

Layout parse_sigmf(std::string metadata, const DatasetOpener& open_dataset,
                   const ReadOptions& options) {
    const Json root = parse_metadata(metadata);
    const Json& global = member(root, "global");
    if (!global.is_object()) {
        refuse_field("the \"global\" object", global, "an object");
    }
    const std::string dataset = text_field(global, "core:dataset");
    if (dataset.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
        refuse_field("core:dataset", dataset, "the name of a file in the same folder");
    }
    Layout layout;
    layout.source = open_dataset(dataset);
    if (!layout.source->size()) {
        throw RecordingError("its data is not a regular file");
    }
    read_global(global, options, layout);
    count_field(global, "core:offset");
    const std::vector<CaptureClues> clues = read_captures(root, layout);
    const auto rate = layout.info.sample_rate ? layout.info.sample_rate : options.sample_rate;
    Timeline timeline = build_timeline(clues, index_origin(root), rate);
    layout.info.captures = std::move(timeline.captures);
    if (!timeline.uncounted_gaps.empty()) {
        layout.warn(WarningKind::doubtful,
                    fmt::format("core:datetime shows a gap before {} of its captures, but is too "
                                "coarse to count the "
                                "samples lost; ranges after a gap may be wrong",
                                timeline.uncounted_gaps.size()));
    }
    if (options.verify) {
        layout.uncounted_gaps = std::move(timeline.uncounted_gaps);
    }
    if (!clues.empty() && clues[0].global_index > clues[0].start) {
        constexpr std::uint64_t latest = 4'000'000'000'000'000'000; // As far as a PulseGrid counts.
        layout.first_index = static_cast<std::int64_t>(
            std::min(clues[0].global_index.value_or(0) - clues[0].start, latest));
    }
    read_sigmf_events(root, clues.size(), rate, layout);
    layout.info.metadata = std::move(metadata);
    return layout;
}

std::string sigmf_dataset_name(const std::string& metadata) {
    try {
        return text_field(member(parse_metadata(metadata), "global"), "core:dataset");
    } catch (const RecordingError&) {
        return {};
    }
}

void filter_from_sigmf(const std::string& metadata, Filter& filter) {
    const Json root = parse_metadata(metadata);
    const Json& fields = member(member(root, "global"), "pulsecomp:filter");
    if (fields.is_null()) {
        return;
    }
    filter.bank = count_field(fields, "bank", 1, max_filter_samples).value_or(1);
    filter.cycle = count_field(fields, "cycle", 1, max_filter_samples).value_or(1);
    filter.lead = count_field(fields, "lead", 0, max_reference_length).value_or(0);
    for (const Json& pair : member(fields, "transmitted")) {
        if (!pair.is_array() || pair.size() != 2 || !pair[0].is_number() || !pair[1].is_number()) {
            refuse_field("a transmitted sample", pair, "two numbers");
        }
        filter.waveform.emplace_back(pair[0].get<float>(), pair[1].get<float>());
    }
    for (const Json& radians : member(fields, "phases")) {
        if (!radians.is_number()) {
            refuse_field("a phase", radians, "a number");
        }
        filter.phases.emplace_back(std::polar(1.0, radians.get<double>()));
    }
}

} // namespace pulsecomp::io
