#include "runtime/placement.h"

#include "runtime/self_test.h"
#include "runtime/stages.h"

#include <deque>

namespace pulsecomp {
namespace {

/// The CPU must be this much faster to win. A near tie goes to the GPU, which leaves the cores to
/// the rest of the program.
constexpr double cpu_handicap = 1.15;
/// What it takes to start a GPU, and to prepare one that has been started for another job.
constexpr Seconds gpu_start{0.5};
constexpr Seconds gpu_preparation{0.002};
/// No call on a GPU is quicker than this, with a launch and with a resident kernel.
constexpr Seconds quickest_launch{12e-6};
constexpr Seconds quickest_resident_call{5e-6};
/// A job that would take the CPU this long is raced at once.
constexpr Seconds long_job{2};
/// The input on which a stream's devices are timed, unless one batch for each slot has more.
constexpr std::size_t stream_race_bytes = std::size_t{48} << 20;

void note_failure(Monitor& monitor, const DeviceError& error) {
    monitor.set_note(error.fault().error + ". " + error.fault().cause);
}

/// Times both stages on the test batch, with all their slots in use.
Device::Kind race_stream(const backend::Operation& operation, backend::Stage& gpu,
                         backend::Stage& cpu, const Options& options, Monitor& monitor) {
    // With no latency to spare, a batch is whatever little has just arrived.
    constexpr std::size_t small_hop = 3072;
    const auto hop = operation.low_latency ? std::optional(small_hop) : std::nullopt;
    std::deque<TestBatch> tests;
    std::vector<backend::Batch*> batches;
    for (std::size_t slot = 0; slot < operation.slots; ++slot) {
        backend::Batch& batch = tests.emplace_back(operation, options.device.index, hop).batch;
        batches.push_back(&batch);
        for (const backend::Port& port : operation.ports) {
            // Where there is a report, that is usually all that a flowgraph takes.
            if (port.role == backend::Port::Role::optional_output &&
                operation.has(backend::Port::Role::report)) {
                batch[port.name].parts.clear();
            }
        }
    }
    const std::size_t count = operation.low_latency
                                  ? 1
                                  : std::clamp(stream_race_bytes / operation.ports[0].bytes(),
                                               operation.slots, 4 * operation.slots);
    return faster_device(monitor, [&](Device::Kind kind) {
        const bool on_gpu = kind == Device::Kind::cuda;
        return best_time([&] {
            run_batches(on_gpu ? gpu : cpu, batches, count,
                        on_gpu ? self_test_deadline(options) : Seconds::max());
        });
    });
}

} // namespace

Device::Kind faster_device(Monitor& monitor, const std::function<Seconds(Device::Kind)>& time_on) {
    const Monitor::Trial trial(monitor);
    try {
        const Seconds on_gpu = time_on(Device::Kind::cuda);
        const bool cpu_wins = cpu_handicap * time_on(Device::Kind::cpu) < on_gpu;
        monitor.set_note(cpu_wins ? "The CPU was faster than the GPU for this job." : "");
        return cpu_wins ? Device::Kind::cpu : Device::Kind::cuda;
    } catch (const DeviceError& error) {
        note_failure(monitor, error);
        return Device::Kind::cpu;
    }
}

bool race_may_pay(const CpuRecord& record, Seconds to_come, bool length_known,
                  const Options& options) {
    return to_come > long_job ||
           (!length_known &&
            record.total > (backend::cuda::started() ? gpu_preparation : gpu_start) &&
            record.fastest_call > (options.resident ? quickest_resident_call : quickest_launch));
}

std::shared_ptr<Pipeline> place_stream(backend::OperationPtr operation, const Options& options,
                                       const std::shared_ptr<Monitor>& monitor) {
    const bool automatic = options.device.kind == Device::Kind::automatic;
    std::unique_ptr<backend::Stage> gpu;
    try {
        if (options.device.kind != Device::Kind::cpu) {
            gpu = shrinking_to_fit(operation, [&](const auto& planned) {
                return make_gpu_stage(planned, options, true);
            });
        }
    } catch (const DeviceError& error) {
        if (!automatic) {
            throw;
        }
        note_failure(*monitor, error);
    }
    auto cpu = make_cpu_stage(*operation);
    {
        TestBatch test(*operation);
        run_alone(*cpu, test.batch);
        operation->check_test(test.batch, [&]() -> const backend::Batch& { return test.batch; });
    }
    if (automatic && gpu &&
        race_stream(*operation, *gpu, *cpu, options, *monitor) == Device::Kind::cpu) {
        gpu.reset();
    }
    return std::make_shared<Pipeline>(std::move(operation), std::move(gpu), std::move(cpu), options,
                                      monitor);
}

void check_holder(const Device& asked, int card) {
    if (asked.kind == Device::Kind::cpu ||
        (asked.kind == Device::Kind::cuda && asked.index != card)) {
        throw std::invalid_argument("device is " + asked.name() + ", but the array is on " +
                                    Device{Device::Kind::cuda, card}.name());
    }
}

} // namespace pulsecomp
