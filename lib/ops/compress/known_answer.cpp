// Compression's self-test. Each pulse holds a few impulses, so its output is copies of the filter.

#include "core/random_input.h"
#include "ops/compress/compression.h"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

namespace pulsecomp::backend {
namespace {

/// The rows of a Live reference repeat after this many, which keeps the check cheap.
constexpr std::size_t distinct_references = 3;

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

/// Calls `visit` with the place of each impulse in a pulse, which is counted across the channels.
/// There are enough to reach every FFT segment, and they move from pulse to pulse.
template <class Visit>
void for_each_impulse(const CompressPlan& plan, const Rows& pulses, std::size_t pulse,
                      Visit visit) {
    const std::size_t impulses = ceil_div(pulses.length, std::max(plan.taps.length, 16UZ));
    for (std::size_t number = 0; number < impulses; ++number) {
        const std::size_t first = number * pulses.length / impulses;
        const std::size_t width = (number + 1) * pulses.length / impulses - first;
        visit(first + (width / 2 + 7919 * pulse + 104729 * number) % width);
    }
}

/// What a test batch should give for one line of its output, `[channel][row][bank]`.
void expect_line(const CompressPlan& plan, const Taps& taps, const Batch& batch, std::size_t number,
                 std::vector<std::complex<double>>& line) {
    const Rows& pulses = batch[port::pulses];
    const TapShape& shape = taps.shape;
    Sample height;
    convert(plan.input, stored_impulse(plan.input).data(), 1, &height);
    line.assign(batch.bins, 0);
    const std::size_t first = number / shape.bank * plan.presum;
    for (std::size_t counted = first; counted < first + plan.presum; ++counted) {
        const std::size_t pulse = counted % pulses.count;
        const std::size_t set =
            counted / pulses.count % shape.channels * shape.cycle + pulse % shape.cycle;
        const auto* filter = &taps.values[(set * shape.bank + number % shape.bank) * shape.length];
        const std::complex<double> factor =
            shape.phases > 0 ? height * taps.phases[pulse % shape.phases] : height;
        for_each_impulse(plan, pulses, counted, [&](std::size_t at) {
            for (std::size_t k = at - std::min(at, shape.length - 1);
                 k <= std::min(at, batch.bins - 1); ++k) {
                line[k] += factor * std::conj(filter[at - k]);
            }
        });
    }
}

/// The stored filters that do what a test batch's live references do.
Taps as_stored(const Taps& live, const Rows& references) {
    std::vector<Sample> rows(std::min(references.count, distinct_references) * references.length);
    convert(live.live->format, references.data(), rows.size(), rows.data());
    return with_references(live, rows);
}

} // namespace

Batch Compression::test_batch(std::optional<std::size_t> hop) const {
    CompressPlan test = plan;
    if (hop) {
        test.rows = std::min(plan.rows, plan.span() < 65536 && !plan.low_latency ? 3UZ : 1UZ);
        if (plan.stream || !plan.low_latency) {
            test.bins =
                std::min(plan.bins, *hop + (plan.stream ? 1024 : (plan.bins - 1) % *hop + 1));
        }
    }
    Batch batch;
    batch.bins = test.bins;
    batch[port::pulses].parts.resize(test.channels);
    batch[port::pulses].set_dense(test.pulses(), test.samples());
    batch[port::compressed].parts.resize(1);
    batch[port::compressed].set_dense(test.output_values() / test.bins, test.bins);
    if (plan.live) {
        batch[port::references].parts.resize(1);
        batch[port::references].set_dense(test.reference_rows(), plan.taps.live_length);
    }
    return batch;
}

void Compression::fill_test(const Batch& batch) const {
    const Rows& pulses = batch[port::pulses];
    const std::size_t bytes = size_of(plan.input);
    const auto impulse = stored_impulse(plan.input);
    std::memset(pulses.data(), plan.input == InputFormat::cu8 ? 128 : 0, pulses.values() * bytes);
    for (std::size_t pulse = 0; pulse < pulses.parts.size() * pulses.count; ++pulse) {
        for_each_impulse(plan, pulses, pulse, [&](std::size_t at) {
            std::memcpy(pulses.data() + (pulse * pulses.length + at) * bytes, impulse.data(),
                        bytes);
        });
    }
    if (plan.live) {
        const Rows& references = batch[port::references];
        const std::size_t distinct = std::min(references.count, distinct_references);
        std::mt19937_64 random(1);
        const auto noise = random_input(plan.live->format, distinct * references.length, random);
        const std::size_t row_bytes = noise.size() / distinct;
        for (std::size_t row = 0; row < references.count; ++row) {
            std::memcpy(references.data() + row * row_bytes, &noise[row % distinct * row_bytes],
                        row_bytes);
        }
    }
}

void Compression::check_test(const Batch& batch,
                             const std::function<const Batch&()>& /*on_cpu*/) const {
    const Taps from_live = plan.live ? as_stored(*taps, batch[port::references]) : Taps();
    const Taps& applied = plan.live ? from_live : *taps;
    double strongest = 0;
    for (const auto& tap : applied.values) {
        strongest = std::max(strongest, std::norm(tap));
    }
    // Below 1e-18, power underflows a float.
    const double tolerance =
        std::max(1e-4 * std::sqrt(strongest) * static_cast<double>(plan.presum), 1e-18);
    const std::byte* out = batch[port::compressed].data();
    std::vector<std::complex<double>> line;
    for (std::size_t number = 0; number < batch[port::compressed].count; ++number) {
        expect_line(plan, applied, batch, number, line);
        for (std::size_t k = 0; k < line.size(); ++k, out += size_of(plan.output)) {
            const auto right =
                plan.output == Output::complex ? line[k] : std::sqrt(std::norm(line[k]));
            const auto got = amplitude(plan.output, out);
            if (!(std::norm(got - right) <= tolerance * tolerance)) {
                throw wrong_result(
                    fmt::format("row {}, bin {} is off by {}", number, k, std::abs(got - right)));
            }
        }
    }
}

} // namespace pulsecomp::backend
