#include <pulsecomp/recording.h>

#include "io/gaps.h"
#include "io/grid_cut.h"
#include "io/sha512.h"
#include "io/sigmf.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace pulsecomp {
namespace {

/// Converted a piece at a time, samples are still in the cache.
constexpr std::size_t conversion_bytes = std::size_t{128} << 10;

/// Puts the recording's name before whatever `action` finds wrong with it.
template <class Action>
auto naming_errors(const std::string& name, const Action& action) {
    try {
        return action();
    } catch (const RecordingError& error) {
        throw RecordingError(fmt::format("{}: {}", name, error.what()));
    }
}

io::Layout open_recording(const std::filesystem::path& path, const ReadOptions& options) {
    if (options.channels) {
        check_size("channels", *options.channels, max_channels);
    }
    if (const auto rate = options.sample_rate; rate && !(*rate >= 1e-6 && *rate <= 1e12)) {
        throw std::invalid_argument(
            fmt::format("sample_rate is {}, but must be from 1e-6 to 1e12", *rate));
    }
    if (options.override_rate && !options.sample_rate) {
        throw std::invalid_argument("override_rate needs the true sample_rate");
    }
    const std::string name = path == "-" ? "standard input" : path.string();
    io::Layout layout = naming_errors(name, [&] { return io::open_layout(path, options); });

    RecordingInfo& info = layout.info;
    info.name = name;
    info.datatype = layout.datatype.name();
    if (const std::uint64_t bytes = layout.bytes(); bytes != io::unbounded) {
        info.samples = bytes / layout.frame_bytes();
    }
    if (info.captures.empty()) {
        const auto time = info.sample_rate ? std::optional(RadioTime()) : std::nullopt;
        info.captures = {{0, 0, time, layout.frequency}};
    }
    if (info.metadata.empty()) {
        info.metadata = io::make_sigmf(info, layout.unix_milliseconds);
    }
    return layout;
}

} // namespace

class RecordingReader::Impl {
public:
    Impl(const std::filesystem::path& path, const ReadOptions& options)
        : layout(open_recording(path, options)), engine_format(layout.datatype.engine_format()) {
        if (!layout.sha512.empty()) {
            auto hashed = std::make_unique<io::HashedSource>(std::move(layout.source));
            hashed_ = hashed.get();
            layout.source = std::move(hashed);
        }
        publish_warnings();
    }

    /// Reads samples as they are stored, or passes over them if `out` is null.
    std::uint64_t read_stored(std::byte* out, std::uint64_t count) {
        return naming_errors(layout.info.name, [&] {
            const std::size_t frame = layout.frame_bytes();
            const std::uint64_t wanted = std::min(count, io::unbounded / frame) * frame;
            const std::uint64_t got = ended_ ? 0 : layout.walk(out, wanted);
            position_ += got / frame;
            if (got < wanted && !ended_) {
                finish(got % frame);
            }
            return got / frame;
        });
    }

    /// Reads in pieces, and calls `convert(stored, values, first_value)` on each.
    template <class Convert>
    std::size_t read_converting(std::size_t count, const Convert& convert) {
        const std::size_t piece = conversion_bytes / layout.frame_bytes();
        const std::size_t channels = layout.info.channels;
        scratch_.resize(conversion_bytes);
        std::size_t done = 0;
        while (done < count && !ended_) {
            const std::size_t got = read_stored(scratch_.data(), std::min(piece, count - done));
            convert(scratch_.data(), got * channels, done * channels);
            done += got;
        }
        return done;
    }

    void publish_warnings() {
        for (const io::Warning& warning : std::exchange(layout.warnings, {})) {
            warnings.push_back(fmt::format("{}: {}", layout.info.name, warning.text));
            warning_kinds.push_back(warning.kind);
        }
    }

    bool started() const { return position_ > 0 || ended_; }

    io::Layout layout;
    const std::optional<InputFormat> engine_format;
    std::vector<std::string> warnings;
    std::vector<WarningKind> warning_kinds; ///< One for each of the warnings.

private:
    void finish(std::uint64_t stray_bytes) {
        ended_ = true;
        if (auto warning = layout.closing_warning ? layout.closing_warning() : std::nullopt) {
            layout.warnings.push_back(std::move(*warning));
        }
        if (layout.info.samples && position_ < *layout.info.samples) {
            layout.warn(WarningKind::cut_off,
                        fmt::format("it is cut off after {} of its {} samples", position_,
                                    *layout.info.samples));
        } else if (stray_bytes > 0) {
            layout.warn(WarningKind::cut_off,
                        fmt::format("it ends in mid-sample: its last {} byte{} left", stray_bytes,
                                    stray_bytes == 1 ? " was" : "s were"));
        }
        publish_warnings();
        if (hashed_ != nullptr && hashed_->finish() != layout.sha512) {
            throw RecordingError("the data does not match its checksum (core:sha512), so it was "
                                 "changed or cut off; --no-verify (verify=False) reads what is "
                                 "whole");
        }
    }

    io::HashedSource* hashed_ = nullptr;
    std::uint64_t position_ = 0;
    bool ended_ = false;
    std::vector<std::byte> scratch_;
};

RecordingReader::RecordingReader(const std::filesystem::path& path, const ReadOptions& options)
    : impl_(std::make_unique<Impl>(path, options)) {}
RecordingReader::~RecordingReader() = default;
RecordingReader::RecordingReader(RecordingReader&&) noexcept = default;
RecordingReader& RecordingReader::operator=(RecordingReader&&) noexcept = default;

const RecordingInfo& RecordingReader::info() const {
    return impl_->layout.info;
}

InputFormat RecordingReader::format() const {
    return impl_->engine_format.value_or(impl_->layout.datatype.complex ? InputFormat::cf32
                                                                        : InputFormat::rf32);
}

std::size_t RecordingReader::read(Sample* out, std::size_t count) {
    const io::Datatype& datatype = impl_->layout.datatype;
    if (datatype.complex) {
        return read_floats(reinterpret_cast<float*>(out), count);
    }
    std::vector<float> reals;
    return impl_->read_converting(count, [&](const std::byte* in, std::size_t n, std::size_t at) {
        reals.resize(n);
        datatype.to_floats(in, n, reals.data());
        std::ranges::copy(reals, out + at);
    });
}

std::size_t RecordingReader::read_native(void* out, std::size_t count) {
    return impl_->engine_format ? impl_->read_stored(static_cast<std::byte*>(out), count)
                                : read_floats(static_cast<float*>(out), count);
}

std::size_t RecordingReader::read_floats(float* out, std::size_t count) {
    const io::Datatype& datatype = impl_->layout.datatype;
    if (impl_->engine_format && datatype.kind == 'f') {
        return read_native(out, count);
    }
    return impl_->read_converting(count, [&](const std::byte* in, std::size_t n, std::size_t at) {
        datatype.to_floats(in, n, out + at * datatype.components());
    });
}

void RecordingReader::skip(std::uint64_t count) {
    impl_->read_stored(nullptr, count);
}

double RecordingReader::find_pulses(std::size_t samples_per_pulse, const PulseTiming& timing) {
    check_size("samples_per_pulse", samples_per_pulse, max_pulse_length);
    if (impl_->started() || info().continuous) {
        throw std::logic_error("find_pulses() must come once, before the first read");
    }
    const double t0 = naming_errors(
        info().name, [&] { return io::cut_on_grid(impl_->layout, samples_per_pulse, timing); });
    impl_->publish_warnings();
    return t0;
}

void RecordingReader::align_pulses(std::size_t samples_per_pulse, std::size_t cycle) {
    check_size("samples_per_pulse", samples_per_pulse, max_pulse_length);
    check_size("cycle", cycle, max_filter_samples);
    if (impl_->started()) {
        throw std::logic_error("align_pulses() must come before the first read");
    }
    naming_errors(info().name, [&] { io::fill_gaps(impl_->layout, samples_per_pulse, cycle); });
    impl_->publish_warnings();
}

std::size_t RecordingReader::ready(double seconds) const {
    const std::size_t frame = impl_->layout.frame_bytes();
    return impl_->layout.source->ready(frame, seconds) / frame;
}

const std::vector<std::string>& RecordingReader::warnings() const {
    return impl_->warnings;
}

std::optional<std::string> RecordingReader::first_warning(WarningKind kind) const {
    const std::vector<WarningKind>& kinds = impl_->warning_kinds;
    const auto found = std::ranges::find(kinds, kind);
    return found == kinds.end() ? std::nullopt : std::optional(warnings()[found - kinds.begin()]);
}

Recording read(const std::filesystem::path& path, const ReadOptions& options) {
    RecordingReader reader(path, options);
    Recording recording{reader.info(), {}, {}};
    const std::size_t channels = recording.info.channels;
    // One sample more than there is makes the read fall short, which checks the checksum.
    std::size_t room =
        std::min<std::uint64_t>(recording.info.samples.value_or(4096), 1ULL << 48) + 1;
    std::size_t count = 0;
    for (;; room *= 2) {
        check_host_memory(recording.info.name, room * channels * sizeof(Sample));
        recording.samples.resize(room * channels);
        count += reader.read(recording.samples.data() + count * channels, room - count);
        if (count < room) {
            break;
        }
    }
    recording.samples.resize(count * channels);
    recording.info.samples = count;
    recording.warnings = reader.warnings();
    return recording;
}

} // namespace pulsecomp
