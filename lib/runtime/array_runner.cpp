#include "runtime/array_runner.h"

#include "runtime/stages.h"

#include <cmath>

namespace pulsecomp {
namespace {

constexpr std::size_t kept_shapes = 4;
/// The CPU's time, on one core, for the part of a job on which "auto" times each device.
constexpr Seconds race_length{0.05};
/// After this long on the CPU, slower planning pays for itself.
constexpr Seconds worth_planning{0.25};

} // namespace

ArrayRunner::ArrayRunner(Options options) : options_(std::move(options)) {
    if (options_.device.kind == Device::Kind::cuda) {
        backend::cuda::require(options_.device.index);
    }
    if (options_.device.kind == Device::Kind::automatic) {
        monitor_->set_note("The work so far is too little to repay starting a GPU.");
    }
    monitor_->set_stage({options_.device, "", ""}, 0, 0);
}

void ArrayRunner::run(ArrayJob& job, std::optional<CudaStream> stream) {
    if (stream) {
        check_holder(options_.device, stream->device);
    }
    if (job.samples() == 0) {
        return;
    }
    if (stream) {
        run_on_card(job, find(job), *stream);
    } else {
        run_in_host_memory(job, find(job));
    }
}

ArrayRunner::Prepared& ArrayRunner::find(const ArrayJob& job) {
    const auto found =
        std::ranges::find_if(shapes_, [&](const Prepared& each) { return job.suits(each.key); });
    if (found != shapes_.end()) {
        shapes_.splice(shapes_.begin(), shapes_, found);
        return shapes_.front();
    }
    shapes_vary_ = shapes_vary_ || shapes_.size() == kept_shapes;
    shapes_.resize(std::min(shapes_.size(), kept_shapes - 1));
    Prepared& added = shapes_.emplace_front();
    added.key = job.key();
    added.winner = options_.device.kind;
    return added;
}

/// Roughly what this job, or all that is expected, would take.
Seconds ArrayRunner::cpu_estimate(const ArrayJob& job) const {
    return job.cpu_time_per_sample() *
           static_cast<double>(std::max<std::uint64_t>(job.samples(), expected_)) /
           static_cast<double>(backend::cpu::thread_count(options_.threads));
}

Pipeline& ArrayRunner::pipeline_for(const ArrayJob& job, Prepared& prepared, Device::Kind kind) {
    const auto thorough = [&] {
        return prepared.record.total + cpu_estimate(job) > worth_planning;
    };
    const bool on_gpu = kind == Device::Kind::cuda;
    std::unique_ptr<Pipeline>& pipeline = on_gpu ? prepared.gpu : prepared.cpu;
    if (!pipeline || (!on_gpu && pipeline->operation().provisional && thorough())) {
        pipeline.reset();
        published_ = nullptr;
        backend::OperationPtr operation = on_gpu ? job.plan(ArrayJob::Target::gpu, false)
                                                 : job.plan(ArrayJob::Target::cpu, thorough());
        std::unique_ptr<backend::Stage> gpu;
        if (on_gpu) {
            gpu = shrinking_to_fit(operation, [&](const auto& planned) {
                return make_gpu_stage(planned, options_, false);
            });
        }
        pipeline = std::make_unique<Pipeline>(std::move(operation), std::move(gpu), nullptr,
                                              options_, monitor_);
    }
    return *pipeline;
}

/// One crash is one fault, however many shapes were prepared on the GPU.
void ArrayRunner::tell(const std::optional<Fault>& fault) {
    gpu_is_lost_ = gpu_is_lost_ || (fault && fault->sticky);
    if (watcher_) {
        watcher_(fault);
    }
}

/// Once the GPU has worked, failing to prepare it for a new shape is a fault like any other. So is
/// finding that an earlier job has crashed it.
bool ArrayRunner::gpu_takes(const ArrayJob& job, Prepared& prepared) {
    if (gpu_is_lost_) {
        return false;
    }
    try {
        pipeline_for(job, prepared, Device::Kind::cuda);
        return gpu_has_worked_ = true;
    } catch (const DeviceError& error) {
        if (!(gpu_has_worked_ || error.fault().sticky) || options_.on_fault == OnFault::stop) {
            throw;
        }
        monitor_->count_fault(error.fault());
        tell(error.fault());
        return false;
    }
}

void ArrayRunner::run_in_host_memory(ArrayJob& job, Prepared& prepared) {
    if (prepared.winner == Device::Kind::automatic &&
        race_may_pay(prepared.record, cpu_estimate(job), expected_ > 0, options_)) {
        prepared.winner = faster_device(*monitor_, [&](Device::Kind kind) {
            Pipeline& pipeline = pipeline_for(job, prepared, kind);
            return best_time([&] { run_through(pipeline, job, true); });
        });
        (prepared.winner == Device::Kind::cuda ? prepared.cpu : prepared.gpu).reset();
    }
    const bool on_gpu = prepared.winner == Device::Kind::cuda && gpu_takes(job, prepared);
    Pipeline& pipeline =
        pipeline_for(job, prepared, on_gpu ? Device::Kind::cuda : Device::Kind::cpu);
    if (std::exchange(published_, &pipeline) != &pipeline) {
        pipeline.publish();
    }
    const Seconds time = time_of([&] { run_through(pipeline, job, false); });
    if (!on_gpu) {
        prepared.record.total += time;
        prepared.record.fastest_call = std::min(prepared.record.fastest_call, time);
    }
}

/// A race does only the first part of the job, and takes no reports.
void ArrayRunner::run_through(Pipeline& pipeline, ArrayJob& job, bool racing) {
    const backend::Operation& operation = pipeline.operation();
    const std::size_t hop = pipeline.info().hop;
    std::size_t batches = job.batches(operation, hop);
    if (racing) {
        const double share =
            race_length / (job.cpu_time_per_sample() * static_cast<double>(job.samples()));
        batches = std::min<std::size_t>(batches, std::ceil(share * static_cast<double>(batches)));
    }
    try {
        for (std::size_t sent = 0; sent < batches || pipeline.in_flight() > 0;) {
            if (sent < batches && !pipeline.full()) {
                pipeline.submit(job.describe(operation, hop, sent++, pipeline.next()));
            } else if (const backend::Batch& done = pipeline.finish(); !racing) {
                job.take(done, *monitor_);
            }
        }
    } catch (...) {
        pipeline.abandon();
        throw;
    }
    for (const Pipeline::Event& event : pipeline.take_events()) {
        tell(event.fault);
    }
}

void ArrayRunner::run_on_card(ArrayJob& job, Prepared& prepared, CudaStream stream) {
    if (!prepared.card_stage || prepared.card != stream.device) {
        backend::cuda::refuse_capture(stream.device, stream.handle);
        prepared.card_stage.reset();
        published_ = nullptr;
        prepared.on_card = job.plan(ArrayJob::Target::on_card, false);
        prepared.card_stage = shrinking_to_fit(prepared.on_card, [&](const auto& planned) {
            return make_on_card_stage(planned, options_, stream.device);
        });
        prepared.card = stream.device;
    }
    backend::DeviceStage& stage = *prepared.card_stage;
    try {
        const std::size_t batches = job.batches(*prepared.on_card, 1);
        for (std::size_t number = 0; number < batches; ++number) {
            card_batch_.clear();
            card_batch_.on_card = true;
            const std::size_t samples = job.describe(*prepared.on_card, 1, number, card_batch_);
            monitor_->count_batch(samples, time_of([&] { stage.run(card_batch_, stream.handle); }));
            job.take(card_batch_, *monitor_);
        }
    } catch (const DeviceError& error) {
        monitor_->count_fault(error.fault());
        prepared.card_stage.reset();
        throw;
    }
    if (std::exchange(published_, &stage) != &stage) {
        const backend::StageInfo info = stage.info();
        monitor_->set_note("");
        monitor_->set_stage(info, info.host_bytes, info.device_bytes);
    }
}

} // namespace pulsecomp
