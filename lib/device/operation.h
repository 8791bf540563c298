#pragma once

#include "device/batch.h"

#include <algorithm>
#include <any>
#include <functional>
#include <memory>
#include <optional>

namespace pulsecomp::backend {

class Stage;

namespace cpu {
class Step;
using Steps = std::vector<std::shared_ptr<Step>>;
} // namespace cpu

namespace cuda {
class Step;
struct Card;
using Steps = std::vector<std::shared_ptr<Step>>;
} // namespace cuda

class Operation;
using OperationPtr = std::shared_ptr<const Operation>;

/// Some signal processing, planned for one size of batch. This is all that the runtime knows of it:
/// its ports, its steps on each device, and its self-test. It never changes once it is made, so any
/// thread may call it.
class Operation {
public:
    Operation() = default;
    Operation(const Operation&) = delete;
    Operation& operator=(const Operation&) = delete;
    virtual ~Operation() = default;

    std::vector<Port> ports;
    std::size_t slots = 1;    ///< Batches that may be in flight at once.
    std::size_t threads = 1;  ///< On the CPU, and for copies to a GPU.
    bool low_latency = false; ///< Batches are small, and someone waits for each.
    /// It was planned in haste, and a long job on the CPU would gain by planning it again.
    bool provisional = false;

    bool has(Port::Role role) const {
        return std::any_of(ports.begin(), ports.end(),
                           [&](const Port& port) { return port.role == role; });
    }

    /// The steps, in the order that they run. Only a build with CUDA asks for a card's.
    virtual cpu::Steps cpu_steps() const = 0;
    virtual cuda::Steps cuda_steps(const cuda::Card& card) const = 0;
    /// A stage of its own that beats copying each batch to the card and back, or null.
    virtual std::unique_ptr<Stage> direct_stage(const cuda::Card& card) const;

    /// What its steps are given through retune(), such as a filter's taps.
    virtual std::any coefficients() const { return {}; }
    /// Whether a stage that was made for `other` needs only this one's coefficients to run it.
    virtual bool has_plan_of(const Operation& /*other*/) const { return false; }
    /// The same for batches of half the size, for a card that is short of memory. Null if they can
    /// be no smaller.
    virtual OperationPtr halved() const = 0;

    /// The shape of a batch for the self-test. Its ports have null parts, for which the runtime
    /// finds memory. It is a full batch unless `hop`, a StageInfo's, is given: then it is as small
    /// as still runs every kernel.
    virtual Batch test_batch(std::optional<std::size_t> hop) const = 0;
    /// Writes that batch's inputs, the same each time.
    virtual void fill_test(const Batch& batch) const = 0;
    /// Throws wrong_result() unless that batch came out right. Where the answer is not known
    /// beforehand, `on_cpu` gives the CPU's.
    virtual void check_test(const Batch& batch,
                            const std::function<const Batch&()>& on_cpu) const = 0;
};

} // namespace pulsecomp::backend
