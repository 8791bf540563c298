#pragma once

#include "runtime/placement.h"

#include <pulsecomp/compressor.h>

#include <list>

namespace pulsecomp {

/// One call on arrays, as an operation describes it to the ArrayRunner: how to plan for it, how to
/// cut it into batches, and what to do with each one's reports.
class ArrayJob {
public:
    enum class Target { cpu, gpu, on_card };
    /// All that a plan depends on.
    using Key = std::array<std::size_t, 6>;

    virtual ~ArrayJob() = default;

    virtual Key key() const = 0;
    /// Whether the plans that were made for a job with this key suit this one too.
    virtual bool suits(const Key& planned) const { return planned == key(); }
    /// `thorough` allows planning that takes long.
    virtual backend::OperationPtr plan(Target target, bool thorough) const = 0;

    /// The size of the job, and roughly what each of those samples costs one core.
    virtual std::size_t samples() const = 0;
    virtual Seconds cpu_time_per_sample() const = 0;

    /// `operation` is one of its plans, and `hop` is that of the stage which runs it.
    virtual std::size_t batches(const backend::Operation& operation, std::size_t hop) const = 0;
    /// Fills in a cleared batch. Returns the samples that it adds to the statistics.
    virtual std::size_t describe(const backend::Operation& operation, std::size_t hop,
                                 std::size_t number, backend::Batch& batch) const = 0;
    /// Reads the reports of each finished batch, in order.
    virtual void take(const backend::Batch& batch, Monitor& monitor) = 0;
};

/// Runs array jobs on whichever device the options and the job call for, with failover. It keeps
/// the stages for the last few shapes. monitor() is for any thread; one at a time calls the rest.
class ArrayRunner {
public:
    /// Throws DeviceError if the options name a GPU that cannot be used.
    explicit ArrayRunner(Options options);

    /// For host memory, or with `stream` for memory on its card.
    void run(ArrayJob& job, std::optional<CudaStream> stream);

    /// As Compressor::expect().
    void expect(std::uint64_t samples) { expected_ = samples; }
    /// As Compressor::watch().
    void watch(FaultWatcher watcher) { watcher_ = std::move(watcher); }
    /// Whether more shapes have come than are kept.
    bool shapes_vary() const { return shapes_vary_; }
    const Monitor& monitor() const { return *monitor_; }

private:
    /// All that has been prepared for one shape of job.
    struct Prepared {
        ArrayJob::Key key{};
        std::unique_ptr<Pipeline> cpu;
        std::unique_ptr<Pipeline> gpu;
        /// What "auto" settled on; it has not while this is automatic.
        Device::Kind winner = Device::Kind::automatic;
        CpuRecord record;

        backend::OperationPtr on_card;
        std::unique_ptr<backend::DeviceStage> card_stage;
        int card = 0;
    };

    Prepared& find(const ArrayJob& job);
    Seconds cpu_estimate(const ArrayJob& job) const;
    Pipeline& pipeline_for(const ArrayJob& job, Prepared& prepared, Device::Kind kind);
    void tell(const std::optional<Fault>& fault);
    bool gpu_takes(const ArrayJob& job, Prepared& prepared);
    void run_in_host_memory(ArrayJob& job, Prepared& prepared);
    void run_through(Pipeline& pipeline, ArrayJob& job, bool racing);
    void run_on_card(ArrayJob& job, Prepared& prepared, CudaStream stream);

    Options options_;
    std::shared_ptr<Monitor> monitor_ = std::make_shared<Monitor>();
    std::list<Prepared> shapes_; ///< The latest first.
    bool shapes_vary_ = false;
    const void* published_ = nullptr; ///< The pipeline or stage that the monitor describes.
    std::uint64_t expected_ = 0;
    bool gpu_has_worked_ = false;
    bool gpu_is_lost_ = false;
    FaultWatcher watcher_;
    backend::Batch card_batch_;
};

} // namespace pulsecomp
