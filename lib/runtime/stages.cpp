#include "runtime/stages.h"

#include "core/timing.h"
#include "runtime/self_test.h"

#include <deque>

namespace pulsecomp {
namespace {

bool halve_batches(backend::Plan& plan) {
    if (plan.rows > 1) {
        plan.rows /= 2;
    } else if (plan.stream && plan.bins > std::max<std::size_t>(2 * plan.taps.length, 8192)) {
        plan.bins /= 2;
    } else {
        return false;
    }
    return true;
}

/// A near tie goes to the GPU, which leaves the cores to the other blocks.
bool cpu_wins(const Stages& stages, backend::Plan plan, const backend::Taps& taps,
              const Options& options) {
    // With no latency to spare, a batch is whatever has just arrived.
    if (plan.low_latency) {
        plan.rows = 1;
        plan.bins = plan.stream ? std::min<std::size_t>(plan.bins, 4096) : plan.bins;
    }
    std::deque<KnownAnswer> trials;
    std::vector<const backend::Batch*> batches;
    for (std::size_t slot = 0; slot < plan.slots; ++slot) {
        batches.push_back(&trials.emplace_back(plan, taps, options.device.index).batch());
    }
    const std::size_t count = plan.low_latency ? 1 : 4 * plan.slots;
    const auto gpu =
        best_time([&] { run_batches(*stages.gpu, batches, count, self_test_deadline(options)); });
    const auto cpu =
        best_time([&] { run_batches(*stages.cpu, batches, count, backend::Seconds::max()); });
    return 1.15 * cpu < gpu;
}

} // namespace

backend::Seconds self_test_deadline(const Options& options) {
    return backend::Seconds(std::max(10.0, options.deadline));
}

std::unique_ptr<backend::Stage> make_cpu_stage(const backend::Plan& plan,
                                               const backend::Taps& taps) {
    auto stage = backend::cpu::make_stage(plan);
    stage->retune(taps)();
    return stage;
}

std::unique_ptr<backend::Stage> make_gpu_stage(const backend::Plan& plan, const backend::Taps& taps,
                                               const Options& options, bool locked) {
    auto stage = backend::cuda::make_stage(plan, options.device.index);
    stage->retune(taps)();
    const KnownAnswer test(plan, taps, locked ? options.device.index : -1);
    run_alone(*stage, test.batch(), self_test_deadline(options));
    test.check();
    return stage;
}

std::unique_ptr<backend::Stage> fit_gpu_stage(backend::Plan& plan, const backend::Taps& taps,
                                              const Options& options, bool locked) {
    for (;;) {
        try {
            return make_gpu_stage(plan, taps, options, locked);
        } catch (const DeviceError& error) {
            if (error.fault().stage != "allocate" || error.fault().sticky || !halve_batches(plan)) {
                throw;
            }
        }
    }
}

Stages make_stages(backend::Plan& plan, const backend::Taps& taps, const Options& options,
                   Monitor& monitor) {
    const bool automatic = options.device.kind == Device::Kind::automatic;
    const auto unless_gpu_fails = [&](Stages& stages, auto step) {
        try {
            step();
        } catch (const DeviceError& error) {
            if (!automatic) {
                throw;
            }
            stages.gpu.reset();
            monitor.set_note(error.fault().error + ". " + error.fault().cause);
        }
    };
    Stages stages;
    if (options.device.kind != Device::Kind::cpu) {
        unless_gpu_fails(stages, [&] { stages.gpu = fit_gpu_stage(plan, taps, options, true); });
    }
    stages.cpu = make_cpu_stage(plan, taps);
    {
        const KnownAnswer test(plan, taps);
        run_alone(*stages.cpu, test.batch(), backend::Seconds::max());
        test.check();
    }
    if (automatic && stages.gpu) {
        unless_gpu_fails(stages, [&] {
            if (cpu_wins(stages, plan, taps, options)) {
                stages.gpu.reset();
                monitor.set_note(cpu_is_faster);
            }
        });
    }
    return stages;
}

} // namespace pulsecomp
