// Finds the SigMF files that a path stands for.
#include "io/sigmf.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace pulsecomp::io {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> archive_endings = {".sigmf", ".sigmf.gz", ".sigmf.xz",
                                                             ".sigmf.zip"};

bool is_file(const fs::path& path) {
    std::error_code ignored;
    const auto status = fs::status(path, ignored);
    return exists(status) && !is_directory(status);
}

bool is_archive(const fs::path& path) {
    const std::string name = lower_case(path.filename().string());
    return std::ranges::any_of(archive_endings, [&](auto end) { return name.ends_with(end); }) &&
           is_file(path);
}

/// `stem` + `ending`, with the ending in whatever case the folder has it.
fs::path with_ending(const fs::path& stem, std::string_view ending) {
    fs::path plain = stem.string() + std::string(ending);
    if (!is_file(plain)) {
        const std::string name = stem.filename().string();
        std::error_code ignored;
        for (const auto& entry : fs::directory_iterator(stem.parent_path() / ".", ignored)) {
            const std::string other = entry.path().filename().string();
            if (other.starts_with(name) && lower_case(other.substr(name.size())) == ending) {
                return stem.parent_path() / other;
            }
        }
    }
    return plain;
}

/// The path without a SigMF extension, or the part of one that tab completion leaves.
fs::path sigmf_stem(fs::path path) {
    const std::string extension = extension_of(path);
    if (sigmf_meta_extension.starts_with(extension) || extension == sigmf_data_extension) {
        path.replace_extension();
    }
    return path;
}

std::string read_metadata(const fs::path& path) {
    std::error_code absent;
    const std::uintmax_t data = file_size(sigmf_stem(path) += sigmf_data_extension, absent);
    FileSource file(path);
    const std::size_t limit = metadata_limit(absent ? 0 : data);
    if (const std::uint64_t size = file.size().value_or(0);
        size > max_metadata_bytes && size <= limit) {
        // Parsed, it takes several times the room of its text.
        check_host_memory("the metadata of " + path.string(), 8 * size);
    }
    return file.read_all(limit, "its metadata");
}

Layout open_pair(const fs::path& meta, const ReadOptions& options) {
    fs::path data;
    const auto open_dataset = [&](const std::string& dataset) {
        data = dataset.empty() ? with_ending(sigmf_stem(meta), sigmf_data_extension)
                               : meta.parent_path() / (dataset == "-" ? "./-" : dataset);
        if (std::error_code ignored; !is_regular_file(data, ignored)) {
            throw std::system_error(std::make_error_code(std::errc::no_such_file_or_directory),
                                    fmt::format("{} has metadata, but its data file {} is missing",
                                                meta.string(), data.filename().string()));
        }
        return std::make_unique<FileSource>(data);
    };
    Layout layout = parse_sigmf(read_metadata(meta), open_dataset, options);
    layout.info.files = {meta, data};
    return layout;
}

/// The metadata file whose `core:dataset` is `path`, if one lies beside it.
std::optional<fs::path> metadata_of_dataset(const fs::path& path) {
    for (fs::path meta : {path.parent_path() / path.stem(), path}) {
        meta += sigmf_meta_extension;
        if (is_file(meta) && sigmf_dataset_name(read_metadata(meta)) == path.filename().string()) {
            return meta;
        }
    }
    return std::nullopt;
}

} // namespace

std::optional<Layout> open_sigmf(const fs::path& path, const ReadOptions& options) {
    if (path == "-") {
        return std::nullopt;
    }
    if (is_archive(path)) {
        return open_sigmf_archive(path, "", options);
    }
    if (is_archive(path.parent_path())) {
        return open_sigmf_archive(path.parent_path(), sigmf_stem(path.filename()), options);
    }
    const std::string extension = extension_of(path);
    if (is_file(path) && extension != sigmf_data_extension) {
        const auto meta = extension == sigmf_meta_extension ? path : metadata_of_dataset(path);
        return meta ? std::optional(open_pair(*meta, options)) : std::nullopt;
    }

    const fs::path meta = with_ending(sigmf_stem(path), sigmf_meta_extension);
    if (is_file(meta)) {
        return open_pair(meta, options);
    }
    if (is_file(path) && options.format.empty()) {
        throw std::system_error(
            std::make_error_code(std::errc::no_such_file_or_directory),
            fmt::format("{} needs a format (--format), since its metadata file {} is missing",
                        path.string(), meta.filename().string()));
    }
    for (const std::string_view ending : archive_endings) {
        if (const fs::path archive = with_ending(path, ending);
            !is_file(path) && is_file(archive)) {
            return open_sigmf_archive(archive, "", options);
        }
    }
    return std::nullopt;
}

std::size_t metadata_limit(std::uint64_t data_bytes) {
    return std::clamp<std::uint64_t>(data_bytes, max_metadata_bytes, max_long_metadata_bytes);
}

bool names_sigmf_pair(const std::filesystem::path& path) {
    const std::string extension = extension_of(path);
    return extension == sigmf_meta_extension || extension == sigmf_data_extension;
}

} // namespace pulsecomp::io
