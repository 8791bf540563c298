#include "runtime/pipeline.h"

#include "runtime/stages.h"

#include <fmt/core.h>

namespace pulsecomp {

using backend::Progress;

Pipeline::Pipeline(backend::OperationPtr operation, std::unique_ptr<backend::Stage> gpu,
                   std::unique_ptr<backend::Stage> cpu, const Options& options,
                   std::shared_ptr<Monitor> monitor)
    : operation_(std::move(operation)), slots_(operation_->slots), gpu_(std::move(gpu)),
      cpu_(std::move(cpu)), on_fault_(options.on_fault), deadline_(options.deadline),
      monitor_(std::move(monitor)) {
    if (!gpu_) {
        prepare_cpu();
    }
    info_ = (gpu_ ? gpu_ : cpu_)->info();
}

Pipeline::~Pipeline() {
    abandon();
}

void Pipeline::prepare_cpu() {
    if (!cpu_) {
        cpu_ = make_cpu_stage(*operation_);
    }
}

void Pipeline::publish() const {
    const backend::StageInfo gpu = gpu_ ? gpu_->info() : backend::StageInfo();
    const backend::StageInfo cpu = cpu_ ? cpu_->info() : backend::StageInfo();
    monitor_->set_stage(gpu_ && !on_fallback_ ? gpu : cpu, gpu.host_bytes + cpu.host_bytes,
                        gpu.device_bytes);
}

std::function<void()> Pipeline::retune(const std::any& coefficients) {
    return [this, cpu = cpu_->retune(coefficients),
            gpu = gpu_ ? gpu_->retune(coefficients) : nullptr] {
        cpu();
        install_on_gpu_ = gpu;
        gpu_needs_install_ = static_cast<bool>(gpu);
    };
}

/// A copy into the output cannot be called back, so it gets far longer than a kernel does.
Seconds Pipeline::patience() const {
    return std::max(Seconds(5), 2 * deadline_);
}

/// Try again at once after a lone fault, and ever more rarely while faults follow each other.
void Pipeline::back_off() {
    retry_at_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(back_off_);
    back_off_ = std::clamp(2 * back_off_, Seconds(1e-4), Seconds(10));
}

void Pipeline::await_gpu(const Fault& fault, const Options& options) {
    monitor_->count_fault(fault);
    untold_fault_ = fault;
    if (!fault.sticky) {
        make_late_gpu_ = [operation = operation_, options] {
            return make_gpu_stage(*operation, options, true);
        };
    }
    on_fallback_ = true;
    back_off_ = Seconds(0.1); // Each try allocates and self-tests.
}

void Pipeline::try_late_gpu() {
    if (!late_gpu_.valid()) {
        if (Clock::now() >= retry_at_) {
            late_gpu_ = std::async(std::launch::async, make_late_gpu_);
        }
    } else if (late_gpu_.wait_for(Seconds(0)) == std::future_status::ready) {
        try {
            gpu_ = late_gpu_.get();
            make_late_gpu_ = nullptr;
        } catch (const std::exception&) {
            back_off();
        }
    }
}

bool Pipeline::gpu_ready() {
    if (make_late_gpu_) {
        try_late_gpu();
    }
    if (sticky_fault_ && on_fault_ == OnFault::stop) {
        throw DeviceError(*sticky_fault_);
    }
    if (!gpu_ || sticky_fault_) {
        return false;
    }
    if (gpu_abandoned_) {
        const bool may_wait = on_fault_ == OnFault::cpu;
        if (may_wait && Clock::now() < retry_at_) {
            return false;
        }
        const auto give_up = Clock::now() + deadline_;
        while (!gpu_->recover()) {
            if (may_wait) {
                return false;
            }
            if (Clock::now() > give_up) {
                throw DeviceError({"kernel", "earlier work has still not finished",
                                   "The GPU is stalled or kept busy by another program."});
            }
            gpu_->wait(0, deadline_);
        }
        gpu_abandoned_ = false;
    }
    if (gpu_needs_install_) {
        install_on_gpu_();
        gpu_needs_install_ = false;
    }
    return true;
}

backend::Batch& Pipeline::next() {
    backend::Batch& batch = slot(submitted_).batch;
    batch.clear();
    return batch;
}

void Pipeline::submit(std::uint64_t samples) {
    const std::size_t index = submitted_++ % slots_.size();
    Slot& added = slots_[index];
    added.samples = samples;
    added.submitted = Clock::now();
    added.delivering.reset();
    if (untold_fault_) {
        events_.push_back({std::exchange(untold_fault_, std::nullopt), submitted_ - 1});
    }
    added.on_gpu = true; // so that a fault from here on redoes it
    try {
        added.on_gpu = gpu_ready();
        if (!added.on_gpu) {
            prepare_cpu();
        }
        stage(added).submit(index, added.batch);
    } catch (const DeviceError& error) {
        fail_over(error.fault());
    }
}

bool Pipeline::oldest_is_done() {
    Slot& oldest = slot(finished_);
    // Read the clock first: a process that is suspended here must not blame the GPU.
    const auto now = Clock::now();
    const Seconds age = now - std::max(oldest.submitted, last_finish_);
    const Progress progress = stage(oldest).advance(finished_ % slots_.size());
    if (oldest.on_gpu && progress == Progress::computing && age > deadline_) {
        throw DeviceError({"kernel",
                           fmt::format("a batch passed its deadline of {} s", deadline_.count()),
                           "The GPU is stalled or kept busy by another program; raise deadline if "
                           "it is only slow."});
    }
    if (progress == Progress::delivering && !oldest.delivering) {
        oldest.delivering = Clock::now();
    } else if (progress == Progress::delivering && now - *oldest.delivering > deadline_) {
        throw DeviceError({"download", "the copy of a result did not finish",
                           "The link to the GPU has stalled."});
    }
    // Start the later batches' copies too, so that the link never idles.
    Progress later = progress;
    for (std::uint64_t batch = finished_ + 1;
         later == Progress::delivering && batch < submitted_ && slot(batch).on_gpu; ++batch) {
        later = gpu_->advance(batch % slots_.size());
    }
    return progress == Progress::done;
}

const backend::Batch* Pipeline::poll() {
    try {
        if (in_flight() == 0 || !oldest_is_done()) {
            return nullptr;
        }
    } catch (const DeviceError& error) {
        fail_over(error.fault());
        return nullptr;
    }
    const Slot& done = slot(finished_);
    if (done.on_gpu) {
        back_off_ = {};
        if (std::exchange(on_fallback_, false)) {
            events_.push_back({std::nullopt, finished_});
            publish();
        }
    }
    ++finished_;
    last_finish_ = Clock::now();
    monitor_->count_batch(done.samples, last_finish_ - done.submitted);
    return &done.batch;
}

void Pipeline::wait() {
    const Slot& oldest = slot(finished_);
    stage(oldest).wait(finished_ % slots_.size(),
                       Clock::now() - std::max(oldest.submitted, last_finish_));
}

const backend::Batch& Pipeline::finish() {
    for (;; wait()) {
        if (const backend::Batch* batch = poll()) {
            return *batch;
        }
    }
}

void Pipeline::fail_over(const Fault& fault) {
    std::uint64_t first = finished_;
    while (first + 1 < submitted_ && !slot(first).on_gpu) {
        ++first;
    }
    monitor_->count_fault(fault);
    if (fault.sticky) {
        sticky_fault_ = fault;
    }
    gpu_abandoned_ = true;
    gpu_needs_install_ = static_cast<bool>(install_on_gpu_);
    back_off();

    const bool output_is_safe = gpu_->abandon(patience());
    if (!output_is_safe || on_fault_ == OnFault::stop) {
        if (cpu_) {
            cpu_->abandon(patience());
        }
        finished_ = submitted_;
        throw DeviceError(output_is_safe
                              ? fault
                              : Fault{"download", "a copy into the output has stalled",
                                      "It could still land, so the work cannot be redone. It began "
                                      "with " +
                                          fault.message(),
                                      fault.sticky});
    }
    prepare_cpu();
    for (std::uint64_t batch = first; batch < submitted_; ++batch) {
        if (std::exchange(slot(batch).on_gpu, false)) {
            cpu_->submit(batch % slots_.size(), slot(batch).batch);
        }
    }
    on_fallback_ = true;
    events_.push_back({fault, first});
    publish();
}

void Pipeline::abandon() noexcept {
    if (in_flight() == 0) {
        return;
    }
    if (gpu_) {
        gpu_->abandon(patience());
        gpu_abandoned_ = true;
    }
    if (cpu_) {
        cpu_->abandon(patience());
    }
    finished_ = submitted_;
}

} // namespace pulsecomp
