#include "io/signature.h"

#include <pulsecomp/recording.h>

#include <fmt/core.h>

#include <algorithm>

namespace pulsecomp::io {
namespace {

using namespace std::string_view_literals;

bool holds_at(std::string_view head, std::size_t offset, std::string_view mark) {
    return head.substr(std::min(offset, head.size())).starts_with(mark);
}

struct ForeignContainer {
    std::size_t offset;
    /// Raw samples may spell fewer than four bytes by chance.
    std::string_view mark;
    std::string_view name;
    std::string_view remedy;
};

constexpr std::string_view export_it = "save its samples as .npy, .mat or SigMF";
constexpr std::string_view unpack_it = "unpack it first";
constexpr std::string_view decode_it = "convert it to WAV";

constexpr ForeignContainer foreign_containers[] = {
    {0, "\x89HDF\r\n", "an HDF5 or NetCDF-4 file", export_it},
    {0, "CDF\x01", "a NetCDF file", export_it},
    {0, "CDF\x02", "a NetCDF file", export_it},
    {0, "TDSm", "a LabVIEW TDMS file", export_it},
    {0, "BLUEEEEI", "a Midas BLUE file", export_it},
    {0, "BLUEIEEE", "a Midas BLUE file", export_it},
    {0, "SIMPLE  =", "a FITS file", export_it},
    {0, "PAR1", "a Parquet file", export_it},
    {0, "Octave-1-", "in Octave's binary format", "save it with save -v7"},
    {4, "XML0", "a Simrad echosounder's file", export_it},
    {4, "CON0", "a Simrad echosounder's file", export_it},
    {0, "\xd4\xc3\xb2\xa1", "a packet capture", export_it},
    {0, "\n\r\r\n", "a packet capture", export_it},
    {0, "\xd0\xcf\x11\xe0", "an Excel workbook or another Office file", "save it as CSV"},
    {0, "PK\x03\x04", "a zip archive, as .npz and .xlsx files are",
     "unpack it first, or save one array as .npy or one sheet as CSV"},
    {0, "\x1f\x8b\x08\x00"sv, "compressed with gzip", unpack_it},
    {0, "\x1f\x8b\x08\x08", "compressed with gzip", unpack_it},
    {1, "7zXZ", "compressed with xz", unpack_it},
    {4, "1AY&SY", "compressed with bzip2", unpack_it},
    {0, "\x28\xb5\x2f\xfd", "compressed with zstd", unpack_it},
    {0, "7z\xbc\xaf", "a 7-Zip archive", unpack_it},
    {0, "Rar!", "a RAR archive", unpack_it},
    {257, "ustar", "a tar archive",
     "unpack it first, or if it holds SigMF, end its name in .sigmf"},
    {0, "fLaC", "a FLAC file", decode_it},
    {0, "OggS", "an Ogg file", decode_it},
    {0, "ID3\x03", "an MP3 file", decode_it},
    {0, "ID3\x04", "an MP3 file", decode_it},
    {4, "ftyp", "an MPEG-4 file", decode_it},
    {8, "AIFF", "an AIFF file", decode_it},
    {8, "AIFC", "an AIFF file", decode_it},
    {0, "caff", "a Core Audio file", decode_it},
    {0, ".snd", "a Sun audio file", decode_it},
    {0, ".SoX", "a SoX file", decode_it},
    {0, "XoS.", "a SoX file", decode_it},
    {0, "Creative Voice File", "a Creative Voice file", decode_it},
    {0, "NIST_1A", "a NIST SPHERE file", decode_it},
    {0, "2BIT", "an AVR file", decode_it},
    {0, "FORM", "an IFF file, such as 8SVX", decode_it},
    {0, "\x64\xa3\x01\x00"sv, "an IRCAM file", decode_it},
    {0, "\x64\xa3\x02\x00"sv, "an IRCAM file", decode_it},
    {0, "\x64\xa3\x03\x00"sv, "an IRCAM file", decode_it},
    {0, "wvpk", "a WavPack file", decode_it},
    {0, "\x1a\x45\xdf\xa3", "a Matroska or WebM file", decode_it},
    {0, "ID3", "an MP3 file", decode_it},
    {0, "\xff\xfb", "an MP3 file", decode_it},
    {0, "\xff\xf3", "an MP3 file", decode_it},
    {0, "\xff\xe3", "an MP3 file", decode_it},
    {2, "cnumpy.", "a Python pickle", export_it},
    {0, "\x80\x04\x95", "a Python pickle", export_it},
    {0, "\x80\x05\x95", "a Python pickle", export_it},
};

} // namespace

bool has_mat_signature(std::string_view head) {
    // The header ends with the format's version and two letters, in the writer's byte order.
    return holds_at(head, 124, "\0\1IM"sv) || holds_at(head, 124, "\1\0MI"sv) ||
           holds_at(head, 124, "\0\2IM"sv);
}

std::string_view format_by_signature(std::string_view head, bool said_to_be_raw) {
    const bool wave64 = head.starts_with("riff") && holds_at(head, 24, "wave");
    if (holds_at(head, 8, "WAVE") || wave64) {
        return "wav";
    }
    if (head.starts_with("\x93NUMPY")) {
        return "npy";
    }
    if (has_mat_signature(head)) {
        return "mat";
    }
    if (has_sdriq_signature(head)) {
        return "sdriq";
    }
    for (const ForeignContainer& container : foreign_containers) {
        if (holds_at(head, container.offset, container.mark) &&
            (container.mark.size() >= 4 || !said_to_be_raw)) {
            throw RecordingError(fmt::format("it is {}, which pulsecomp does not read; {}",
                                             container.name, container.remedy));
        }
    }
    return {};
}

} // namespace pulsecomp::io
