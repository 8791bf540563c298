#include "ops/detect/map_runner.h"

#include "core/timing.h"
#include "runtime/self_test.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <random>
#include <span>

namespace pulsecomp {
namespace {

using backend::MapPlan;

/// A full batch of noise, and two sets of outputs for it.
class MapTest {
public:
    MapTest(const MapPlan& plan, int lock_on) : plan_(plan) {
        const backend::Plan* compress = plan.compress ? &*plan.compress : nullptr;
        const std::size_t bytes = compress ? size_of(compress->input) : sizeof(float);
        const std::size_t channels = plan.groups * plan.looks;
        const auto aligned = [](std::size_t size) { return backend::ceil_div(size, 64) * 64; };
        backend::Batch batch;
        batch.pulses = plan.pulses_in(plan.intervals);
        batch.stride = batch.samples = compress ? compress->span() : plan.columns;
        batch.bins = plan.columns;
        const std::size_t channel_bytes = batch.pulses * batch.stride * bytes;
        const std::size_t report_bytes =
            aligned(plan.groups * plan.intervals * plan.report_bytes());
        const std::size_t map_bytes = compress ? plan.intervals * plan.cells() * sizeof(float) : 0;
        const std::size_t in_bytes = aligned(channels * channel_bytes);
        const std::size_t all = in_bytes + 2 * (report_bytes + plan.groups * map_bytes);
        check_host_memory("the self-test", all);
        // All ones is NaN, so a missed output shows.
        memory_ = std::make_shared<std::vector<std::byte>>(all, std::byte{0xff});
        std::byte* next = memory_->data();
        if (lock_on >= 0) {
            lock_ = backend::cuda::page_lock(next, all, memory_, lock_on);
        }
        batch.locked = lock_ != nullptr;

        for (std::size_t channel = 0; channel < channels; ++channel) {
            batch.in.push_back(next + channel * channel_bytes);
        }
        for (std::size_t p = 0; compress && compress->taps.cycle > 1 && p < batch.pulses; ++p) {
            batch.turns.push_back(static_cast<std::uint32_t>(p % compress->taps.cycle));
        }
        fill({next, channels * channel_bytes});
        next += in_bytes;
        for (backend::Batch* each : {&expected, &tested}) {
            *each = batch;
            each->out.push_back(std::exchange(next, next + report_bytes));
            for (std::size_t group = 0; compress && group < plan.groups; ++group) {
                each->out.push_back(std::exchange(next, next + map_bytes));
            }
        }
    }

    /// Throws DeviceError unless the two sets of outputs agree.
    void check() const {
        for (std::size_t group = 1; group < expected.out.size(); ++group) {
            const std::span right(static_cast<const float*>(expected.out[group]),
                                  plan_.intervals * plan_.cells());
            const auto* got = static_cast<const float*>(tested.out[group]);
            const float tolerance = 1e-4F * std::ranges::max(right);
            for (std::size_t cell = 0; cell < right.size(); ++cell) {
                if (!(std::abs(got[cell] - right[cell]) <= tolerance) && std::isfinite(tolerance)) {
                    fail(fmt::format("map cell {} is {}, not {}", cell, got[cell], right[cell]));
                }
            }
        }
        for (std::size_t map = 0; plan_.thresholds && map < plan_.groups * plan_.intervals; ++map) {
            const std::int64_t right = plan_.report(expected, map).found;
            const std::int64_t got = plan_.report(tested, map).found;
            // A cell within rounding of its threshold may go either way.
            if (std::abs(got - right) > 2 + right / 16) {
                fail(fmt::format("map {} has {} detections, not {}", map, got, right));
            }
        }
    }

    backend::Batch expected, tested;

private:
    [[noreturn]] static void fail(const std::string& error) {
        throw DeviceError(
            {"self-test", error,
             "The card or its driver computes wrong results. Run 'pulsecomp doctor'."});
    }

    /// Noise in any format: whatever its bytes are, they are a finite sample or a positive power.
    void fill(std::span<std::byte> input) const {
        const bool floats = !plan_.compress || plan_.compress->input == InputFormat::cf32 ||
                            plan_.compress->input == InputFormat::rf32;
        // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): the test must be the same in each run
        std::minstd_rand generator(1);
        for (std::size_t at = 0; at < input.size(); at += 4) {
            const auto bits = static_cast<std::uint32_t>(generator() * 2654435761U);
            const float uniform = static_cast<float>(bits >> 8) * 0x1p-24F;
            const float value = plan_.compress ? uniform - 0.5F : 1 / (uniform + 1e-6F);
            std::memcpy(&input[at], floats ? static_cast<const void*>(&value) : &bits,
                        std::min<std::size_t>(4, input.size() - at));
        }
    }

    const MapPlan& plan_;
    std::shared_ptr<std::vector<std::byte>> memory_;
    std::shared_ptr<void> lock_;
};

} // namespace

std::unique_ptr<backend::Stage> make_cpu_stage(const MapPlan& plan, const backend::Taps& taps) {
    auto stage = backend::cpu::make_stage(plan);
    stage->retune(taps)();
    return stage;
}

std::unique_ptr<backend::Stage> make_gpu_stage(const MapPlan& plan, const backend::Taps& taps,
                                               const Options& options, bool locked) {
    auto stage = backend::cuda::make_stage(plan, options.device.index);
    stage->retune(taps)();
    const MapTest test(plan, locked ? options.device.index : -1);
    run_alone(*stage, test.tested, self_test_deadline(options));
    run_alone(*make_cpu_stage(plan, taps), test.expected, backend::Seconds::max());
    test.check();
    return stage;
}

Stages make_stages(const MapPlan& plan, const backend::Taps& taps, const Options& options,
                   Monitor& monitor) {
    const bool automatic = options.device.kind == Device::Kind::automatic;
    Stages stages{nullptr, make_cpu_stage(plan, taps)};
    try {
        if (options.device.kind != Device::Kind::cpu) {
            stages.gpu = make_gpu_stage(plan, taps, options, true);
        }
        if (automatic) {
            MapTest trial(plan, options.device.index);
            trial.tested.out.resize(plan.thresholds ? 1 : trial.tested.out.size());
            const auto gpu = best_time(
                [&] { run_alone(*stages.gpu, trial.tested, self_test_deadline(options)); });
            const auto cpu =
                best_time([&] { run_alone(*stages.cpu, trial.expected, backend::Seconds::max()); });
            // One batch alone gains nothing from the GPU's overlapped copies.
            if (2 * cpu < gpu) {
                stages.gpu.reset();
                monitor.set_note(cpu_is_faster);
            }
        }
    } catch (const DeviceError& error) {
        if (!automatic) {
            throw;
        }
        stages.gpu.reset();
        monitor.set_note(error.fault().error + ". " + error.fault().cause);
    }
    if (!stages.gpu) {
        run_alone(*stages.cpu, MapTest(plan, -1).expected, backend::Seconds::max());
    }
    return stages;
}

} // namespace pulsecomp
