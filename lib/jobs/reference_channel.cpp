#include "jobs/reference_channel.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

namespace pulsecomp::io {
namespace {

double mean_power(std::span<const Sample> samples) {
    const auto add = [](double sum, std::complex<double> value) { return sum + std::norm(value); };
    return std::ranges::fold_left(samples, 0.0, add) / static_cast<double>(samples.size());
}

bool is_usable(std::span<const Sample> samples) {
    return std::isnormal(mean_power(samples));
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
        misses_ = mean_power(std::span(whole).subspan(live_.length)) >
                  2 * mean_power(std::span(whole).first(live_.length));
    }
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
        if (!misses_.has_value() && live_.length < pulse_samples_) {
            look_for_the_pulse(pulse);
        }
        if (asked_.analytic) {
            std::memcpy(rows + row * row_bytes(), analytic_row(pulse).data(), row_bytes());
        } else {
            std::memcpy(rows + row * row_bytes(), pulse, row_bytes());
        }
    }
}

} // namespace pulsecomp::io
