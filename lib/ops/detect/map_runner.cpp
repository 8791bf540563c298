#include "ops/detect/map_runner.h"

#include "core/timing.h"
#include "runtime/placement.h"

#include <bit>

namespace pulsecomp {
namespace {

using backend::Clock;
using backend::Seconds;

void hand_over(const backend::MapPlan& plan, const backend::Batch& batch, std::size_t first,
               const MapRunner::Job& job) {
    const std::size_t count = plan.thresholds ? plan.intervals_in(batch) : 0;
    for (std::size_t interval = 0; interval < count; ++interval) {
        for (std::size_t group = 0; group < plan.groups; ++group) {
            job.take(first + interval, group, plan.report(batch, group * count + interval));
        }
    }
}

} // namespace

void check_whole_intervals(const Options& options) {
    if (options.resident) {
        throw std::invalid_argument("resident does not apply to maps or detection, which wait for "
                                    "a whole interval; leave it out");
    }
}

MapRunner::MapRunner(MakePlan make_plan, const backend::Taps& taps, const Options& options)
    : make_plan_(std::move(make_plan)), taps_(taps), options_(options),
      winner_(options.device.kind) {
    if (winner_ == Device::Kind::cuda) {
        backend::cuda::require(options.device.index);
    }
    monitor_->set_stage({options.device, "", ""}, 0, 0);
}

void MapRunner::reset() {
    for (Route* route : {&cpu_, &gpu_, &on_device_}) {
        route->pipeline.reset();
        route->device_stage.reset();
    }
}

/// Gives the route a plan that suits the job. Returns whether it now needs a new stage.
bool MapRunner::replan(Route& route, const Job& job, std::size_t batch_samples,
                       std::size_t slots) const {
    const std::size_t intervals =
        std::clamp<std::size_t>(batch_samples / job.samples, 1, std::bit_ceil(job.intervals));
    slots = job.intervals > intervals ? slots : 1;
    if ((route.pipeline || route.device_stage) && route.plan.intervals >= intervals &&
        route.plan.slots >= slots) {
        return false;
    }
    route.pipeline.reset();
    route.device_stage.reset();
    route.plan = make_plan_(intervals, slots);
    route.reports.resize(slots);
    for (auto& reports : route.reports) {
        reports = std::make_unique_for_overwrite<std::byte[]>(route.plan.groups * intervals *
                                                              route.plan.report_bytes());
    }
    return true;
}

MapRunner::Route& MapRunner::route_for(const Job& job, Device::Kind kind) {
    const bool gpu = kind == Device::Kind::cuda;
    Route& route = gpu ? gpu_ : cpu_;
    // After this long, FFTW's slower planning pays for itself.
    const bool thorough = !gpu && cpu_time_ + cpu_estimate(job) > Seconds(0.25);
    if (thorough && route.plan.compress && !route.plan.thorough) {
        route.pipeline.reset();
    }
    if (replan(route, job, std::size_t{1} << (gpu ? 21 : 18), gpu ? 3 : 2)) {
        route.plan.thorough = thorough;
        route.pipeline = std::make_unique<Pipeline>(
            gpu ? make_gpu_stage(route.plan, taps_, options_, false) : nullptr,
            [this, &route] { return make_cpu_stage(route.plan, taps_); }, route.plan.slots,
            options_, monitor_);
    }
    return route;
}

Seconds MapRunner::run_on(Route& route, const Job& job) {
    const auto began = Clock::now();
    const backend::MapPlan& plan = route.plan;
    Pipeline& pipeline = *route.pipeline;
    pipeline.publish();
    try {
        for (std::size_t sent = 0, done = 0; done < job.intervals;) {
            if (sent < job.intervals && !pipeline.full()) {
                const std::size_t count = std::min(plan.intervals, job.intervals - sent);
                backend::Batch& batch = pipeline.next();
                batch.out.assign(1, route.reports[pipeline.submitted() % plan.slots].get());
                job.describe(sent, count, batch);
                pipeline.submit(count * job.samples);
                sent += count;
            } else {
                hand_over(plan, pipeline.finish(), done, job);
                done += plan.intervals;
            }
        }
    } catch (...) {
        pipeline.abandon();
        throw;
    }
    pipeline.take_events();
    return Clock::now() - began;
}

/// Roughly what this job, or all that is expected, would take.
Seconds MapRunner::cpu_estimate(const Job& job) const {
    const std::uint64_t samples = std::max<std::uint64_t>(job.intervals * job.samples, expected_);
    const auto threads = static_cast<double>(backend::cpu::thread_count(options_.threads));
    return Seconds((taps_.values.empty() ? 1e-9 : 4e-9) * static_cast<double>(samples) / threads);
}

void MapRunner::race(const Job& job) {
    Job sample = job;
    sample.intervals =
        std::clamp<std::size_t>((std::size_t{1} << 23) / job.samples, 1, job.intervals);
    sample.take = [](auto, auto, const auto&) {};
    winner_ = faster_device(*monitor_, [&](Device::Kind kind) {
        Route& route = route_for(job, kind);
        return best_time([&] { run_on(route, sample); });
    });
    (winner_ == Device::Kind::cuda ? cpu_ : gpu_).pipeline.reset();
}

void MapRunner::run(const Job& job) {
    if (job.intervals == 0) {
        return;
    }
    const Seconds gpu_set_up(backend::cuda::started() ? 0.02 : 0.5);
    if (winner_ == Device::Kind::automatic && cpu_time_ + cpu_estimate(job) > gpu_set_up) {
        race(job);
    }
    cpu_time_ += run_on(route_for(job, winner_), job);
}

void MapRunner::run(const Job& job, CudaStream stream) {
    check_holder(options_.device, stream.device);
    backend::cuda::refuse_capture(stream.device, stream.handle);
    if (job.intervals == 0) {
        return;
    }
    Route& route = on_device_;
    if (std::exchange(route.device, stream.device) != stream.device) {
        route.device_stage.reset();
    }
    if (replan(route, job, std::size_t{1} << 25, 1)) {
        // A stage for host memory runs the same kernels, and can test them.
        Options there = options_;
        there.device = {Device::Kind::cuda, stream.device};
        make_gpu_stage(route.plan, taps_, there, false);
        route.device_stage = backend::cuda::make_device_stage(route.plan, taps_, stream.device);
    }
    const backend::StageInfo info = route.device_stage->info();
    monitor_->set_stage(info, info.host_bytes, info.device_bytes);
    try {
        backend::Batch batch;
        for (std::size_t first = 0; first < job.intervals; first += route.plan.intervals) {
            const auto began = Clock::now();
            const std::size_t count = std::min(route.plan.intervals, job.intervals - first);
            batch.out.assign(1, route.reports[0].get());
            job.describe(first, count, batch);
            route.device_stage->run(batch, stream.handle);
            hand_over(route.plan, batch, first, job);
            monitor_->count_batch(count * job.samples, Clock::now() - began);
        }
    } catch (const DeviceError& error) {
        monitor_->count_fault(error.fault());
        route.device_stage.reset();
        throw;
    }
}

} // namespace pulsecomp
