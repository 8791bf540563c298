#include "runtime/self_test.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstring>

namespace pulsecomp {
namespace {

/// One stored sample, of value 0.5 + 0.25j or, in a real format, 0.5.
std::array<std::byte, 8> stored_impulse(InputFormat format) {
    std::array<std::byte, 8> bytes{};
    const auto put = [&](auto real, decltype(real) imag) {
        const std::array parts{real, imag};
        std::memcpy(bytes.data(), parts.data(), sizeof parts);
    };
    switch (format) {
    case InputFormat::cf32:
    case InputFormat::rf32: put(0.5F, 0.25F); break;
    case InputFormat::ci16:
    case InputFormat::ri16: put(std::int16_t{16384}, 8192); break;
    case InputFormat::ci8: put(std::int8_t{64}, 32); break;
    case InputFormat::cu8: put(std::uint8_t{192}, 160); break;
    }
    return bytes;
}

/// An output value as an amplitude, with its phase where the form keeps that.
std::complex<double> amplitude(Output form, const std::byte* stored) {
    std::array<float, 2> parts{};
    std::memcpy(parts.data(), stored, size_of(form));
    switch (form) {
    case Output::power: return std::sqrt(parts[0]);
    case Output::db: return std::pow(10.0F, parts[0] / 20);
    default: return {parts[0], parts[1]};
    }
}

/// Returns whether batch `oldest` is done.
bool advance_in_order(backend::Stage& stage, std::size_t oldest, std::size_t end,
                      std::size_t slots) {
    backend::Progress progress = stage.advance(oldest % slots);
    const bool done = progress == backend::Progress::done;
    while (progress == backend::Progress::delivering && ++oldest < end) {
        progress = stage.advance(oldest % slots);
    }
    return done;
}

} // namespace

KnownAnswer::KnownAnswer(const backend::Plan& plan, const backend::Taps& taps, int lock_on)
    : plan_(plan), taps_(taps),
      // Enough to reach every FFT segment, with work in proportion to the batch's.
      impulses_(backend::ceil_div(plan.samples(), std::max<std::size_t>(plan.taps.length, 16))) {
    const std::size_t out_at = backend::ceil_div(plan.input_bytes(), 64) * 64;
    check_host_memory("the self-test", out_at + plan.output_bytes());
    memory_ = std::make_shared<std::vector<std::byte>>(out_at + plan.output_bytes());
    std::byte* in = memory_->data();
    std::memset(in, plan.input == InputFormat::cu8 ? 128 : 0, out_at);
    std::memset(in + out_at, 0xff, plan.output_bytes()); // NaN, so that a missed output shows
    if (lock_on >= 0) {
        lock_ = backend::cuda::page_lock(in, memory_->size(), memory_, lock_on);
    }

    batch_.pulses = plan.rows * plan.presum;
    batch_.stride = batch_.samples = plan.samples();
    batch_.bins = plan.bins;
    batch_.out = {in + out_at};
    batch_.locked = lock_ != nullptr;
    for (std::size_t pulse = 0; plan.taps.cycle > 1 && pulse < batch_.pulses; ++pulse) {
        batch_.turns.push_back(static_cast<std::uint32_t>(pulse % plan.taps.cycle));
    }

    const std::size_t bytes = size_of(plan.input);
    const auto stored = stored_impulse(plan.input);
    convert(plan.input, stored.data(), 1, &height_);
    for (std::size_t pulse = 0; pulse < plan.channels * batch_.pulses; ++pulse) {
        std::byte* row = in + pulse * batch_.stride * bytes;
        if (pulse % batch_.pulses == 0) {
            batch_.in.push_back(row);
        }
        for (std::size_t number = 0; number < impulses_; ++number) {
            std::memcpy(row + impulse(pulse, number) * bytes, stored.data(), bytes);
        }
    }
}

/// Where an impulse lies: one in each equal part of the pulse, elsewhere from pulse to pulse.
std::size_t KnownAnswer::impulse(std::size_t pulse, std::size_t number) const {
    const std::size_t first = number * plan_.samples() / impulses_;
    const std::size_t width = (number + 1) * plan_.samples() / impulses_ - first;
    return first + (width / 2 + 7919 * pulse + 104729 * number) % width;
}

void KnownAnswer::expect(std::size_t channel, std::size_t row, std::size_t reference,
                         std::vector<std::complex<double>>& line) const {
    const backend::TapShape& shape = plan_.taps;
    line.assign(plan_.bins, 0);
    for (std::size_t pulse = row * plan_.presum; pulse < (row + 1) * plan_.presum; ++pulse) {
        const std::size_t set = channel % shape.channels * shape.cycle + pulse % shape.cycle;
        const auto* taps = &taps_.values[(set * shape.bank + reference) * shape.length];
        for (std::size_t number = 0; number < impulses_; ++number) {
            const std::size_t at = impulse(channel * batch_.pulses + pulse, number);
            for (std::size_t k = at - std::min(at, shape.length - 1);
                 k <= std::min(at, plan_.bins - 1); ++k) {
                line[k] += std::complex<double>(height_) * std::conj(taps[at - k]);
            }
        }
    }
}

void KnownAnswer::check() const {
    double strongest = 0;
    for (const auto& tap : taps_.values) {
        strongest = std::max(strongest, std::norm(tap));
    }
    // Below 1e-18, power underflows a float.
    const double tolerance =
        std::max(1e-4 * std::sqrt(strongest) * static_cast<double>(plan_.presum), 1e-18);
    const auto* out = static_cast<const std::byte*>(batch_.out[0]);
    const std::size_t bank = plan_.taps.bank;
    std::vector<std::complex<double>> line;
    for (std::size_t number = 0; number < plan_.channels * plan_.rows * bank; ++number) {
        expect(number / bank / plan_.rows, number / bank % plan_.rows, number % bank, line);
        for (std::size_t k = 0; k < plan_.bins; ++k, out += size_of(plan_.output)) {
            const auto right =
                plan_.output == Output::complex ? line[k] : std::sqrt(std::norm(line[k]));
            const auto got = amplitude(plan_.output, out);
            if (!(std::norm(got - right) <= tolerance * tolerance)) {
                throw DeviceError(
                    {"self-test",
                     fmt::format("row {}, bin {} is off by {}", number, k, std::abs(got - right)),
                     "The card or its driver computes wrong results. Run 'pulsecomp doctor'."});
            }
        }
    }
}

void run_batches(backend::Stage& stage, std::span<const backend::Batch* const> batches,
                 std::size_t count, backend::Seconds deadline) {
    const std::size_t slots = batches.size();
    try {
        for (std::size_t submitted = 0, done = 0; done < count; ++done) {
            for (; submitted < std::min(count, done + slots); ++submitted) {
                stage.submit(submitted % slots, *batches[submitted % slots]);
            }
            const auto began = backend::Clock::now();
            for (backend::Seconds age{0}; !advance_in_order(stage, done, submitted, slots);) {
                if (age > deadline) {
                    throw DeviceError({"self-test",
                                       fmt::format("no result after {} s", deadline.count()),
                                       "The GPU is stalled or kept busy by another program."});
                }
                stage.wait(done % slots, age);
                age = backend::Clock::now() - began;
            }
        }
    } catch (const DeviceError&) {
        stage.abandon(deadline);
        throw;
    }
}

} // namespace pulsecomp
