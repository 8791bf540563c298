// NumPy's .npy format, as numpy.lib.format describes it.
#include "io/layout.h"
#include "io/transpose.h"

#include <pulsecomp/limits.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <numeric>
#include <system_error>

namespace pulsecomp::io {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::size_t max_npy_header = 65535;
constexpr std::size_t max_npy_dimensions = 32;
constexpr std::size_t max_fortran_bytes = std::size_t{128} << 20;

std::string read_npy_dictionary(Source& file, std::uint64_t& header_bytes) {
    const std::string start = file.read_string(npy_magic.size() + 2);
    if (start.size() != npy_magic.size() + 2 || !start.starts_with(npy_magic)) {
        throw RecordingError("it does not begin as a .npy file does");
    }
    const int version = static_cast<unsigned char>(start[npy_magic.size()]);
    if (version < 1 || version > 3) {
        throw RecordingError(fmt::format(".npy version {} is unknown", version));
    }
    std::uint32_t length = 0;
    const std::size_t length_bytes = file.read(&length, version == 1 ? 2 : 4);
    if (length > max_npy_header) {
        throw RecordingError(fmt::format("its header is over {} bytes long", max_npy_header));
    }
    std::string dictionary = file.read_string(length);
    if (dictionary.size() < length) {
        throw RecordingError("it is cut off in its header");
    }
    header_bytes = start.size() + length_bytes + length;
    std::erase(dictionary, ' ');
    std::ranges::replace(dictionary, '"', '\'');
    return dictionary;
}

/// The text from the value of `key` to the end of the header.
std::string_view npy_value(std::string_view dictionary, std::string_view key) {
    const std::string label = fmt::format("'{}':", key);
    const std::size_t at = dictionary.find(label);
    if (at == std::string_view::npos) {
        throw RecordingError(fmt::format("its header lacks '{}'", key));
    }
    return dictionary.substr(at + label.size());
}

Datatype npy_datatype(std::string_view value) {
    const std::string_view descr = value.substr(0, value.find_first_of(",}"));
    std::size_t bytes = 0;
    if (descr.size() >= 5 && descr.front() == '\'') {
        std::from_chars(descr.data() + 3, descr.data() + descr.size(), bytes);
        const std::string name = descr[2] == 'c' ? fmt::format("cf{}", bytes * 4)
                                                 : fmt::format("r{}{}", descr[2], bytes * 8);
        if (const auto datatype = Datatype::parse(name + (descr[1] == '>' ? "_be" : ""))) {
            return *datatype;
        }
    }
    throw RecordingError(
        fmt::format("its dtype {} is not an integer, float32, float64, complex64 or complex128",
                    excerpt(descr)));
}

std::vector<std::size_t> npy_shape(std::string_view value) {
    const std::size_t close = value.find(')');
    if (!value.starts_with('(') || close == std::string_view::npos) {
        throw RecordingError("its shape is not a tuple");
    }
    std::vector<std::size_t> shape;
    const char* const end = value.data() + close;
    for (const char* next = value.data() + 1; next < end; ++next) {
        const auto [rest, error] = std::from_chars(next, end, shape.emplace_back());
        if (error != std::errc() || (rest != end && *rest != ',') ||
            shape.size() > max_npy_dimensions) {
            throw RecordingError(
                fmt::format("its shape {} is not valid", excerpt(value.substr(0, close + 1))));
        }
        next = rest;
    }
    return shape;
}

/// Rows cannot be streamed from a file that holds columns, so it is turned in memory.
std::unique_ptr<Source> to_c_order(Source& file, const std::vector<std::size_t>& shape,
                                   std::size_t item, std::uint64_t bytes) {
    if (shape.size() > 2 || bytes > max_fortran_bytes) {
        throw RecordingError(
            fmt::format("Fortran order is read only in two dimensions and up to {} "
                        "MiB; save numpy.ascontiguousarray() of the array",
                        max_fortran_bytes >> 20));
    }
    const std::string columns = file.read_string(bytes);
    if (columns.size() < bytes) {
        throw RecordingError("it is cut off, and its order leaves no row whole");
    }
    std::string rows(bytes, '\0');
    transpose(columns.data(), shape[1], shape[0], item, rows.data(), shape[1]);
    return std::make_unique<MemorySource>(std::move(rows));
}

/// Interleaves the channels of a file that holds one after another.
class PlanarSource final : public Source {
public:
    /// `file` stands at the first channel. Each has `plane` bytes, of which `held` are read.
    PlanarSource(std::unique_ptr<Source> file, int descriptor, const Layout& layout,
                 std::uint64_t plane, std::uint64_t held)
        : file_(std::move(file)), descriptor_(descriptor), start_(::lseek(descriptor, 0, SEEK_CUR)),
          channels_(layout.info.channels), item_(layout.datatype.size()), plane_(plane),
          held_(held) {}

    std::size_t read(void* out, std::size_t bytes) override {
        const std::size_t piece = std::max<std::size_t>(512, (1 << 15) / channels_) * item_;
        planes_.resize(piece * channels_);
        const std::uint64_t first = done_;
        const std::uint64_t end = std::min(held_, first + bytes / channels_);
        while (done_ < end) {
            const std::size_t size = std::min(piece, end - done_);
            for (std::size_t channel = 0; channel < channels_; ++channel) {
                const auto at = start_ + static_cast<off_t>(channel * plane_ + done_);
                const ssize_t got = ::pread(descriptor_, &planes_[channel * size], size, at);
                if (std::cmp_less(got, size)) {
                    throw std::system_error(got < 0 ? errno : ENODATA, std::generic_category(),
                                            "cannot read a channel of the array");
                }
            }
            transpose(planes_.data(), channels_, size / item_, item_,
                      static_cast<std::byte*>(out) + (done_ - first) * channels_, channels_);
            done_ += size;
        }
        return (end - first) * channels_;
    }
    void skip(std::uint64_t bytes) override { done_ = std::min(held_, done_ + bytes / channels_); }
    std::optional<std::uint64_t> size() const override { return held_ * channels_; }

private:
    std::unique_ptr<Source> file_;
    int descriptor_;
    off_t start_;
    std::size_t channels_;
    std::size_t item_;
    std::uint64_t plane_;
    std::uint64_t held_;
    std::uint64_t done_ = 0;
    std::vector<std::byte> planes_;
};

/// Makes channels of the layout's one extent, which is whole if it has `bytes`.
void part_planes(Layout& layout, std::size_t channels, std::uint64_t bytes) {
    if (channels > max_channels) {
        throw RecordingError(fmt::format(
            "as [channels, pulses, samples] it has {} channels, over the limit of {}; --channels 1 "
            "(channels=1) reads all its pulses as one channel",
            channels, max_channels));
    }
    layout.info.channels = channels;
    const std::size_t item = layout.datatype.size();
    const std::uint64_t plane = bytes / channels;
    const auto* const file = dynamic_cast<const FileSource*>(layout.source.get());
    if (file != nullptr && file->size()) {
        const std::uint64_t missing = std::min(plane, bytes - layout.extents[0].bytes);
        const std::uint64_t held = (plane - missing) / item * item;
        const int descriptor = file->descriptor();
        layout.source = std::make_unique<PlanarSource>(std::move(layout.source), descriptor, layout,
                                                       plane, held);
        layout.extents = {{0, held * channels}};
        return;
    }
    if (bytes > max_fortran_bytes) {
        throw RecordingError(fmt::format("an array of several channels is read from a pipe only "
                                         "up to {} MiB; save it to a file",
                                         max_fortran_bytes >> 20));
    }
    layout.source = to_c_order(*layout.source, {plane / item, channels}, item, bytes);
}

} // namespace

Layout open_npy(std::unique_ptr<Source> file, std::optional<std::size_t> channels) {
    std::uint64_t header_bytes = 0;
    const std::string dictionary = read_npy_dictionary(*file, header_bytes);
    Layout layout;
    layout.datatype = npy_datatype(npy_value(dictionary, "descr"));
    std::vector<std::size_t> shape = npy_shape(npy_value(dictionary, "shape"));

    std::uint64_t bytes = layout.datatype.size();
    for (const std::size_t length : shape) {
        if (__builtin_mul_overflow(bytes, length, &bytes) || bytes > unbounded / 2) {
            throw RecordingError("its shape is larger than any file");
        }
    }
    const std::uint64_t whole = bytes;
    std::vector<std::size_t> axes = shape;
    std::erase(shape, 1);
    if (npy_value(dictionary, "fortran_order").starts_with("True") && shape.size() > 1 &&
        bytes > 0) {
        file = to_c_order(*file, shape, layout.datatype.size(), bytes);
    } else if (file->size() && *file->size() - header_bytes < bytes) {
        const std::uint64_t held = *file->size() - header_bytes;
        layout.warn(WarningKind::cut_off,
                    fmt::format("it is cut off: it holds {} of the array's {} bytes", held, bytes));
        bytes = held;
    }

    const auto drop_last_ones = [&] {
        while (!axes.empty() && axes.back() == 1) {
            axes.pop_back();
        }
    };
    drop_last_ones();
    if (axes.size() == 2 && shape.size() == 2 && shape.back() == channels) {
        layout.info.channels = shape.back();
        shape.clear();
    } else if (!layout.datatype.complex && shape.size() > 1 && shape.back() == 2) {
        layout.datatype.complex = true;
        layout.info.iq_assumed = shape.size() == 2 && !channels;
        shape.pop_back();
        axes.pop_back();
        drop_last_ones();
    }
    if (shape.size() > 1 && shape.back() > 0) {
        layout.info.samples_per_pulse = shape.back();
    }
    layout.info.shape = std::move(shape);
    layout.extents = {{0, bytes}};
    layout.source = std::move(file);
    if (axes.size() > 2 && whole > 0 && channels != 1) {
        const std::size_t planes =
            std::reduce(axes.begin(), axes.end() - 2, std::size_t{1}, std::multiplies());
        if (planes > 1) {
            part_planes(layout, planes, whole);
            layout.info.shape = std::move(axes);
        }
    }
    return layout;
}

std::string npy_header(bool complex, const std::vector<std::uint64_t>& shape) {
    constexpr std::size_t dictionary_bytes = 182; // The data then begins on a multiple of 64.
    const std::string dictionary =
        fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({},), }}",
                    complex ? "<c8" : "<f4", fmt::join(shape, ", "));
    return fmt::format("{}\x01{}{}{}{:{}}\n", npy_magic, '\0', static_cast<char>(dictionary_bytes),
                       '\0', dictionary, dictionary_bytes - 1);
}

} // namespace pulsecomp::io
