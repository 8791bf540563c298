#pragma once

#include "io/layout.h"

#include <pulsecomp/sigmf_metadata.h>

#include <functional>

/// SigMF metadata. JSON passes as text, so that few files need the JSON library.
namespace pulsecomp::io {

inline constexpr std::string_view sigmf_meta_extension = ".sigmf-meta";
inline constexpr std::string_view sigmf_data_extension = ".sigmf-data";
/// Of the `pulsecomp:` fields. A reader refuses another major version.
inline constexpr std::string_view extension_version = "1.3.0";

/// Opens the data file, given `core:dataset` or else an empty name.
using DatasetOpener = std::function<std::unique_ptr<Source>(const std::string& dataset)>;

Layout parse_sigmf(std::string metadata, const DatasetOpener& open_dataset,
                   const ReadOptions& options);

/// `core:dataset`, or an empty name if there is none or the text is not JSON.
std::string sigmf_dataset_name(const std::string& metadata);

/// Opens the archive's only recording, or the one called `member`.
Layout open_sigmf_archive(const std::filesystem::path& path, const std::string& member,
                          const ReadOptions& options);

/// Metadata for a recording of another format, which began at that time unless it is 0.
std::string make_sigmf(const RecordingInfo& info, std::uint64_t unix_milliseconds);

/// A time as `core:datetime` holds it.
std::string sigmf_datetime(std::uint64_t unix_milliseconds);

/// The most metadata that a pair with this much data may have.
std::size_t metadata_limit(std::uint64_t data_bytes);

/// The metadata of what `recording_sink` writes, without its captures.
std::string flowgraph_sigmf(std::optional<std::size_t> samples_per_pulse);
/// One of those captures. `sample_rate` is the recording's first, and `datetime` may be empty.
std::string sigmf_capture(const Capture& capture, std::optional<double> sample_rate,
                          std::string_view datetime);
std::string sigmf_capture(const PulseRun& run, std::size_t samples_per_pulse,
                          std::optional<double> sample_rate, std::string_view datetime);

/// Drops the captures that end by sample `first`, and gives the one that holds it that sample's
/// `core:global_index`.
std::string begin_sigmf_captures_at(const std::string& metadata, std::uint64_t first);

/// The data file that a metadata file is being written for.
struct SigmfData {
    Datatype datatype;
    std::size_t channels = 1;
    std::optional<double> sample_rate;
    std::string sha512;
};

/// Makes `metadata` describe `data` and pass SigMF's schema, keeping all else that it says.
std::string finish_sigmf(const std::string& metadata, const SigmfData& data);

/// The `pulsecomp:` fields that make a recording's samples the taps of `filter`, and back.
std::string filter_to_sigmf(const Filter& filter, const std::string& description);
void filter_from_sigmf(const std::string& metadata, Filter& filter);

} // namespace pulsecomp::io
