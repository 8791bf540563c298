// What GNU Radio's File Meta Sink writes: segments of samples, each with a header that stands
// before it or in NAME.hdr.
#include "core/nearest_count.h"
#include "io/layout.h"
#include "io/pmt_header.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

namespace pulsecomp::io {
namespace {

constexpr std::size_t fixed_header_bytes = 149;

struct Segment {
    Datatype datatype;
    std::uint64_t item_bytes = 0;
    std::uint64_t header_bytes = 0;
    std::uint64_t bytes = 0;
    double sample_rate = 0;
    RadioTime time;
    std::optional<double> frequency;

    std::uint64_t items() const { return bytes / item_bytes; }
};

bool is_segment_header(std::string_view bytes) {
    return bytes.size() == fixed_header_bytes &&
           bytes.substr(1, 3) == std::string_view("\x07\x02\x00", 3) && bytes.contains("rx_rate");
}

bool begins_with_segment_header(const std::filesystem::path& path) {
    std::error_code ignored;
    return path != "-" && is_regular_file(path, ignored) &&
           is_segment_header(FileSource(path).read_string(fixed_header_bytes));
}

long double header_field(const PmtNumbers& header, std::string_view key, long double least,
                         long double greatest, std::size_t part = 0) {
    const auto entry = header.find(key);
    if (entry == header.end() || entry->second.size() <= part ||
        !(entry->second[part] >= least && entry->second[part] <= greatest)) {
        throw RecordingError(fmt::format("a header has no valid '{}'", key));
    }
    return entry->second[part];
}

Segment parse_segment(std::string_view bytes) {
    const PmtNumbers header = parse_pmt_dictionary(bytes);
    const auto whole = [&](std::string_view key, long double least, long double greatest) {
        return static_cast<std::uint64_t>(header_field(header, key, least, greatest));
    };
    whole("version", 0, 0);
    // gr_file_types: byte, short, int, long, long long, float, double.
    constexpr std::array<std::size_t, 7> bits = {8, 16, 32, 32, 64, 32, 64};
    const std::uint64_t type = whole("type", 0, bits.size() - 1);

    Segment segment;
    segment.datatype = {whole("cplx", 0, 1) == 1, type >= 5 ? 'f' : 'i', bits[type]};
    segment.item_bytes = whole("size", 1, 0x1p31L);
    if (segment.item_bytes % segment.datatype.size() != 0) {
        throw RecordingError(fmt::format("its items of {} bytes cannot hold {} samples",
                                         segment.item_bytes, segment.datatype.name()));
    }
    // GNU Radio passes integer I and Q as vectors of two.
    segment.datatype.complex |= segment.item_bytes == 2 * segment.datatype.size();
    segment.header_bytes = whole("strt", fixed_header_bytes, max_metadata_bytes);
    segment.bytes = whole("bytes", 0, 0x1p62L);
    if (segment.bytes % segment.item_bytes != 0) {
        throw RecordingError("a header counts part of an item");
    }
    segment.sample_rate = static_cast<double>(header_field(header, "rx_rate", 1e-6, 1e12));
    segment.time = {static_cast<std::int64_t>(whole("rx_time", 0, 0x1p62L)),
                    static_cast<double>(header_field(header, "rx_time", 0, 0x1p32L, 1))};
    return segment;
}

/// Empty at the end of the headers, or where samples stand in place of one.
std::optional<Segment> read_segment(Source& headers) {
    const std::string fixed = headers.read_string(fixed_header_bytes);
    if (!is_segment_header(fixed)) {
        return std::nullopt;
    }
    Segment segment = parse_segment(fixed);
    const std::string extra = headers.read_string(segment.header_bytes - fixed_header_bytes);
    if (extra.size() < segment.header_bytes - fixed_header_bytes) {
        return std::nullopt;
    }
    if (!extra.empty()) {
        const PmtNumbers tags = parse_pmt_dictionary(extra);
        const auto tuned = tags.find("rx_freq");
        if (tuned != tags.end() && !tuned->second.empty() && std::isfinite(tuned->second[0])) {
            segment.frequency = static_cast<double>(tuned->second[0]);
        }
    }
    return segment;
}

/// The time from one header to the next, counted at the rate that they state.
std::int64_t time_step(const Segment& previous, const Segment& segment) {
    return nearest_count(segment.time.samples_since(previous.time, segment.sample_rate));
}

/// Adds a capture if the segment that begins at sample `start` follows a gap or a retune. `rate` is
/// the true sample rate.
void note_capture(const Segment& previous, const Segment& segment, std::uint64_t start, double rate,
                  std::vector<Capture>& captures) {
    const Capture& last = captures.back();
    // Where the radio gave no time, the sink repeats the last header's, or adds that segment's
    // length in items to it. Neither says anything new.
    const std::int64_t step = time_step(previous, segment);
    const bool from_radio = step != 0 && step != static_cast<std::int64_t>(previous.items());
    const auto elapsed = static_cast<long double>(start - last.start);
    const std::int64_t lost =
        from_radio ? nearest_count(segment.time.samples_since(*last.time, rate) - elapsed) : 0;
    if (lost == 0 && segment.frequency == last.frequency) {
        return;
    }
    const RadioTime time = from_radio ? segment.time : last.time->after_samples(elapsed, rate);
    captures.push_back({start, lost, time, segment.frequency});
}

/// A header cannot say that its values are I and Q in turn, or that its bytes are unsigned. The
/// format that is asked for can.
Datatype datatype_as_asked(Datatype stated, const std::string& format) {
    if (const auto asked = Datatype::parse(format); asked && asked->bits == stated.bits) {
        stated.complex |= asked->complex;
        stated.kind = stated.bits == 8 ? asked->kind : stated.kind;
    }
    return stated;
}

/// Finds the extents, and returns the header of each.
std::vector<Segment> scan_segments(Source& headers, bool detached, const std::string& format,
                                   Layout& layout) {
    const std::uint64_t size = layout.source->size().value_or(0);
    std::optional<Segment> segment = read_segment(headers);
    if (!segment) {
        throw RecordingError("it is cut off in its first header");
    }
    layout.datatype = datatype_as_asked(segment->datatype, format);
    if (const std::size_t length = segment->item_bytes / layout.datatype.size();
        length > 1 && segment->item_bytes % layout.datatype.size() == 0) {
        layout.info.samples_per_pulse = length;
    }

    std::vector<Segment> segments;
    for (std::uint64_t position = 0, held = 0; layout.extents.size() < max_segments;) {
        segments.push_back(*segment);
        const std::uint64_t gap = detached ? 0 : segment->header_bytes;
        const std::uint64_t rest = size - std::min(size, position + gap);
        if (segment->bytes > rest) {
            layout.extents.push_back({gap, rest});
            layout.warn(WarningKind::cut_off,
                        fmt::format("it is cut off: its last segment holds {} of {} bytes", rest,
                                    segment->bytes));
            return segments;
        }
        headers.skip(detached ? 0 : segment->bytes);
        const std::optional<Segment> next = read_segment(headers);
        if (!next) {
            // A sink that was killed never went back to fill in its last segment's length.
            layout.extents.push_back({gap, segment->bytes == 0 ? rest : segment->bytes});
            if (segment->bytes != 0 && segment->bytes < rest) {
                layout.warn(WarningKind::left_out,
                            fmt::format("its last {} bytes have no whole header, and were left",
                                        rest - segment->bytes));
            }
            return segments;
        }
        layout.extents.push_back({gap, segment->bytes});
        position += gap + segment->bytes;
        held += segment->bytes;
        const std::uint64_t samples = held / layout.datatype.size();
        if (next->datatype != segment->datatype ||
            !same_rate(next->sample_rate, segment->sample_rate)) {
            throw RecordingError(
                fmt::format("at sample {} it changes from {} at {} Hz to {} at {} Hz", samples,
                            segment->datatype.name(), segment->sample_rate, next->datatype.name(),
                            next->sample_rate));
        }
        segment = next;
    }
    throw RecordingError(fmt::format("it has over {} segments", max_segments));
}

/// The rate of values that are read in pairs. The sink multiplies the stream's `rx_rate` tag by its
/// Relative Rate, and stores neither, so its header may count the pairs or the values.
double rate_of_pairs(const std::vector<Segment>& segments, std::optional<double> given,
                     Layout& layout) {
    const double stated = segments[0].sample_rate;
    if (given) {
        return same_rate(*given, stated / 2) ? stated / 2 : stated;
    }
    const auto longest = std::ranges::max(segments, {}, &Segment::items).items();
    for (std::size_t n = 1; n < segments.size(); ++n) {
        const std::uint64_t items = segments[n - 1].items();
        const std::int64_t step = time_step(segments[n - 1], segments[n]);
        if (step > 0 && std::cmp_less(step, items)) {
            return stated;
        }
        // The sink counts the time on by itself only after a full segment.
        if (step > 0 && std::cmp_equal(step, items) && items < longest) {
            return stated / 2;
        }
    }
    layout.warn(WarningKind::doubtful, fmt::format("it is taken to hold {} pairs of I and Q a "
                                                   "second, but if the sink's rate counted single "
                                                   "values, as with a Relative Rate of 2, it holds "
                                                   "{}; give the right one with --sample-rate "
                                                   "(sample_rate=)",
                                                   stated, stated / 2));
    return stated;
}

void place_in_time(const std::vector<Segment>& segments, const ReadOptions& options,
                   Layout& layout) {
    const Segment& first = segments[0];
    const bool paired = layout.datatype.complex && !first.datatype.complex;
    const double rate = options.override_rate ? *options.sample_rate
                        : paired              ? rate_of_pairs(segments, options.sample_rate, layout)
                                              : first.sample_rate;
    layout.info.sample_rate = rate;
    layout.info.captures = {{0, 0, first.time, first.frequency}};
    std::uint64_t held = 0;
    for (std::size_t n = 1; n < segments.size(); ++n) {
        held += segments[n - 1].bytes;
        note_capture(segments[n - 1], segments[n], held / layout.datatype.size(), rate,
                     layout.info.captures);
    }
}

} // namespace

std::optional<Layout> open_file_meta(const std::filesystem::path& path,
                                     const ReadOptions& options) {
    std::filesystem::path data = path;
    std::filesystem::path headers = path;
    if (extension_of(path) == ".hdr") {
        data.replace_extension();
    } else if (!begins_with_segment_header(path)) {
        headers += ".hdr";
    }
    if (!begins_with_segment_header(headers)) {
        return std::nullopt;
    }
    Layout layout;
    layout.info.files = {data, headers};
    layout.source = std::make_unique<FileSource>(data);
    FileSource header_source(headers);
    place_in_time(scan_segments(header_source, data != headers, options.format, layout), options,
                  layout);
    return layout;
}

} // namespace pulsecomp::io
