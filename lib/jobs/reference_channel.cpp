#include "jobs/reference_channel.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/limits.h>

#include <fmt/core.h>
#include <volk/volk.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

namespace pulsecomp::io {
namespace {

/// A row with less than this share of the mean energy probably holds no transmission.
constexpr double misfire_energy = 1.0 / 30;

double mean_power(std::span<const Sample> samples) {
    const auto add = [](double sum, std::complex<double> value) { return sum + std::norm(value); };
    return std::ranges::fold_left(samples, 0.0, add) / static_cast<double>(samples.size());
}

bool is_usable(std::span<const Sample> samples) {
    return std::isnormal(mean_power(samples));
}

/// The sample that ends the longest silence, which may wrap around the end of the pulse. It is 0
/// if the channel is never silent for long.
std::size_t start_of_transmission(std::span<const Sample> pulse) {
    const auto power = [](std::complex<double> value) { return std::norm(value); };
    const double loud = power(std::ranges::max(pulse, {}, power)) / 10;
    std::size_t longest = std::max(pulse.size() / 8, 32UZ);
    std::size_t start = 0;
    for (std::size_t at = 0, silent = 0; at < 2 * pulse.size(); ++at) {
        if (power(pulse[at % pulse.size()]) < loud) {
            ++silent;
        } else if (const std::size_t ended = std::exchange(silent, 0); ended > longest) {
            longest = ended;
            start = at % pulse.size();
        }
    }
    return start;
}

void check_channel(std::size_t channel, const RecordingInfo& info) {
    if (info.channels < 2) {
        throw std::invalid_argument(fmt::format(
            "--reference-channel needs another channel for the echoes, but {} reads as one; {}",
            info.name,
            info.iq_assumed ? "its two tracks were taken for I and Q, so pass --channels 2"
                            : "if it holds more, pass --channels"));
    }
    if (channel >= info.channels) {
        throw std::invalid_argument(
            fmt::format("--reference-channel is {}, but the channels of {} are 0 to {}", channel,
                        info.name, info.channels - 1));
    }
}

} // namespace

bool holds_real_samples(const RecordingReader& reader) {
    return reader.format() == InputFormat::rf32 || reader.format() == InputFormat::ri16;
}

ReferenceRows::ReferenceRows(const ReferenceChannel& asked, const RecordingReader& reader,
                             std::optional<std::size_t> samples_per_pulse, Normalize normalize)
    : asked_(asked), format_(reader.format()), pulse_samples_(samples_per_pulse.value_or(0)),
      normalize_(normalize),
      live_{asked.length.value_or(pulse_samples_), asked.analytic ? InputFormat::cf32 : format_} {
    check_channel(asked.channel, reader.info());
    if (!samples_per_pulse) {
        throw std::invalid_argument("--reference-channel needs --pri or --samples-per-pulse");
    }
    if (live_.length > pulse_samples_) {
        throw std::invalid_argument(
            fmt::format("--reference-length is {}, but a pulse has only {} samples", live_.length,
                        pulse_samples_));
    }
    check_size("--reference-length, which is a whole pulse by default,", live_.length,
               max_reference_length);
    if (asked.analytic && !holds_real_samples(reader)) {
        throw std::invalid_argument(
            fmt::format("--analytic applies to a real-valued reference, and {} is complex",
                        reader.info().name));
    }
}

std::vector<ChannelResponse>
ReferenceRows::relative(std::vector<ChannelResponse> calibration) const {
    const ChannelResponse own = calibration[channel()];
    calibration.erase(calibration.begin() + static_cast<std::ptrdiff_t>(channel()));
    // The reference channel's gain multiplies the filter by its conjugate, and normalising then
    // divides by the filter's energy, by its root or by nothing.
    const int exponent = normalize_ == Normalize::peak ? 2 : normalize_ == Normalize::noise ? 1 : 0;
    for (ChannelResponse& echo : calibration) {
        echo.delay -= own.delay;
        echo.gain *= std::conj(own.gain) / std::pow(std::abs(own.gain), exponent);
    }
    return calibration;
}

std::vector<Sample> ReferenceRows::converted(const std::byte* samples, std::size_t count) const {
    std::vector<Sample> values(count);
    convert(format_, samples, count, values.data());
    return values;
}

void ReferenceRows::look_for_the_pulse(const std::byte* pulse) {
    const std::vector<Sample> whole = converted(pulse, pulse_samples_);
    if (is_usable(whole)) {
        const auto row = std::span(whole).first(live_.length);
        const auto rest = std::span(whole).subspan(live_.length);
        first_pulse_ = {!rest.empty() && mean_power(rest) > 2 * mean_power(row),
                        start_of_transmission(whole)};
    }
}

void ReferenceRows::note_energy(const std::byte* pulse) {
    row_.resize(live_.length);
    convert(format_, pulse, row_.size(), row_.data());
    const auto* const parts = reinterpret_cast<const float*>(row_.data());
    float energy = 0;
    volk_32f_x2_dot_prod_32f(&energy, parts, parts, static_cast<unsigned>(2 * row_.size()));
    if (std::isnormal(energy)) {
        least_energy_ = std::min<double>(least_energy_, energy);
        total_energy_ += energy;
        ++usable_rows_;
    }
}

std::vector<std::string> ReferenceRows::warnings(const RecordingInfo& info) const {
    std::vector<std::string> warnings;
    const auto tell = [&](const std::string& text) {
        warnings.push_back(fmt::format("{}: channel {} {}", info.name, channel(), text));
    };
    const auto [mostly_past_its_row, start] = first_pulse_.value_or(FirstPulse());
    if (start > pulse_samples_ / 4 && info.sample_rate && !info.samples_per_pulse) {
        // The margin leaves room for a tapered edge, and for jitter.
        const std::size_t cut = start - pulse_samples_ / 32;
        tell(fmt::format("begins to transmit {} samples into a pulse, so echoes are cut off from "
                         "bin {} on; if the recording is continuous, add {:.6g} to --epoch",
                         start, pulse_samples_ - start,
                         static_cast<double>(cut) / *info.sample_rate));
    }
    if (mostly_past_its_row) {
        tell(fmt::format("is stronger after the first {} samples of a pulse than within them; "
                         "raise --reference-length, or leave it out",
                         live_.length));
    }
    if (const double weakest =
            usable_rows_ == 0 ? 1
                              : least_energy_ * static_cast<double>(usable_rows_) / total_energy_;
        weakest < misfire_energy) {
        tell(fmt::format("is {:.0f} dB below its mean in the weakest pulse, as when a transmitter "
                         "misfires. Scaling by that reference raises the noise and can hide "
                         "targets; pass --normalize noise",
                         -10 * std::log10(weakest)));
    }
    return warnings;
}

std::vector<Sample> ReferenceRows::analytic_row(const std::byte* pulse) const {
    std::vector<Sample> real = converted(pulse, live_.length);
    if (!is_usable(real)) {
        return real; // The operation counts it as lost.
    }
    // A Live reference is normalised against itself. The waveform is at the scale under which that
    // makes a real echo peak as it does with a stored analytic filter.
    Filter filter = analytic(std::move(real));
    return std::move(normalize_ == Normalize::none ? filter.taps : filter.waveform);
}

void ReferenceRows::extract(const std::byte* samples, std::size_t pulses, std::byte* rows) {
    for (std::size_t row = 0; row < pulses; ++row) {
        const std::byte* const pulse = samples + row * pulse_samples_ * size_of(format_);
        if (!first_pulse_) {
            look_for_the_pulse(pulse);
        }
        if (asked_.warns_of_misfires && normalize_ == Normalize::peak) {
            note_energy(pulse);
        }
        if (asked_.analytic) {
            std::memcpy(rows + row * row_bytes(), analytic_row(pulse).data(), row_bytes());
        } else {
            std::memcpy(rows + row * row_bytes(), pulse, row_bytes());
        }
    }
}

} // namespace pulsecomp::io
