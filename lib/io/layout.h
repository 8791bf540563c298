#pragma once

#include "io/datatype.h"
#include "io/source.h"

#include <pulsecomp/recording.h>

#include <functional>
#include <memory>
#include <string_view>

/// Each format says where its samples lie, and one reader reads them all.
namespace pulsecomp::io {

/// `gap` bytes to pass over, then `bytes` of samples.
struct Extent {
    std::uint64_t gap = 0;
    std::uint64_t bytes = unbounded;
    /// The samples are zeros that stand for lost ones, and are not in the source.
    bool zeros = false;
};

/// A sentence about a file that does not yet name the file.
struct Warning {
    WarningKind kind = WarningKind::doubtful;
    std::string text;
};

struct Layout {
    /// Stands at the first extent's gap.
    std::unique_ptr<Source> source;
    /// Only the last may be unbounded.
    std::vector<Extent> extents;
    Datatype datatype;
    std::string sha512; ///< Of the whole source; may be empty.
    /// The reader adds the name, datatype and length, and captures and metadata if there are none.
    RecordingInfo info;
    std::vector<Warning> warnings;
    /// What a pipe has shown to be wrong by its end, if anything. May be unset.
    std::function<std::optional<Warning>()> closing_warning;
    /// For a format without captures: its tuning, and when it began by the wall clock, or else 0.
    std::optional<double> frequency;
    std::uint64_t unix_milliseconds = 0;
    /// Samples that follow a gap whose length is not known.
    std::vector<std::uint64_t> uncounted_gaps;
    /// The radio's count of the first sample, if the file holds one.
    std::int64_t first_index = 0;
    std::size_t next_extent = 0;

    void warn(WarningKind kind, std::string text) { warnings.push_back({kind, std::move(text)}); }
    /// Reads the extents' next bytes, or passes over them if `out` is null. Returns how many.
    std::uint64_t walk(std::byte* out, std::uint64_t wanted);
    /// In all the extents; `unbounded` if the last is.
    std::uint64_t bytes() const;
    std::size_t frame_bytes() const { return datatype.size() * info.channels; }
};

/// Finds out what `path` is, and opens it. A RecordingError does not yet name the file.
Layout open_layout(const std::filesystem::path& path, const ReadOptions& options);

/// The axes before the last two are channels, unless `channels` is 1. So are the columns of a
/// matrix, if `channels` counts them.
Layout open_npy(std::unique_ptr<Source> file, std::optional<std::size_t> channels = std::nullopt);
Layout open_text(Source& file);
Layout open_wav(std::unique_ptr<FileSource> file, std::optional<std::size_t> channels);
Layout open_sdriq(std::unique_ptr<Source> file, bool verify);

/// The two parts of FILE.mat:NAME. Any other path is a file with no variable.
struct MatName {
    std::filesystem::path file;
    std::string variable;
};
MatName split_mat_name(const std::filesystem::path& path);
/// `source` is that file, unread.
Layout open_mat(FileSource& source, const MatName& name, std::optional<std::size_t> channels);

/// Empty unless `path` was written by GNU Radio's File Meta Sink.
std::optional<Layout> open_file_meta(const std::filesystem::path& path, const ReadOptions& options);
/// Empty unless `path` names a SigMF pair or archive.
std::optional<Layout> open_sigmf(const std::filesystem::path& path, const ReadOptions& options);

/// The header of a version 1 .npy file, whose length does not depend on `shape`.
std::string npy_header(bool complex, const std::vector<std::uint64_t>& shape);

/// Whether two sample rates differ by no more than rounding would make them.
bool same_rate(double a, double b);

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

/// A file's text as a message may show it: quoted, short, and without control characters.
std::string excerpt(std::string_view text);

} // namespace pulsecomp::io
