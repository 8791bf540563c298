// SDRangel's recordings: a header of 32 bytes, then I and Q to the end of the file.
#include "io/layout.h"
#include "io/little_endian.h"
#include "io/signature.h"

#include <boost/crc.hpp>
#include <fmt/core.h>

namespace pulsecomp::io {
namespace {

constexpr std::size_t sdriq_header_bytes = 32;

std::uint32_t sdriq_bits(std::string_view header) {
    return little_endian<std::uint32_t>(header, 20);
}

} // namespace

bool has_sdriq_signature(std::string_view head) {
    if (head.size() < sdriq_header_bytes || (sdriq_bits(head) != 16 && sdriq_bits(head) != 24)) {
        return false;
    }
    constexpr std::size_t checked_bytes = 28;
    boost::crc_32_type crc;
    crc.process_bytes(head.data(), checked_bytes);
    return crc.checksum() == little_endian<std::uint32_t>(head, checked_bytes);
}

Layout open_sdriq(std::unique_ptr<Source> file, bool verify) {
    const std::string header = file->read_string(sdriq_header_bytes);
    if (header.size() < sdriq_header_bytes) {
        throw RecordingError("it is cut off in its header");
    }
    const std::uint32_t bits = sdriq_bits(header);
    if (bits != 16 && bits != 24) {
        throw RecordingError(fmt::format("its header gives samples of {} bits, not 16 or 24; "
                                         "SDRangel's rescuesdriq repairs a damaged or old header",
                                         bits));
    }
    Layout layout;
    if (!has_sdriq_signature(header)) {
        const std::string fault =
            "its header does not match its checksum, so its rate and tuning may be wrong";
        if (verify) {
            throw RecordingError(fault + "; --no-verify (verify=False) takes them as they stand");
        }
        layout.warn(WarningKind::doubtful, fault);
    }
    layout.datatype = bits == 16 ? Datatype{true, 'i', 16} : Datatype{true, 'i', 32, false, 8};
    if (const auto rate = little_endian<std::uint32_t>(header, 0); rate > 0) {
        layout.info.sample_rate = rate;
    }
    if (const auto hertz = little_endian<std::uint64_t>(header, 4); hertz > 0) {
        layout.frequency = static_cast<double>(hertz);
    }
    // Early versions count seconds. No count of milliseconds since 1973 is as low as this.
    constexpr std::uint64_t most_seconds = 100'000'000'000;
    const auto began = little_endian<std::uint64_t>(header, 12);
    layout.unix_milliseconds = began < most_seconds ? 1000 * began : began;
    layout.extents = {{0, file->size() ? *file->size() - sdriq_header_bytes : unbounded}};
    layout.source = std::move(file);
    return layout;
}

} // namespace pulsecomp::io
