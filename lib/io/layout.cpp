#include "io/layout.h"

#include "io/signature.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace pulsecomp::io {
namespace {

Layout open_raw(std::unique_ptr<Source> file, const std::string& format,
                const ReadOptions& options) {
    const auto datatype = Datatype::parse(format);
    if (!datatype) {
        throw RecordingError("nothing says how its samples are stored; give a format (--format, "
                             "--reference-format or format=): cf32_le for GNU Radio's File Sink, "
                             "ci16_le for UHD, ci8 for hackrf_transfer, cu8 for rtl_sdr");
    }
    Layout layout;
    layout.datatype = *datatype;
    layout.info.channels = options.channels.value_or(1);
    layout.extents = {{0, file->size().value_or(unbounded)}};
    layout.source = std::move(file);
    return layout;
}

/// The name of the format with a header or a syntax that `name` stands for, or else nothing.
std::string_view container_named(std::string_view name) {
    if (name == "text" || name == "txt" || name == "csv" || name == "tsv") {
        return "text";
    }
    constexpr std::array<std::string_view, 4> others = {"wav", "npy", "mat", "sdriq"};
    const auto found = std::ranges::find(others, name);
    return found == others.end() ? "" : *found;
}

/// A container's name, or else what may be a datatype. A datatype that is asked for overrides a raw
/// file's extension, but must not turn a header into samples.
std::string choose_format(FileSource& file, const std::string& extension,
                          const std::string& asked) {
    const std::string_view demanded = container_named(asked);
    std::string format(demanded.empty() ? container_named(extension) : demanded);
    const bool container = !format.empty();
    if (!container) {
        format = asked.empty() ? extension : asked;
    }
    // A live pipe may be silent for long, so it is looked into only if nothing else tells.
    if (!file.size() && (container || Datatype::parse(format))) {
        return format;
    }
    const std::string_view head = file.peek(signature_bytes);
    // A table's title may spell a signature.
    const bool text = format == "text" && !head.contains('\0');
    const std::string_view found =
        text ? "" : format_by_signature(head, Datatype::parse(format).has_value());
    if (!found.empty() && !demanded.empty() && found != demanded) {
        throw RecordingError(
            fmt::format("its format is {}, but the one given is {}", found, asked));
    }
    return found.empty() ? format : std::string(found);
}

Layout open_single_file(const MatName& name, const ReadOptions& options) {
    auto file = std::make_unique<FileSource>(name.file, options.stop_descriptor);
    const std::string format =
        choose_format(*file, extension_of(name.file).erase(0, 1), lower_case(options.format));
    if (format == "mat" || !name.variable.empty()) {
        return open_mat(*file, name, options.channels);
    }
    if (format == "wav") {
        return open_wav(std::move(file), options.channels);
    }
    if (format == "npy") {
        return open_npy(std::move(file), options.channels);
    }
    if (format == "sdriq") {
        return open_sdriq(std::move(file), options.verify);
    }
    return format == "text" ? open_text(*file) : open_raw(std::move(file), format, options);
}

void apply_options(const ReadOptions& options, Layout& layout) {
    RecordingInfo& info = layout.info;
    if (const auto asked = Datatype::parse(options.format);
        asked && asked->name() != layout.datatype.name()) {
        throw RecordingError(fmt::format("it holds {} samples, but the format given is {}",
                                         layout.datatype.name(), options.format));
    }
    if (options.channels && *options.channels != info.channels) {
        throw RecordingError(fmt::format("it holds {} channels, but the number given is {}",
                                         info.channels, *options.channels));
    }
    if (!info.sample_rate || options.override_rate) {
        info.sample_rate = options.sample_rate;
    } else if (options.sample_rate && !same_rate(*info.sample_rate, *options.sample_rate)) {
        throw RecordingError(
            fmt::format("its sample rate is {} Hz, but the one given is {} Hz; if "
                        "the file is wrong, add --override-rate (override_rate=True)",
                        *info.sample_rate, *options.sample_rate));
    }
}

} // namespace

std::uint64_t Layout::walk(std::byte* out, std::uint64_t wanted) {
    std::uint64_t filled = 0;
    while (filled < wanted && next_extent < extents.size()) {
        Extent& extent = extents[next_extent];
        if (extent.gap > 0) {
            source->skip(std::exchange(extent.gap, 0));
        }
        const std::uint64_t bytes = std::min(extent.bytes, wanted - filled);
        std::uint64_t got = bytes;
        if (out == nullptr) {
            source->skip(extent.zeros ? 0 : bytes);
        } else if (extent.zeros) {
            datatype.fill_zeros(out + filled, bytes / datatype.size());
        } else {
            got = source->read(out + filled, bytes);
        }
        filled += got;
        extent.bytes -= got;
        if (got < bytes) {
            break;
        }
        next_extent += extent.bytes == 0 ? 1 : 0;
    }
    return filled;
}

std::uint64_t Layout::bytes() const {
    if (extents.back().bytes == unbounded) {
        return unbounded;
    }
    std::uint64_t total = 0;
    for (const Extent& extent : extents) {
        total += extent.bytes;
    }
    return total;
}

Layout open_layout(const std::filesystem::path& path, const ReadOptions& options) {
    const bool container = !container_named(lower_case(options.format)).empty();
    if (!options.format.empty() && !Datatype::parse(options.format) && !container) {
        throw std::invalid_argument(fmt::format(
            "unknown format {}; choose a SigMF datatype such as cf32_le, ci16_le, ci8, cu8 or "
            "rf32_le, or wav, npy, mat, sdriq or text",
            excerpt(options.format)));
    }
    const MatName name = split_mat_name(path);
    std::optional<Layout> layout;
    if (!container && name.variable.empty()) {
        layout = open_sigmf(path, options);
        if (!layout) {
            layout = open_file_meta(path, options);
        }
    }
    if (!layout) {
        layout = open_single_file(name, options);
        layout->info.files = {path == "-" ? "/dev/stdin" : name.file};
    }
    apply_options(options, *layout);
    return std::move(*layout);
}

bool same_rate(double a, double b) {
    return std::abs(a - b) <= 1e-6 * std::max(a, b);
}

std::string extension_of(const std::filesystem::path& path) {
    return lower_case(path.extension().string());
}

std::string excerpt(std::string_view text) {
    constexpr std::size_t longest = 60;
    std::string shown(text.substr(0, longest));
    std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
    return fmt::format("'{}{}'", shown, text.size() > longest ? "..." : "");
}

} // namespace pulsecomp::io
