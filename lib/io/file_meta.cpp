// What GNU Radio's File Meta Sink writes: segments of samples, each with a header that stands
// before it or in NAME.hdr.
#include "core/nearest_count.h"
#include "io/file_meta_pulses.h"
#include "io/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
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
    std::string tags; ///< The rest of the header, which is a dictionary if it is not empty.

    std::uint64_t items() const { return bytes / item_bytes; }
};

/// A segment whose time or tuning differs from that of the one before.
struct SegmentChange {
    std::uint64_t held = 0; ///< Bytes of samples before it.
    std::uint64_t previous_items = 0;
    std::int64_t step = 0; ///< The time since the last header, at the rate that they state.
    RadioTime time;
    std::optional<double> frequency;
};

/// What the headers say together. Framed pulses have a header each, so it keeps only the changes.
struct HeaderSummary {
    Segment first;
    std::vector<SegmentChange> changes;
    std::uint64_t most_items = 0;
    FileMetaPulses pulses;
};

/// The samples of a file, without the headers between them.
class SegmentSource final : public Source {
public:
    explicit SegmentSource(const std::filesystem::path& path) : file_(path) {}

    std::uint64_t file_size() const { return file_.size().value_or(0); }
    /// Adds `bytes` of samples, which follow a header of `gap` bytes.
    void add(std::uint64_t gap, std::uint64_t bytes) {
        size_ += bytes;
        if (!rows_.empty() && gap == 0 && rows_.back().count == 1) {
            rows_.back().bytes += bytes;
        } else if (!rows_.empty() && rows_.back().gap == gap && rows_.back().bytes == bytes) {
            ++rows_.back().count;
        } else {
            rows_.push_back({gap, bytes, 1});
        }
    }

    std::size_t read(void* out, std::size_t bytes) override {
        std::size_t filled = 0;
        while (filled < bytes && (left_ > 0 || !rows_.empty())) {
            if (left_ == 0) {
                begin_segment();
            }
            const std::size_t wanted = std::min<std::uint64_t>(left_, bytes - filled);
            left_ -= wanted;
            if (out == nullptr) {
                passed_ += wanted;
                filled += wanted;
                continue;
            }
            file_.skip(std::exchange(passed_, 0));
            const std::size_t got = file_.read(static_cast<std::byte*>(out) + filled, wanted);
            filled += got;
            if (got < wanted) {
                break;
            }
        }
        return filled;
    }
    void skip(std::uint64_t bytes) override { read(nullptr, bytes); }
    std::optional<std::uint64_t> size() const override { return size_; }

private:
    /// Segments of one size.
    struct Row {
        std::uint64_t gap = 0;
        std::uint64_t bytes = 0;
        std::uint64_t count = 0;
    };

    void begin_segment() {
        passed_ += rows_.front().gap;
        left_ = rows_.front().bytes;
        if (--rows_.front().count == 0) {
            rows_.pop_front();
        }
    }

    FileSource file_;
    std::deque<Row> rows_; ///< Those that have not begun.
    std::uint64_t size_ = 0;
    std::uint64_t left_ = 0;   ///< In the current segment.
    std::uint64_t passed_ = 0; ///< Bytes of the file to skip before the next read.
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

long double header_field(const PmtDictionary& header, std::string_view key, long double least,
                         long double greatest, std::size_t part = 0) {
    const PmtEntry* const entry = header.find(key);
    if (entry == nullptr || entry->number_count <= part ||
        !(entry->numbers[part] >= least && entry->numbers[part] <= greatest)) {
        throw RecordingError(fmt::format("a header has no valid '{}'", key));
    }
    return entry->numbers[part];
}

Segment parse_segment(std::string_view bytes) {
    const PmtDictionary header = parse_pmt_dictionary(bytes);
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
    segment.tags = headers.read_string(segment.header_bytes - fixed_header_bytes);
    if (segment.tags.size() < segment.header_bytes - fixed_header_bytes) {
        return std::nullopt;
    }
    return segment;
}

/// Adds a segment that holds `items` whole items, after `held` bytes of samples.
void note_segment(const Segment& previous, Segment& segment, std::uint64_t held,
                  std::uint64_t items, HeaderSummary& summary) {
    const PmtDictionary tags =
        segment.tags.empty() ? PmtDictionary() : parse_pmt_dictionary(segment.tags);
    if (const PmtEntry* const tuned = tags.find("rx_freq");
        tuned != nullptr && tuned->number_count > 0 && std::isfinite(tuned->numbers[0])) {
        segment.frequency = static_cast<double>(tuned->numbers[0]);
    }
    if (segment.item_bytes > segment.datatype.size()) {
        summary.pulses.add(tags, held / segment.item_bytes, items, segment.frequency);
    }
    summary.most_items = std::max(summary.most_items, segment.items());
    const std::int64_t step =
        nearest_count(segment.time.samples_since(previous.time, segment.sample_rate));
    if (step != 0 || segment.frequency != previous.frequency) {
        summary.changes.push_back({held, previous.items(), step, segment.time, segment.frequency});
    }
}

/// Adds a capture if the change, which is at sample `start`, is a gap or a retune. `rate` is the
/// true sample rate.
void note_capture(const SegmentChange& change, std::uint64_t start, double rate,
                  std::vector<Capture>& captures) {
    const Capture& last = captures.back();
    // Where the radio gave no time, the sink repeats the last header's, or adds that segment's
    // length in items to it. Neither says anything new.
    const bool from_radio =
        change.step != 0 && std::cmp_not_equal(change.step, change.previous_items);
    const auto elapsed = static_cast<long double>(start - last.start);
    const std::int64_t lost =
        from_radio ? nearest_count(change.time.samples_since(*last.time, rate) - elapsed) : 0;
    if (lost == 0 && change.frequency == last.frequency) {
        return;
    }
    const RadioTime time = from_radio ? change.time : last.time->after_samples(elapsed, rate);
    captures.push_back({start, lost, time, change.frequency});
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

/// Reads every header, and tells `samples` where its segments lie.
HeaderSummary scan_segments(Source& headers, bool detached, const std::string& format,
                            SegmentSource& samples, Layout& layout) {
    std::optional<Segment> segment = read_segment(headers);
    if (!segment) {
        throw RecordingError("it is cut off in its first header");
    }
    layout.datatype = datatype_as_asked(segment->datatype, format);
    if (const std::size_t length = segment->item_bytes / layout.datatype.size();
        length > 1 && segment->item_bytes % layout.datatype.size() == 0) {
        layout.info.samples_per_pulse = length;
    }

    HeaderSummary summary;
    Segment previous = *segment;
    for (std::uint64_t position = 0; segment;) {
        const std::uint64_t gap = detached ? 0 : segment->header_bytes;
        const std::uint64_t rest =
            samples.file_size() - std::min(samples.file_size(), position + gap);
        const std::uint64_t held = *samples.size();
        std::uint64_t bytes = segment->bytes;
        std::optional<Segment> next;
        if (bytes > rest) {
            layout.warn(
                WarningKind::cut_off,
                fmt::format("it is cut off: its last segment holds {} of {} bytes", rest, bytes));
            bytes = rest;
        } else {
            headers.skip(detached ? 0 : bytes);
            next = read_segment(headers);
            if (!next && bytes == 0) {
                // A sink that was killed never went back to fill in its last segment's length.
                bytes = rest;
            } else if (!next && bytes < rest) {
                layout.warn(WarningKind::left_out,
                            fmt::format("its last {} bytes have no whole header, and were left",
                                        rest - bytes));
            }
        }
        samples.add(gap, bytes);
        note_segment(previous, *segment, held, bytes / segment->item_bytes, summary);
        if (summary.first.item_bytes == 0) {
            summary.first = *segment;
            summary.changes.clear();
        }
        if (next && (next->datatype != segment->datatype ||
                     !same_rate(next->sample_rate, segment->sample_rate))) {
            throw RecordingError(
                fmt::format("at sample {} it changes from {} at {} Hz to {} at {} Hz",
                            (held + bytes) / layout.datatype.size(), segment->datatype.name(),
                            segment->sample_rate, next->datatype.name(), next->sample_rate));
        }
        position += gap + bytes;
        previous = *std::exchange(segment, std::move(next));
    }
    return summary;
}

/// The rate of values that are read in pairs. The sink multiplies the stream's `rx_rate` tag by its
/// Relative Rate, and stores neither, so its header may count the pairs or the values.
double rate_of_pairs(const HeaderSummary& summary, std::optional<double> given, Layout& layout) {
    const double stated = summary.first.sample_rate;
    if (given) {
        return same_rate(*given, stated / 2) ? stated / 2 : stated;
    }
    for (const SegmentChange& change : summary.changes) {
        const std::uint64_t items = change.previous_items;
        const std::int64_t step = change.step;
        if (step > 0 && std::cmp_less(step, items)) {
            return stated;
        }
        // The sink counts the time on by itself only after a full segment.
        if (step > 0 && std::cmp_equal(step, items) && items < summary.most_items) {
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

/// Framed pulses carry their own times and rate, whatever the sink was told.
void place_pulses(std::vector<PulseRun> runs, const ReadOptions& options, RecordingInfo& info) {
    info.runs = std::move(runs);
    info.captures = captures_of(info.runs, *info.samples_per_pulse);
    if (const auto rate = info.runs[0].sample_rate; rate && !options.override_rate) {
        info.sample_rate = rate;
    }
}

void place_in_time(HeaderSummary summary, const ReadOptions& options, Layout& layout) {
    const Segment& first = summary.first;
    const bool paired = layout.datatype.complex && !first.datatype.complex;
    if (!summary.pulses.runs().empty() && layout.info.samples_per_pulse) {
        layout.info.sample_rate = first.sample_rate;
        return place_pulses(std::move(summary.pulses.runs()), options, layout.info);
    }
    const double rate = options.override_rate ? *options.sample_rate
                        : paired              ? rate_of_pairs(summary, options.sample_rate, layout)
                                              : first.sample_rate;
    layout.info.sample_rate = rate;
    layout.info.captures = {{0, 0, first.time, first.frequency}};
    for (const SegmentChange& change : summary.changes) {
        note_capture(change, change.held / layout.datatype.size(), rate, layout.info.captures);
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
    auto samples = std::make_unique<SegmentSource>(data);
    FileSource header_source(headers);
    place_in_time(scan_segments(header_source, data != headers, options.format, *samples, layout),
                  options, layout);
    layout.extents = {{0, *samples->size()}};
    layout.source = std::move(samples);
    return layout;
}

} // namespace pulsecomp::io
