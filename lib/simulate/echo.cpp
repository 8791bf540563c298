#include "simulate/echo.h"

#include "waveform/exact.h"

#include <pulsecomp/window.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace pulsecomp {
namespace {

constexpr int delay_steps = 1024; ///< To a sample.
constexpr int taps_before = Echo::precursor;
constexpr int delay_taps = 2 * (taps_before + 1);
using DelayTaps = std::array<float, delay_taps>;

/// Kaiser-windowed sincs, flat to 1e-3 over 86% of the band, for each fraction of a sample.
std::vector<DelayTaps> make_delay_bank() {
    const auto window = Window{Window::Kind::kaiser, {7}}.weights(delay_taps * delay_steps + 1);
    std::vector<DelayTaps> bank(delay_steps);
    bank[0][taps_before] = 1;
    for (int step = 1; step < delay_steps; ++step) {
        for (int tap = 0; tap < delay_taps; ++tap) {
            const double x =
                std::numbers::pi * (tap - taps_before - double{1} * step / delay_steps);
            bank[step][tap] =
                static_cast<float>(std::sin(x) / x * window[(tap + 1) * delay_steps - step]);
        }
    }
    return bank;
}

const DelayTaps& delay_filter(int step) {
    static const std::vector<DelayTaps> bank = make_delay_bank();
    return bank[step];
}

/// The value of `pulse` at `position`, which may lie between its samples.
Sample value_at(std::span<const Sample> pulse, double position) {
    const std::int64_t steps = std::llround(position * delay_steps);
    const std::int64_t next = (steps + delay_steps - 1) / delay_steps;
    const DelayTaps& taps = delay_filter(static_cast<int>(next * delay_steps - steps));
    Sample sum;
    for (int tap = 0; tap < delay_taps; ++tap) {
        const std::int64_t n = next + taps_before - tap;
        sum += n >= 0 && n < std::ssize(pulse) ? taps[tap] * pulse[n] : Sample{};
    }
    return sum;
}

/// `pulses` as they arrive over a path whose delay loses `closing` in each sample.
Filter time_scaled(Filter pulses, double closing) {
    const std::size_t sent = pulses.length();
    if (std::abs(closing) * static_cast<double>(sent) * delay_steps < 0.5) {
        return pulses;
    }
    const auto length =
        static_cast<std::size_t>(std::ceil(static_cast<double>(sent) * (1 - closing)));
    std::vector<Sample> scaled(pulses.cycle * length);
    for (std::size_t n = 0; n < scaled.size(); ++n) {
        scaled[n] = value_at(std::span(pulses.taps).subspan(n / length * sent, sent),
                             static_cast<double>(n % length) / (1 - closing));
    }
    pulses.taps = std::move(scaled);
    return pulses;
}

} // namespace

Echo::Echo(Filter pulses, std::shared_ptr<const Filter> sent, const PulseGrid& grid, Path path)
    : pulses_(time_scaled(std::move(pulses), path.closing)), sent_(std::move(sent)), grid_(grid),
      path_(path), delayed_(pulses_.cycle),
      padded_(pulses_.length() + 2 * std::size_t{delay_taps - 1}) {
    if (path.doppler != 0) {
        for (std::size_t n = 0; n < pulses_.taps.size(); ++n) {
            pulses_.taps[n] *=
                exact::phasor(path.doppler * static_cast<double>(n % pulses_.length()));
        }
    }
    for (Delayed& latest : delayed_) {
        latest.samples.resize(pulses_.length() + delay_taps - 1);
    }
    delay_filter(0);
}

Echo::Arrival Echo::arrival(std::uint64_t pulse) const {
    const std::int64_t sent = grid_.start(pulse);
    const double delay = path_.delay - path_.closing * static_cast<double>(sent - path_.origin);
    const double rounded = std::round(delay * delay_steps) / delay_steps;
    const double whole = std::floor(rounded);
    return {sent + static_cast<std::int64_t>(whole) - taps_before,
            static_cast<int>((rounded - whole) * delay_steps), delay >= path_.least_delay};
}

std::span<const Sample> Echo::delayed(std::uint64_t pulse, int step) {
    const std::size_t cycle_index = pulse % pulses_.cycle;
    Delayed& result = delayed_[cycle_index];
    if (std::exchange(result.step, step) != step) {
        std::copy_n(&pulses_.taps[cycle_index * pulses_.length()], pulses_.length(),
                    &padded_[delay_taps - 1]);
        // Real taps act on I and Q alike, and as plain floats the loop vectorises.
        const DelayTaps taps = delay_filter(step);
        const auto* __restrict in = reinterpret_cast<const float*>(padded_.data());
        auto* __restrict out = reinterpret_cast<float*>(result.samples.data());
        for (std::size_t n = 0, count = 2 * result.samples.size(); n < count; ++n) {
            float sum = 0;
#pragma GCC unroll 32
            for (std::size_t tap = 0; tap < delay_taps; ++tap) {
                sum += taps[delay_taps - 1 - tap] * in[n + 2 * tap];
            }
            out[n] = sum;
        }
    }
    return result.samples;
}

bool Echo::is_over(std::int64_t sample) const {
    return end_ <= oldest_ ||
           (end_ <= grid_.first_from(sample) &&
            arrival(end_ - 1).first + std::ssize(delayed_.front().samples) <= sample);
}

void Echo::add_to(std::span<Sample> out, std::int64_t sample) {
    if (oldest_ >= end_ || grid_.first_from(sample + std::ssize(out) + precursor) <= oldest_) {
        return;
    }
    const std::int64_t length = std::ssize(delayed_.front().samples);
    const std::int64_t end = sample + std::ssize(out);
    // Strides that double, then halve, reach today's pulse quickly even from 1970.
    for (std::uint64_t stride = 1; stride > 0;) {
        const bool passed = arrival(oldest_ + stride - 1).first + length <= sample;
        oldest_ += passed ? stride : 0;
        stride = passed ? stride * 2 : stride / 2;
    }
    for (std::uint64_t pulse = oldest_; pulse < end_; ++pulse) {
        const auto [first, step, exists] = arrival(pulse);
        if (first >= end) {
            return;
        }
        if (!exists) {
            continue;
        }
        const double since = static_cast<double>(first + taps_before - path_.origin) +
                             static_cast<double>(step) / delay_steps;
        const Sample gain(path_.gain * exact::Value(sent_->phase(pulse)) *
                          exact::phasor(path_.doppler * since));
        const std::int64_t from = std::max(first, sample);
        const Sample* __restrict in = delayed(pulse, step).data() + (from - first);
        Sample* __restrict sum = out.data() + (from - sample);
        for (std::int64_t n = 0, count = std::min(first + length, end) - from; n < count; ++n) {
            sum[n] += Sample(gain.real() * in[n].real() - gain.imag() * in[n].imag(),
                             gain.real() * in[n].imag() + gain.imag() * in[n].real());
        }
    }
}

} // namespace pulsecomp
