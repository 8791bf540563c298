#include "ops/detect/stream.h"

#include "ops/detect/map_runner.h"
#include "runtime/ring_size.h"

#include <fmt/core.h>

#include <new>

namespace pulsecomp {
namespace {

constexpr std::size_t map_slots = 3;
/// A batch's input: enough that its time on the link hides the driver calls for the next.
constexpr std::size_t map_batch_bytes = std::size_t{8} << 20;
constexpr std::size_t map_batch_cells = std::size_t{1} << 21;
/// Each map's report has room for every detection that it may keep.
constexpr std::size_t most_batch_maps = 128;
constexpr std::align_val_t report_alignment{4096};

std::size_t intervals_for_batch(const MapDesign& design) {
    const Options& options = design.options();
    const std::size_t bytes = options.channels * design.step() * design.samples_per_pulse() *
                              size_of(options.input_format);
    const std::size_t cells = design.groups() * design.axes().pulses * design.axes().bins;
    return std::max<std::size_t>(1, std::min({map_batch_bytes / bytes, map_batch_cells / cells,
                                              most_batch_maps / design.groups()}));
}

std::size_t slot_report_bytes(const backend::MapPlan& plan) {
    return plan.groups * plan.intervals * plan.report_bytes();
}

} // namespace

MapStreamer::MapStreamer(const Filter& reference, std::size_t samples_per_pulse, std::size_t pulses,
                         double sample_rate, double pri, const DopplerOptions& doppler,
                         const Options& options)
    : design_(reference, samples_per_pulse, pulses, sample_rate, pri, doppler, options),
      batch_intervals_(intervals_for_batch(design_)), options_(options),
      cutter_(pulses, design_.step()) {
    check_ring("input", options.channels, ring_pulses(),
               samples_per_pulse * size_of(options.input_format), samples_per_pulse);
    route_ = make_route(design_.tuning(), options_);
    route_->pipeline->publish();
    options_.device = route_->pipeline->info().device;
}

std::optional<int> MapStreamer::card() const {
    const bool on_gpu = options_.device.kind == Device::Kind::cuda;
    return on_gpu ? std::optional(options_.device.index) : std::nullopt;
}

std::size_t MapStreamer::ring_maps() const {
    return (map_slots + 1) * batch_intervals_;
}

std::size_t MapStreamer::ring_pulses() const {
    // A ring never fills its last item.
    return design_.axes().pulses + (ring_maps() - 1) * design_.step() + 1;
}

std::unique_ptr<MapStreamer::Route>
MapStreamer::make_route(std::shared_ptr<const MapDesign::Tuning> tuning,
                        const Options& options) const {
    auto route = std::make_unique<Route>();
    route->plan = design_.plan(*tuning, batch_intervals_, map_slots);
    route->plan.thorough = true;
    Stages stages = make_stages(route->plan, tuning->taps, options, *monitor_);
    const std::size_t bytes = map_slots * slot_report_bytes(route->plan);
    route->reports.reset(static_cast<std::byte*>(::operator new(bytes, report_alignment)),
                         [](std::byte* memory) { ::operator delete(memory, report_alignment); });
    if (stages.gpu || options_.device.kind == Device::Kind::cuda) {
        route->lock = backend::cuda::page_lock(route->reports.get(), bytes, route->reports,
                                               options_.device.index);
    }
    route->pipeline = std::make_unique<Pipeline>(std::move(stages.gpu), std::move(stages.cpu),
                                                 map_slots, options, monitor_);
    route->tuning = std::move(tuning);
    return route;
}

void MapStreamer::set_reference(const Filter& reference) {
    const std::lock_guard setting(setter_mutex_);
    const auto tuning = design_.tune(reference);
    std::unique_ptr<Route> route;
    try {
        route = make_route(tuning, options_);
    } catch (const DeviceError& error) {
        if (options_.on_fault == OnFault::stop) {
            throw;
        }
        Options on_cpu = options_;
        on_cpu.device = {Device::Kind::cpu};
        route = make_route(tuning, on_cpu);
        route->pipeline->await_gpu(error.fault(), [plan = route->plan, tuning, options = options_] {
            return make_gpu_stage(plan, tuning->taps, options, true);
        });
    }
    route->number = ++changes_;
    // A change that this supersedes is destroyed once the lock is free again.
    const std::lock_guard lock(change_mutex_);
    std::swap(route, change_);
}

/// Makes a waiting change if nothing is in flight, and returns whether one still waits.
bool MapStreamer::change_is_waiting() {
    std::unique_ptr<Route> old;
    const std::lock_guard lock(change_mutex_);
    if (change_ && submitted_ == 0) {
        old = std::exchange(route_, std::move(change_));
        route_->pipeline->publish();
    }
    return change_ != nullptr;
}

void MapStreamer::start(std::size_t ring, bool locked, bool resume) {
    ring_ = ring;
    locked_ = locked;
    if (!resume) {
        consumed_ = 0;
        cutter_ = IntervalCutter(design_.axes().pulses, design_.step());
        intervals_.clear();
    }
}

void MapStreamer::stop() noexcept {
    route_->pipeline->abandon();
    route_->pipeline->take_events();
    events_.clear();
    submitted_ = 0;
}

std::size_t MapStreamer::wanted() const {
    const std::size_t pulses = design_.axes().pulses;
    const bool no_room = pulses >= ring_; // for work() to report
    return !intervals_.empty() || no_room ? 1 : pulses;
}

void MapStreamer::submit_ready(const Rings& rings) {
    const std::size_t pulse_bytes = design_.samples_per_pulse() * size_of(options_.input_format);
    while (submitted_ < std::min(intervals_.size(), rings.space) && !change_is_waiting() &&
           !route_->pipeline->full()) {
        const backend::MapPlan& plan = route_->plan;
        const std::size_t count = even_run(intervals_, submitted_, plan.step,
                                           std::min(plan.intervals, rings.space - submitted_));
        // While the device is busy, a batch may as well grow.
        if (submitted_ > 0 && count < plan.intervals && submitted_ + count == intervals_.size()) {
            return;
        }
        const Interval& first = intervals_[submitted_];
        Pipeline& pipeline = *route_->pipeline;
        backend::Batch& batch = pipeline.next();
        batch.in.clear();
        for (const void* ring : rings.in) {
            batch.in.push_back(static_cast<const std::byte*>(ring) +
                               (first.first - consumed_) * pulse_bytes);
        }
        batch.out.assign(1, route_->reports.get() +
                                pipeline.submitted() % map_slots * slot_report_bytes(plan));
        for (void* ring : rings.out) {
            batch.out.push_back(static_cast<float*>(ring) + submitted_ * plan.cells());
        }
        design_.describe(route_->tuning->taps, count, first.facts.index, batch);
        batch.locked = locked_ && route_->lock;
        submitted_ += count;
        pipeline.submit(count * plan.step * design_.samples_per_pulse() * rings.in.size());
    }
}

void MapStreamer::release(const backend::Batch& batch, Released& released) {
    const backend::MapPlan& plan = route_->plan;
    Pipeline& pipeline = *route_->pipeline;
    std::ranges::move(pipeline.take_events(), std::back_inserter(events_));
    const std::size_t count = plan.intervals_in(batch);
    for (std::size_t number = 0; number < count; ++number, intervals_.pop_front()) {
        const Interval& interval = intervals_.front();
        Finished& done = released.intervals.emplace_back();
        done.interval = interval;
        done.axes = design_.axes_for(interval.facts);
        done.new_reference = std::exchange(route_->number, std::nullopt);
        std::erase_if(events_, [&](const Pipeline::Event& event) {
            const bool due = event.batch < pipeline.submitted() - pipeline.in_flight();
            if (due) {
                done.events.push_back(event);
            }
            return due;
        });
        for (std::size_t group = 0; plan.thresholds && group < plan.groups; ++group) {
            done.reports.push_back(design_.read(plan.report(batch, group * count + number),
                                                *route_->tuning, done.axes));
            done.reports.back().interval = interval.number;
            done.reports.back().channel = group;
        }
    }
    submitted_ -= count;
}

MapStreamer::Released MapStreamer::work(const Rings& rings) {
    if (design_.axes().pulses >= ring_) {
        throw std::runtime_error(fmt::format("the input buffer holds {} pulses, but {} are needed "
                                             "at once; remove the upstream block's buffer limit",
                                             ring_ - 1, design_.axes().pulses));
    }
    while (cutter_.pushed() < consumed_ + rings.pulses) {
        if (const auto interval = cutter_.push(rings.facts(cutter_.pushed() - consumed_))) {
            intervals_.push_back(*interval);
        }
    }
    submit_ready(rings);
    Released released;
    if (submitted_ > 0) {
        release(route_->pipeline->finish(), released);
        while (const backend::Batch* batch = route_->pipeline->poll()) {
            release(*batch, released);
        }
    }
    const std::uint64_t needed = !intervals_.empty() ? intervals_.front().first
                                 : rings.ended       ? cutter_.pushed()
                                                     : cutter_.first_waiting();
    released.consumed = needed - std::exchange(consumed_, needed);
    if (rings.ended && intervals_.empty()) {
        cutter_.restart();
    }
    return released;
}

} // namespace pulsecomp
