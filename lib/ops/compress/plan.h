#pragma once

// What the compression step computes: `y[k] = sum(row[start + k + n] * conj(taps[n]))` for each k
// below the batch's `bins`, where a row is zero outside its length.

#include "device/stage.h"
#include "ops/ports.h"

#include <complex>

namespace pulsecomp::backend {

/// The dimensions of a table of filters, `[channels][cycle][bank][stored_length()]`.
struct TapShape {
    std::size_t channels = 1; ///< Channel c uses number `c % channels`.
    std::size_t cycle = 1;
    std::size_t bank = 1;
    std::size_t length = 1; ///< Of the whole filter that a pulse meets.
    std::size_t phases = 0; ///< As in Filter::phases.
    /// The samples in a Live reference, or 0. The whole filter is then each pulse's own reference
    /// convolved with the stored one, which holds the calibration.
    std::size_t live_length = 0;

    std::size_t count() const { return channels * cycle * bank; }
    std::size_t stored_length() const {
        return live_length > 0 ? length - live_length + 1 : length;
    }
    /// The pulses after which the stored filters and their phases repeat.
    std::size_t period() const { return phases > 0 ? phases : cycle; }
    bool operator==(const TapShape&) const = default;
};

/// How the steps read and scale a Live reference.
struct LivePlan {
    InputFormat format = InputFormat::cf32;
    Normalize normalize = Normalize::peak;
    Window window;
    bool shared = false; ///< One row serves every pulse of a batch.

    bool windowed() const { return window.kind != Window::Kind::none; }
    /// A named window lies over the pulse within a padded row. Custom weights span the row.
    bool follows_pulse() const { return windowed() && window.kind != Window::Kind::custom; }
};

/// Filters with their window, scale and calibration applied.
struct Taps {
    TapShape shape;
    std::size_t lead = 0;
    std::vector<std::complex<double>> values;
    /// Pulse n is multiplied by entry `n % shape.phases`, which undoes the phase it was sent with.
    std::vector<Sample> phases = {};
    std::optional<LivePlan> live = std::nullopt;
    std::vector<float> window = {}; ///< Over a whole live row. Empty for none.
};

/// An operation that compresses gives this as its coefficients.
using TapsPtr = std::shared_ptr<const Taps>;

/// The compression step's work, and the largest batch that it must take.
struct CompressPlan {
    InputFormat input = InputFormat::cf32;
    Output output = Output::complex;
    TapShape taps;
    std::optional<LivePlan> live;
    std::size_t presum = 1;
    /// Samples that are not finite count as zeros, and mark their pulse as lost. This needs a bank
    /// of one and no presumming.
    bool zeroes_bad_samples = false;

    std::size_t channels = 1;
    std::size_t rows = 1; ///< Output rows for each channel; each sums `presum` pulses.
    std::size_t bins = 1; ///< Outputs for each row and reference.
    /// The samples that a row usually has, less its bins, counting from its `start`.
    std::size_t overhang = SIZE_MAX;
    std::size_t head = 0; ///< The most samples in a batch's head.
    std::size_t slots = 1;
    /// Rows are pieces of a long signal, so the caller can cut them to the stage's hop.
    bool stream = false;

    Method method = Method::automatic;
    std::size_t threads = 1;
    bool low_latency = false; ///< Batches are small, and someone waits for each.
    bool resident = false;

    /// The most input samples that a row reads.
    std::size_t span() const { return bins + taps.length - 1; }
    /// Those that it usually reads.
    std::size_t samples() const { return bins + std::min(overhang, taps.length - 1); }
    std::size_t pulses() const { return rows * presum; }
    std::size_t reference_rows() const { return !live ? 0 : live->shared ? 1 : pulses(); }
    std::size_t input_values() const { return channels * pulses() * span(); }
    std::size_t output_values() const { return channels * rows * taps.bank * bins; }
    /// Whether the pulses of one sum can meet different filters.
    bool filter_varies() const { return taps.period() > 1 || (live && !live->shared); }
};

/// The outputs to take from each FFT of `size` points. Where it adds no FFT, that is a multiple of
/// four, which keeps segments aligned for the GPU's 32-byte sectors.
inline std::size_t hop_for(const CompressPlan& plan, std::size_t size) {
    const std::size_t longest = size - plan.taps.length + 1;
    const std::size_t aligned = longest & ~std::size_t{3};
    const bool free = aligned > 0 &&
                      (plan.stream || ceil_div(plan.bins, aligned) == ceil_div(plan.bins, longest));
    return free ? aligned : longest;
}

struct Extent {
    std::size_t first = 0;
    std::size_t count = 0;
};

/// The samples that `bins` outputs from `start` read in a row of `samples`.
inline Extent extent(std::int64_t start, std::size_t bins, std::size_t length,
                     std::size_t samples) {
    const auto end = static_cast<std::int64_t>(samples);
    const auto first = std::clamp<std::int64_t>(start, 0, end);
    const auto last =
        std::clamp<std::int64_t>(start + static_cast<std::int64_t>(bins + length - 1), first, end);
    return {static_cast<std::size_t>(first), static_cast<std::size_t>(last - first)};
}

/// A pulse's place in the period of the stored filters.
inline std::size_t cycle_index_of(const Batch& batch, std::size_t pulse, std::size_t period) {
    const Rows& table = batch[port::cycle_index];
    if (period == 1) {
        return 0;
    }
    return table.parts.empty() ? (batch.first_pulse + pulse) % period
                               : table.data<std::uint32_t>()[pulse];
}

// The step reads the ports of input_ports() and writes `compressed`. With a Live reference or
// `zeroes_bad_samples` it also writes `lost`. Its coefficients are a TapsPtr.

namespace cpu {
std::shared_ptr<Step> make_compress_step(const CompressPlan& plan);
} // namespace cpu

namespace cuda {
std::shared_ptr<Step> make_compress_step(const CompressPlan& plan, const Card& card);
/// Null unless the plan suits a kernel that works on host memory.
std::unique_ptr<Stage> make_mailbox_stage(const CompressPlan& plan, const Card& card);
} // namespace cuda

} // namespace pulsecomp::backend
