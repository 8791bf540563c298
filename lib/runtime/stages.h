#pragma once

// The one place where stages are made. Any thread may call these.

#include "device/stage.h"

namespace pulsecomp {

/// The time that a self-test may take. It pays for loading code, so it gets more than a batch.
Seconds self_test_deadline(const Options& options);

/// Each stage comes with the operation's coefficients installed.
std::unique_ptr<backend::Stage> make_cpu_stage(const backend::Operation& operation);

/// A stage on the options' card that has passed its self-test on a full batch, in page-locked
/// memory if `locked`. Throws DeviceError if there can be none.
std::unique_ptr<backend::Stage> make_gpu_stage(const backend::Operation& operation,
                                               const Options& options, bool locked);

/// A self-tested stage for arrays on `card`. Throws DeviceError if there can be none.
std::unique_ptr<backend::DeviceStage> make_on_card_stage(const backend::Operation& operation,
                                                         const Options& options, int card);

/// Returns `make(*operation)`. While the card is short of memory for that, it replaces `operation`
/// with one for smaller batches.
template <class Make>
auto shrinking_to_fit(backend::OperationPtr& operation, Make make) {
    for (;;) {
        try {
            return make(*operation);
        } catch (const DeviceError& error) {
            const bool short_of_memory = error.fault().stage == "allocate" && !error.fault().sticky;
            backend::OperationPtr smaller = short_of_memory ? operation->halved() : nullptr;
            if (!smaller) {
                throw;
            }
            operation = std::move(smaller);
        }
    }
}

} // namespace pulsecomp
