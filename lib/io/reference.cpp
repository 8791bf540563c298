#include "io/sigmf.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/design.h>
#include <pulsecomp/limits.h>
#include <pulsecomp/recording_writer.h>
#include <pulsecomp/reference_checks.h>

#include <fmt/core.h>

#include <algorithm>

namespace pulsecomp {
namespace {

/// Reads it all, but never more than a filter may hold.
std::vector<Sample> read_taps(RecordingReader& reader) {
    const auto check_length = [](std::uint64_t samples) {
        if (samples > max_filter_samples) {
            throw std::invalid_argument(fmt::format(
                "it has over {} samples, too many for a reference", max_filter_samples));
        }
    };
    check_length(reader.info().samples.value_or(0));
    constexpr std::size_t piece = 4096;
    std::vector<Sample> taps;
    for (std::size_t got = piece; got == piece; check_length(taps.size())) {
        const std::size_t count = taps.size();
        taps.resize(count + piece);
        got = reader.read(taps.data() + count, piece);
        taps.resize(count + got);
    }
    return taps;
}

/// A sound card played this ping on one track or on both, so the two are not I and Q.
void keep_played_track(std::vector<Sample>& taps) {
    double left = 0;
    double right = 0;
    for (const std::complex<double> tap : taps) {
        left += tap.real() * tap.real();
        right += tap.imag() * tap.imag();
    }
    for (Sample& tap : taps) {
        tap = right > 2 * left ? tap.imag() : tap.real();
    }
}

Filter read_filter(RecordingReader& reader, std::optional<double> sample_rate, bool verify) {
    const RecordingInfo& info = reader.info();
    if (sample_rate && info.sample_rate && !io::same_rate(*sample_rate, *info.sample_rate)) {
        throw std::invalid_argument(
            fmt::format("the reference's sample rate is {} Hz, but the recording's is {} Hz; "
                        "resample it, or if its file is wrong, pass --override-reference-rate "
                        "(give read_reference no sample_rate)",
                        *info.sample_rate, *sample_rate));
    }
    if (info.channels != 1) {
        throw std::invalid_argument(
            fmt::format("it has {} channels, but a reference has one", info.channels));
    }
    Filter filter = read_taps(reader);
    // Part of a reference would compress without complaint, and give the wrong answer.
    if (const auto cut = reader.first_warning(WarningKind::cut_off); cut && verify) {
        throw RecordingError(*cut + "; --no-verify (verify=False) takes the rest as the reference");
    }
    if (info.shape.size() > 1 && !filter.taps.empty()) {
        filter.bank = std::max<std::size_t>(1, filter.taps.size() / info.shape.back());
        check_bank_axes(filter);
    }
    io::filter_from_sigmf(info.metadata, filter);
    filter.validate();
    if (info.iq_assumed && is_real_bandpass(filter)) {
        keep_played_track(filter.taps);
    }
    return filter;
}

} // namespace

std::vector<std::filesystem::path> recording_files(const std::filesystem::path& path) {
    if (const io::MatName name = io::split_mat_name(path); name.file != path) {
        return {name.file};
    }
    if (const auto sigmf = io::open_sigmf(path, {"cf32", {}, {}, false})) {
        return sigmf->info.files;
    }
    const auto file_meta = io::open_file_meta(path, {});
    return file_meta ? file_meta->info.files : std::vector{path};
}

Filter read_reference(const std::filesystem::path& path, std::optional<double> sample_rate,
                      bool verify, const std::string& format) {
    RecordingReader reader(path, {.format = format, .verify = verify});
    try {
        return read_filter(reader, sample_rate, verify);
    } catch (const std::invalid_argument& error) {
        throw RecordingError(fmt::format("{}: {}", reader.info().name, error.what()));
    }
}

void write_reference(const std::filesystem::path& path, const Filter& reference, double sample_rate,
                     const std::string& description, const Overwrite& overwrite) {
    reference.validate();
    // A short phase cycle is written out pulse by pulse, so that any program can transmit the file.
    constexpr std::size_t most_expanded = std::size_t{1} << 20;
    if (!reference.phases.empty() &&
        reference.period() * reference.bank * reference.length() <= most_expanded) {
        write_reference(path, expanded(reference), sample_rate, description, overwrite);
        return;
    }
    const bool plain = reference.taps.size() == reference.length() && reference.lead == 0 &&
                       reference.waveform.empty() && reference.phases.empty();
    if (!plain && !io::names_sigmf_pair(path)) {
        throw std::invalid_argument(fmt::format(
            "{} cannot hold several references or a designed filter; end it in .sigmf-meta",
            path.string()));
    }
    const std::string metadata = io::filter_to_sigmf(reference, description);
    WriteOptions options;
    options.sample_rate = sample_rate;
    options.checksum = true;
    options.overwrite = overwrite;
    RecordingWriter writer(path, options);
    writer.write(reference.taps.data(), reference.taps.size());
    writer.commit(metadata);
}

} // namespace pulsecomp
