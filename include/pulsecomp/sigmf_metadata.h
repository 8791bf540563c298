#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <variant>

/// Turns a recording's SigMF metadata, which is JSON text, into that of an output made from it.
namespace pulsecomp::io {

/// Whether `path` ends in .sigmf-meta or .sigmf-data, so that a RecordingWriter keeps metadata.
bool names_sigmf_pair(const std::filesystem::path& path);

/// Maps a sample's index in one file to its index in another. It never decreases.
using IndexMap = std::function<std::uint64_t(std::uint64_t)>;

/// Moves the captures and annotations to where `map` puts their samples.
std::string move_sigmf_indices(const std::string& metadata, const IndexMap& map);

using ExtensionFields = std::map<std::string, std::variant<std::uint64_t, double, std::string>>;

/// Replaces the global `pulsecomp:` fields with `fields`, whose names lack that prefix.
std::string set_extension_fields(const std::string& metadata, const ExtensionFields& fields);

} // namespace pulsecomp::io
