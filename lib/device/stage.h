#pragma once

// The one seam between the engine's logic and the hardware. Keep it to C++17.

#include <pulsecomp/diagnosis.h>
#include <pulsecomp/error.h>
#include <pulsecomp/options.h>

#include <algorithm>
#include <chrono>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace pulsecomp::backend {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t ceil_div(std::size_t a, std::size_t b) {
    return (a + b - 1) / b;
}

/// After this long without a pulse, resident mode stops waiting for the next.
inline constexpr Seconds resident_idle_limit{1};

/// The dimensions of a table of filters, `[channels][cycle][bank][length]`.
struct TapShape {
    std::size_t channels = 1; ///< Channel c uses number `c % channels`.
    std::size_t cycle = 1;
    std::size_t bank = 1;
    std::size_t length = 1;

    std::size_t count() const { return channels * cycle * bank; }
};

/// Filters with their window, scale and calibration applied.
struct Taps {
    TapShape shape;
    std::size_t lead = 0;
    std::vector<std::complex<double>> values;
};

struct TapRange {
    std::size_t first = 0;
    std::size_t count = 0;
};

/// Each filter's taps in `range`, which begins no later than the lead ends.
inline Taps slice(const Taps& taps, TapRange range) {
    Taps part{taps.shape, taps.lead - range.first, {}};
    part.shape.length = range.count;
    part.values.reserve(part.shape.count() * range.count);
    for (std::size_t row = 0; row < taps.shape.count(); ++row) {
        const auto* first = &taps.values[row * taps.shape.length + range.first];
        part.values.insert(part.values.end(), first, first + range.count);
    }
    return part;
}

/// What a compression stage computes, and the largest batch that it must take.
struct Plan {
    InputFormat input = InputFormat::cf32;
    Output output = Output::complex;
    TapShape taps;
    std::size_t presum = 1;

    std::size_t channels = 1;
    std::size_t rows = 1; ///< Output rows for each channel; each sums `presum` pulses.
    std::size_t bins = 1; ///< Outputs for each row and reference.
    /// The samples that a row usually has, less its bins, counting from its `start`.
    std::size_t overhang = SIZE_MAX;
    std::size_t head = 0; ///< The most samples in a batch's head.
    std::size_t slots = 1;
    /// Rows are pieces of a long signal, so the caller can cut them to the stage's hop().
    bool stream = false;

    Method method = Method::automatic;
    std::size_t threads = 1;
    bool low_latency = false; ///< Batches are small, and someone waits for each.
    bool resident = false;

    /// The most input samples that a row reads.
    std::size_t span() const { return bins + taps.length - 1; }
    /// Those that it usually reads.
    std::size_t samples() const { return bins + std::min(overhang, taps.length - 1); }
    std::size_t input_bytes() const { return channels * rows * presum * span() * size_of(input); }
    std::size_t output_bytes() const {
        return channels * rows * taps.bank * bins * size_of(output);
    }
};

/// The outputs to take from each FFT of `size` points. Where it adds no FFT, that is a multiple of
/// four, which keeps segments aligned for the GPU's 32-byte sectors.
inline std::size_t hop_for(const Plan& plan, std::size_t size) {
    const std::size_t longest = size - plan.taps.length + 1;
    const std::size_t aligned = longest & ~std::size_t{3};
    const bool free = aligned > 0 &&
                      (plan.stream || ceil_div(plan.bins, aligned) == ceil_div(plan.bins, longest));
    return free ? aligned : longest;
}

/// One unit of work: `y[k] = sum(row[start + k + n] * conj(taps[n]))` for each k below `bins`,
/// where a row is zero outside its `samples`. It must stay unchanged until it is done or abandoned.
struct Batch {
    /// For each channel, its first pulse. Pulses lie `stride` samples apart.
    std::vector<const void*> in;
    /// The output is `[channel][row][bank][bin]`, cut into as many equal pieces as these.
    std::vector<void*> out;
    std::size_t pulses = 1;
    std::size_t stride = 0;
    std::size_t samples = 0;
    std::int64_t start = 0;
    std::size_t bins = 0;

    /// The first `head_samples` of a single row come from here, `[channel][sample]`, and the rest
    /// from `in`. A stream's past samples arrive this way.
    std::vector<std::byte> head;
    std::size_t head_samples = 0;
    /// For each pulse, its turn in the cycle of references. Empty if there is no cycle.
    std::vector<std::uint32_t> turns;
    std::size_t first_channel = 0;
    /// On the CPU: if set, samples that are not finite count as zeros, and their pulses get a 1
    /// here.
    std::uint8_t* lost = nullptr;
    /// `in` and `out` lie in memory that page_lock() took.
    bool locked = false;
};

struct StageInfo {
    Device device;
    std::string device_name;
    std::string method;
    std::size_t hop = 1; ///< Outputs from one FFT. Multiples of it waste no work.
    std::size_t host_bytes = 0;
    std::size_t device_bytes = 0;
};

enum class Progress {
    computing,
    delivering, ///< The result is proven, and is being written to the batch's output.
    done,
};

/// A whole processing step with one batch in each of its slots. One thread at a time drives it.
/// Hardware failures throw DeviceError, after which the caller must abandon().
class Stage {
public:
    Stage() = default;
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;
    virtual ~Stage() = default;

    virtual StageInfo info() const = 0;

    /// Works out, on any thread, all that new taps of the plan's shape need. Returns the quick
    /// step that installs them, which the driving thread calls with no batch in flight.
    virtual std::function<void()> retune(const Taps& taps) = 0;

    virtual void submit(std::size_t slot, const Batch& batch) = 0;
    /// Moves a slot's batch on without waiting.
    virtual Progress advance(std::size_t slot) = 0;
    /// Passes a short time, usefully if it can, for a batch that has been running for `age`.
    virtual void wait(std::size_t slot, Seconds age) = 0;

    /// Drops every batch. Returns whether, within `patience`, it became certain that nothing more
    /// will be written to their outputs.
    virtual bool abandon(Seconds patience) noexcept = 0;
    /// Whether the abandoned work has drained, so that the stage takes batches again.
    virtual bool recover() = 0;
};

/// Part of a batch's geometry: the samples that `bins` outputs from `start` read in a row.
struct Extent {
    std::size_t first = 0;
    std::size_t count = 0;
};

inline Extent extent(std::int64_t start, std::size_t bins, std::size_t length,
                     std::size_t samples) {
    const auto end = static_cast<std::int64_t>(samples);
    const auto first = std::clamp<std::int64_t>(start, 0, end);
    const auto last =
        std::clamp<std::int64_t>(start + static_cast<std::int64_t>(bins + length - 1), first, end);
    return {static_cast<std::size_t>(first), static_cast<std::size_t>(last - first)};
}

/// Compresses memory that is already on a GPU. Its batches have one channel, no head and no
/// turns, and their outputs lie evenly apart.
class DeviceStage {
public:
    DeviceStage() = default;
    DeviceStage(const DeviceStage&) = delete;
    DeviceStage& operator=(const DeviceStage&) = delete;
    virtual ~DeviceStage() = default;

    virtual StageInfo info() const = 0;
    virtual void enqueue(const Batch& batch, std::size_t first_turn, void* stream) = 0;
    /// Runs a dense batch in host memory through the same kernels, and waits for it.
    virtual void run_from_host(const Batch& batch, Seconds deadline) = 0;
};

namespace cpu {

/// A stage must be given taps with retune() before its first batch.
std::unique_ptr<Stage> make_stage(const Plan& plan);

/// `asked`, or for 0 the number of cores that the process may use.
std::size_t thread_count(std::size_t asked);

} // namespace cpu

namespace cuda {

/// Throws DeviceError, saying why, unless the card can be used. A silent driver times out.
void require(int device);
/// Whether this process has already paid for starting the GPU.
bool started();
/// Throws std::invalid_argument if work on `stream` would be captured in a CUDA graph.
void refuse_capture(int device, void* stream);

std::unique_ptr<Stage> make_stage(const Plan& plan, int device);
std::unique_ptr<DeviceStage> make_device_stage(const Plan& plan, const Taps& taps, int device);

/// Page-locks memory for as long as the result lives; null if the host refuses. A range may be
/// locked many times. `owner` is held until no abandoned copy can touch the range.
std::shared_ptr<void> page_lock(const void* memory, std::size_t bytes,
                                const std::shared_ptr<void>& owner, int device);

/// The driver, the toolkit and each card, all but their self-tests.
Diagnosis inspect();

} // namespace cuda

} // namespace pulsecomp::backend
