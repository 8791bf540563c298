#pragma once

#include "device/stage.h"
#include "runtime/monitor.h"

#include <future>
#include <optional>
#include <utility>

namespace pulsecomp {

/// Keeps batches in flight on a stage, and finishes them in order. When the GPU fails it redoes
/// the unfinished ones on the CPU, and goes back to the GPU once that has recovered.
/// One thread at a time drives it; retune() is for any thread.
class Pipeline {
public:
    /// Something that the user should hear of.
    struct Event {
        std::optional<Fault> fault; ///< Empty when work has returned to the GPU.
        std::uint64_t batch = 0;    ///< The first batch that it concerns, counted from 0.
    };

    /// The stages are `operation`'s. Either may be null: the CPU's is then made when it is first
    /// needed.
    Pipeline(backend::OperationPtr operation, std::unique_ptr<backend::Stage> gpu,
             std::unique_ptr<backend::Stage> cpu, const Options& options,
             std::shared_ptr<Monitor> monitor);
    ~Pipeline();

    /// For a pipeline whose GPU stage could not be made. It tells of `fault` at the next batch and,
    /// unless that is sticky, keeps trying the card of `options` on another thread. Do not retune()
    /// it.
    void await_gpu(const Fault& fault, const Options& options);

    /// What its stages were made for. retune() does not change it.
    const backend::Operation& operation() const { return *operation_; }
    const backend::OperationPtr& shared_operation() const { return operation_; }
    /// The stage that is preferred, whether or not it is working now.
    const backend::StageInfo& info() const { return info_; }
    /// Tells the monitor which stage is working and what memory is held.
    void publish() const;

    /// As Stage::retune(), for both stages. The CPU's must exist.
    std::function<void()> retune(const std::any& coefficients);

    std::size_t in_flight() const { return submitted_ - finished_; }
    bool full() const { return in_flight() == slots_.size(); }
    /// Batches submitted so far, which is the number of the next one.
    std::uint64_t submitted() const { return submitted_; }

    /// A cleared batch, to fill in before submit().
    backend::Batch& next();

    // These three throw DeviceError if work cannot go on: under OnFault::stop, or when a copy
    // into the output has stalled. Nothing is in flight after that.

    /// `samples` is what the batch adds to the statistics.
    void submit(std::uint64_t samples);
    /// Returns the oldest batch if it has finished, valid until the next call to next().
    const backend::Batch* poll();
    /// Waits for the oldest batch to finish, and returns it.
    const backend::Batch& finish();

    /// Passes a short time while batches are in flight.
    void wait();
    /// Drops the batches in flight, and waits until their output can no longer be written.
    void abandon() noexcept;

    std::vector<Event> take_events() { return std::exchange(events_, {}); }

private:
    struct Slot {
        backend::Batch batch;
        std::uint64_t samples = 0;
        Clock::time_point submitted;
        std::optional<Clock::time_point> delivering;
        bool on_gpu = false;
    };

    Slot& slot(std::uint64_t batch) { return slots_[batch % slots_.size()]; }
    backend::Stage& stage(const Slot& slot) { return slot.on_gpu ? *gpu_ : *cpu_; }
    void prepare_cpu();
    bool gpu_ready();
    void try_late_gpu();
    void back_off();
    bool oldest_is_done();
    void fail_over(const Fault& fault);
    Seconds patience() const;

    backend::OperationPtr operation_;
    std::vector<Slot> slots_;
    std::unique_ptr<backend::Stage> gpu_;
    std::unique_ptr<backend::Stage> cpu_;
    backend::StageInfo info_;
    OnFault on_fault_;
    Seconds deadline_;
    std::shared_ptr<Monitor> monitor_;

    std::uint64_t submitted_ = 0;
    std::uint64_t finished_ = 0;
    Clock::time_point last_finish_;
    std::vector<Event> events_;

    std::function<void()> install_on_gpu_; ///< The latest, in case a fault spoils it.
    bool gpu_needs_install_ = false;
    bool gpu_abandoned_ = false;
    bool on_fallback_ = false;
    std::optional<Fault> sticky_fault_;
    std::optional<Fault> untold_fault_;
    std::function<std::unique_ptr<backend::Stage>()> make_late_gpu_;
    std::future<std::unique_ptr<backend::Stage>> late_gpu_;
    Seconds back_off_{0};
    Clock::time_point retry_at_;
};

} // namespace pulsecomp
