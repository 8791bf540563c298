#include "io/output_name.h"

#include "io/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace pulsecomp::io {

void check_output_name(const std::filesystem::path& path,
                       std::initializer_list<std::string_view> fitting, std::string_view choices) {
    static const std::set<std::string_view> known = {
        ".7z",   ".aif",    ".aiff", ".au",     ".bz2",  ".csv",   ".fits", ".flac",
        ".gz",   ".h5",     ".hdf5", ".html",   ".jpeg", ".jpg",   ".json", ".jsonl",
        ".mat",  ".mp3",    ".nc",   ".ndjson", ".npy",  ".npz",   ".ogg",  ".parquet",
        ".pdf",  ".pickle", ".pkl",  ".png",    ".pt",   ".sdriq", ".svg",  ".tar",
        ".tdms", ".tif",    ".tiff", ".tsv",    ".txt",  ".wav",   ".xls",  ".xlsx",
        ".xml",  ".xz",     ".yaml", ".yml",    ".zip",  ".zst"};
    const std::string extension = extension_of(path);
    const bool promising = known.contains(extension) ||
                           Datatype::parse(extension.substr(extension.empty() ? 0 : 1)) ||
                           lower_case(path.filename().string()).contains(".sigmf");
    if (promising && std::ranges::count(fitting, extension) == 0) {
        throw std::invalid_argument(
            fmt::format("the name {} would mislead; end it in {}", path.string(), choices));
    }
}

} // namespace pulsecomp::io
