#pragma once

// What each device offers the runtime: stages, which run an operation's batches.

#include "core/ceil_div.h"
#include "core/timing.h"
#include "device/operation.h"

#include <pulsecomp/diagnosis.h>
#include <pulsecomp/error.h>
#include <pulsecomp/options.h>

#include <string>

namespace pulsecomp::backend {

/// After this long without a pulse, resident mode stops waiting for the next.
inline constexpr Seconds resident_idle_limit{1};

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

/// Runs an operation on host memory, with one batch in each of its slots. One thread at a time
/// drives it. Hardware failures throw DeviceError, after which the caller must abandon().
class Stage {
public:
    Stage() = default;
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;
    virtual ~Stage() = default;

    virtual StageInfo info() const = 0;

    /// Works out, on any thread, all that an Operation's coefficients need. Returns the quick step
    /// that installs them, which the driving thread calls with no batch in flight. A stage must be
    /// given them before its first batch.
    virtual std::function<void()> retune(const std::any& coefficients) = 0;

    /// A batch's reports stay readable until its slot takes the next.
    virtual void submit(std::size_t slot, Batch& batch) = 0;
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

inline std::unique_ptr<Stage> Operation::direct_stage(const cuda::Card& /*card*/) const {
    return nullptr;
}

/// Runs an operation on memory that is already on a GPU. One thread at a time drives it. Its
/// batches have no heads and no tables, and the parts of a port lie evenly apart.
class DeviceStage {
public:
    DeviceStage() = default;
    DeviceStage(const DeviceStage&) = delete;
    DeviceStage& operator=(const DeviceStage&) = delete;
    virtual ~DeviceStage() = default;

    virtual StageInfo info() const = 0;
    /// Enqueues the batch on the caller's stream. It waits only if the operation has reports.
    virtual void run(Batch& batch, void* stream) = 0;
    /// Runs a dense batch in host memory through the same kernels, and waits for it.
    virtual void run_from_host(Batch& batch, Seconds deadline) = 0;
};

/// What a self-test throws.
inline DeviceError wrong_result(const std::string& what) {
    return DeviceError({"self-test", what,
                        "The card or its driver computes wrong results. Run 'pulsecomp doctor'."});
}

namespace cpu {

std::unique_ptr<Stage> make_stage(const Operation& operation);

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

std::unique_ptr<Stage> make_stage(const Operation& operation, int device);
/// It comes with the operation's coefficients installed.
std::unique_ptr<DeviceStage> make_device_stage(const Operation& operation, int device);

/// Page-locks memory for as long as the result lives; null if the host refuses. A range may be
/// locked many times. `owner` is held until no abandoned copy can touch the range.
std::shared_ptr<void> page_lock(const void* memory, std::size_t bytes,
                                const std::shared_ptr<void>& owner, int device);

/// Copies from a card to the host, after the work on `stream`, and waits for the copy.
/// It takes `bytes` from each of `rows` places that lie `pitch` apart.
void download(void* to, const void* from, std::size_t bytes, int device, void* stream,
              std::size_t rows = 1, std::size_t pitch = 0);

/// The driver, the toolkit and each card, all but their self-tests.
Diagnosis inspect();

} // namespace cuda

} // namespace pulsecomp::backend
