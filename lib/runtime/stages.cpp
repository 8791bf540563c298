#include "runtime/stages.h"

#include "runtime/self_test.h"

namespace pulsecomp {

Seconds self_test_deadline(const Options& options) {
    return Seconds(std::max(10.0, options.deadline));
}

std::unique_ptr<backend::Stage> make_cpu_stage(const backend::Operation& operation) {
    auto stage = backend::cpu::make_stage(operation);
    stage->retune(operation.coefficients())();
    return stage;
}

std::unique_ptr<backend::Stage> make_gpu_stage(const backend::Operation& operation,
                                               const Options& options, bool locked) {
    auto stage = backend::cuda::make_stage(operation, options.device.index);
    stage->retune(operation.coefficients())();
    TestBatch test(operation, locked ? std::optional(options.device.index) : std::nullopt);
    run_alone(*stage, test.batch, self_test_deadline(options));
    test.check();
    return stage;
}

std::unique_ptr<backend::DeviceStage> make_on_card_stage(const backend::Operation& operation,
                                                         const Options& options, int card) {
    auto stage = backend::cuda::make_device_stage(operation, card);
    TestBatch test(operation, std::nullopt, stage->info().hop);
    stage->run_from_host(test.batch, self_test_deadline(options));
    test.check();
    return stage;
}

} // namespace pulsecomp
