// The chunks of a WAV or RF64 file. libsndfile believes a header's sizes, so it cannot read the
// files that recorders leave.
#include "io/layout.h"
#include "io/little_endian.h"
#include "io/wav_decoder.h"
#include "io/wav_length.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <bit>
#include <cctype>
#include <charconv>

namespace pulsecomp::io {
namespace {

constexpr std::size_t max_wav_chunk_read = std::size_t{64} << 10;

struct WavChunks {
    std::string format;  ///< "fmt "
    std::string sizes64; ///< "ds64", where RF64 keeps its sizes
    std::string radio;   ///< "auxi"
    std::optional<std::uint64_t> data_start;
    std::uint32_t data_size = 0;
};

/// Notes the chunks from `offset` up to the samples or the end, and leaves them unread.
void survey_chunks(FileSource& file, std::uint64_t offset, WavChunks& chunks) {
    for (const std::uint64_t limit = offset + max_metadata_bytes; offset < limit;) {
        const std::string header(file.peek(8, offset));
        if (header.size() < 8 || header[0] == '\0') {
            return;
        }
        const std::string name = header.substr(0, 4);
        const auto size = little_endian<std::uint32_t>(header, 4);
        offset += header.size();
        if (name == "data") {
            chunks.data_start = offset;
            chunks.data_size = size;
            return;
        }
        if (name == "kiwi") {
            throw RecordingError("it is a KiwiSDR recording with time stamps among its samples, "
                                 "which pulsecomp does not read; record without --kiwi-wav, or "
                                 "save its samples as .npy with kiwiclient's reader");
        }
        for (const auto& [wanted, content] :
             {std::pair("fmt ", &chunks.format), std::pair("ds64", &chunks.sizes64),
              std::pair("auxi", &chunks.radio)}) {
            if (name == wanted) {
                *content = file.peek(std::min<std::size_t>(size, max_wav_chunk_read), offset);
            }
        }
        offset += size;
        // A chunk of odd size should be padded, but some programs go straight on to the next.
        if (size % 2 == 1 && offset < limit) {
            offset += std::isalpha(little_endian<unsigned char>(file.peek(1, offset), 0)) ? 0 : 1;
        }
    }
}

WavSizes stated_sizes(const WavChunks& chunks, std::uint32_t riff_size) {
    WavSizes sizes{chunks.data_size};
    if (!chunks.sizes64.empty() && is_unknown_wav_size(chunks.data_size)) {
        riff_size = little_endian<std::uint32_t>(chunks.sizes64, 0);
        sizes.samples = little_endian<std::uint64_t>(chunks.sizes64, 8);
    }
    // The difference of the two sizes is right even if they have wrapped.
    sizes.trailer = static_cast<std::uint32_t>(8 + riff_size - *chunks.data_start - sizes.samples);
    sizes.frame = std::max<std::size_t>(1, little_endian<std::uint16_t>(chunks.format, 12));
    return sizes;
}

/// The type of one track's samples, if they are plain integers or floats.
std::optional<Datatype> plain_track_type(std::string_view format) {
    constexpr std::uint16_t integers = 1;
    constexpr std::uint16_t floats = 3;
    constexpr std::uint16_t extensible = 0xfffe;
    const auto field = [&](std::size_t at) { return little_endian<std::uint16_t>(format, at); };
    const std::uint16_t coding = field(field(0) == extensible ? 24 : 0);
    const std::size_t bytes = (field(14) + std::size_t{7}) / 8;
    if (field(12) == 0 || field(12) != field(2) * bytes) {
        return std::nullopt;
    }
    if (coding == integers && bytes <= 4) {
        return Datatype{false, bytes == 1 ? 'u' : 'i', 8 * bytes};
    }
    if (coding == floats && (bytes == 4 || bytes == 8)) {
        return Datatype{false, 'f', 8 * bytes};
    }
    return std::nullopt;
}

/// The whole number that an XML attribute begins with, or 0.
std::uint64_t xml_count(std::string_view xml, std::string_view attribute) {
    const std::string label = fmt::format("{}=\"", attribute);
    std::uint64_t count = 0;
    if (const std::size_t at = xml.find(label); at != std::string_view::npos) {
        std::from_chars(xml.data() + at + label.size(), xml.data() + xml.size(), count);
    }
    return count;
}

/// SDR Console writes XML here, in UTF-16 or in bytes. The others write two times and then the
/// tuning; those times name no zone, and are local in some programs.
void read_radio_chunk(const std::string& chunk, Layout& layout) {
    std::string text = chunk;
    std::erase(text, '\0');
    const bool xml = text.contains("<?xml");
    const std::uint64_t hertz =
        xml ? xml_count(text, "RadioCenterFreq") : little_endian<std::uint32_t>(chunk, 32);
    if (hertz > 0) {
        layout.frequency = static_cast<double>(hertz);
    }
    layout.unix_milliseconds = xml ? 1000 * xml_count(text, "UTCSeconds") : 0;
}

/// Each track is a real channel. Pairing them is an assumption unless a radio wrote the file.
Layout open_tracks(std::unique_ptr<FileSource> file) {
    const std::string head(file->peek(24));
    if (head.starts_with("RIFX") || head.starts_with("riff")) {
        const std::uint64_t whole =
            head[0] == 'R' ? std::uint64_t{8} + std::byteswap(little_endian<std::uint32_t>(head, 4))
                           : little_endian<std::uint64_t>(head, 16);
        const bool cut_off = whole > file->size().value_or(0);
        Layout layout = decode_wav(std::move(file));
        if (cut_off) {
            layout.warn(WarningKind::cut_off,
                        "it is cut off: its header promises more than it holds");
        }
        layout.info.iq_assumed = true;
        return layout;
    }
    if (head.size() < 12 || head.compare(8, 4, "WAVE") != 0) {
        throw RecordingError("it does not begin as a WAV file does");
    }
    WavChunks chunks;
    survey_chunks(*file, 12, chunks);
    if (!chunks.data_start || chunks.format.size() < 16) {
        throw RecordingError(fmt::format("its header is cut off or damaged: it has no {} chunk",
                                         chunks.format.size() < 16 ? "fmt" : "data"));
    }
    const std::uint64_t start = *chunks.data_start;
    const WavSizes stated = stated_sizes(chunks, little_endian<std::uint32_t>(head, 4));
    Layout layout;
    const auto datatype = plain_track_type(chunks.format);
    const WavLength length = file->size() ? find_wav_length(*file, start, stated) : WavLength();
    if (file->size() && chunks.radio.empty()) {
        WavChunks trailing;
        survey_chunks(*file, start + length.bytes + length.bytes % 2, trailing);
        chunks.radio = trailing.radio;
    }
    if (!datatype) {
        if (length.bytes > stated.samples) {
            throw RecordingError("its samples are not PCM or float, and its header does not count "
                                 "them all; convert it with sox --ignore-length");
        }
        layout = decode_wav(std::move(file));
    } else {
        layout.datatype = *datatype;
        layout.info.channels = little_endian<std::uint16_t>(chunks.format, 2);
        if (const auto rate = little_endian<std::uint32_t>(chunks.format, 4); rate > 0) {
            layout.info.sample_rate = rate;
        }
        file->skip(start);
        layout.extents = {{0, length.bytes}};
        if (file->size()) {
            layout.source = std::move(file);
        } else {
            stream_wav_samples(std::move(file), stated, layout);
        }
    }
    if (length.warning) {
        layout.warnings.push_back(*length.warning);
    }
    read_radio_chunk(chunks.radio, layout);
    layout.info.iq_assumed = chunks.radio.empty();
    return layout;
}

} // namespace

Layout open_wav(std::unique_ptr<FileSource> file, std::optional<std::size_t> channels) {
    Layout layout = open_tracks(std::move(file));
    // SDR programs store I and Q as left and right.
    layout.datatype.complex = layout.info.channels == 2 * channels.value_or(1);
    layout.info.channels /= layout.datatype.components();
    layout.info.iq_assumed &= layout.datatype.complex && !channels;
    if (layout.info.channels > max_channels) {
        throw RecordingError(fmt::format("it has over {} channels", max_channels));
    }
    return layout;
}

} // namespace pulsecomp::io
