#pragma once

#include "ops/cfar/plan.h"
#include "runtime/pipeline.h"
#include "runtime/stages.h"

#include <pulsecomp/compressor.h>

namespace pulsecomp {

std::unique_ptr<backend::Stage> make_cpu_stage(const backend::MapPlan& plan,
                                               const backend::Taps& taps);

/// A GPU stage that has matched the CPU's maps and detections on a full batch of noise,
/// in page-locked memory if `locked`. Throws DeviceError if there can be none.
std::unique_ptr<backend::Stage> make_gpu_stage(const backend::MapPlan& plan,
                                               const backend::Taps& taps, const Options& options,
                                               bool locked);

/// A block's stages, both warm. Under "auto", does without the GPU if it fails or the CPU is
/// clearly faster, and notes why.
Stages make_stages(const backend::MapPlan& plan, const backend::Taps& taps, const Options& options,
                   Monitor& monitor);

/// Throws std::invalid_argument for the options that hurry a single pulse, which maps cannot obey.
void check_whole_intervals(const Options& options);

/// Runs arrays through a map stage, on whichever device the options and the job call for.
/// One thread at a time may call it.
class MapRunner {
public:
    using MakePlan = std::function<backend::MapPlan(std::size_t intervals, std::size_t slots)>;

    struct Job {
        std::size_t intervals = 0;
        /// Input samples that each interval adds.
        std::size_t samples = 0;
        /// Fills in a batch for `count` intervals from `first`, all but its `out[0]`.
        std::function<void(std::size_t first, std::size_t count, backend::Batch&)> describe;
        /// Takes each map's report, by interval and then group.
        std::function<void(std::size_t interval, std::size_t group, const backend::Report&)> take;
    };

    /// `taps` and `options` must outlive it.
    MapRunner(MakePlan make_plan, const backend::Taps& taps, const Options& options);

    void run(const Job& job);
    void run(const Job& job, CudaStream stream);

    /// Forgets the stages, after a change in what `make_plan` returns.
    void reset();
    void expect(std::uint64_t samples) { expected_ = samples; }
    const Monitor& monitor() const { return *monitor_; }

private:
    struct Route {
        backend::MapPlan plan;
        /// For each slot. Pages that no hit reaches cost nothing.
        std::vector<std::unique_ptr<std::byte[]>> reports;
        std::unique_ptr<Pipeline> pipeline;
        std::unique_ptr<backend::DeviceMapStage> device_stage;
        int device = 0;
    };

    bool replan(Route& route, const Job& job, std::size_t batch_samples, std::size_t slots) const;
    Route& route_for(const Job& job, Device::Kind kind);
    backend::Seconds run_on(Route& route, const Job& job);
    backend::Seconds cpu_estimate(const Job& job) const;
    void race(const Job& job);

    MakePlan make_plan_;
    const backend::Taps& taps_;
    const Options& options_;
    std::shared_ptr<Monitor> monitor_ = std::make_shared<Monitor>();
    Route cpu_, gpu_, on_device_;
    Device::Kind winner_;
    backend::Seconds cpu_time_{0};
    std::uint64_t expected_ = 0;
};

} // namespace pulsecomp
