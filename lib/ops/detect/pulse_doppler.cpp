#include <pulsecomp/doppler.h>

#include "ops/cfar/map_job.h"
#include "ops/detect/live_tuner.h"

#include <fmt/core.h>

#include <mutex>

namespace pulsecomp {
namespace {

using backend::MapOperation;

/// The arguments and the result of one call.
struct Call {
    const std::byte* in;
    std::size_t pulses;
    float* maps;
    std::uint64_t first_pulse;
    LiveReferences references;
    std::optional<CudaStream> stream;
    std::span<const std::size_t> damaged = {};
    std::span<const std::uint64_t> misfires = {};
    std::vector<MapReport> reports = {};
};

/// Those intervals of a call, from `first` on, that have one tuning.
class DopplerJob final : public MapJob {
public:
    DopplerJob(const MapDesign& design, MapTuningPtr tuning, Call& call, std::size_t first,
               std::size_t intervals)
        // The plans keep their tuning alive, so no other can have its address.
        : MapJob(intervals, design.interval_samples(), std::bit_cast<std::size_t>(tuning.get()),
                 call.stream.has_value()),
          design_(design), tuning_(std::move(tuning)), call_(call), first_(first), next_(first) {}

    Seconds cpu_time_per_sample() const override { return Seconds(4e-9); }

    void take(const backend::Batch& batch, Monitor& monitor) override {
        const std::size_t count = operation_->doppler.intervals_in(batch);
        if (operation_->compress.live) {
            const std::size_t overlap = next_ > 0 ? design_.axes().pulses - design_.step() : 0;
            monitor.count_lost_pulses(
                count_lost(batch, overlap, operation_->doppler.pulses_in(count)));
        }
        for (std::size_t number = 0; number < count; ++number, ++next_) {
            for (MapReport& report : design_.read(*operation_, batch, number, design_.axes(),
                                                  damaged_in(next_), call_.stream)) {
                report.interval = next_;
                for (TargetDetection& target : report.targets) {
                    target.map = map_number(report.channel, next_);
                }
                call_.reports.push_back(std::move(report));
            }
        }
    }

private:
    /// The damaged pulses of an interval, counted from its first.
    std::vector<std::size_t> damaged_in(std::size_t interval) const {
        const std::size_t first = interval * design_.step();
        std::vector<std::size_t> damaged;
        for (auto pulse = std::ranges::lower_bound(call_.damaged, first);
             pulse != call_.damaged.end() && *pulse - first < design_.axes().pulses; ++pulse) {
            damaged.push_back(*pulse - first);
        }
        return damaged;
    }

    std::size_t map_number(std::size_t group, std::size_t interval) const {
        return group * design_.intervals(call_.pulses) + interval;
    }

    backend::OperationPtr plan_batches(std::size_t intervals, std::size_t slots,
                                       bool thorough) const override {
        return design_.plan(tuning_, intervals, slots, thorough);
    }

    std::size_t full_batch(const backend::Operation& operation) const override {
        return MapOperation::from(operation).doppler.intervals;
    }

    void describe_intervals(const backend::Operation& operation, std::size_t first,
                            std::size_t count, backend::Batch& batch) const override {
        operation_ = &MapOperation::from(operation);
        first += first_;
        const std::size_t pulse = first * design_.step();
        std::vector<const void*> channels;
        for (std::size_t channel = 0; channel < design_.options().channels; ++channel) {
            channels.push_back(call_.in + (channel * call_.pulses + pulse) * design_.pulse_bytes());
        }
        const backend::CompressPlan& plan = operation_->compress;
        const void* references =
            plan.live ? static_cast<const std::byte*>(call_.references.samples) +
                            pulse * plan.taps.live_length * size_of(plan.live->format)
                      : nullptr;
        design_.describe(*operation_,
                         {channels, references, call_.first_pulse + pulse, call_.misfires, pulse},
                         count, batch);
        for (std::size_t group = 0; call_.maps != nullptr && group < design_.groups(); ++group) {
            batch[backend::port::maps].add_part(call_.maps + map_number(group, first) *
                                                                 operation_->doppler.cells());
        }
    }

    const MapDesign& design_;
    MapTuningPtr tuning_;
    Call& call_;
    std::size_t first_;
    std::size_t next_;                                ///< The next interval to be taken.
    mutable const MapOperation* operation_ = nullptr; ///< The one that runs its batches.
};

} // namespace

class PulseDoppler::Impl {
public:
    template <class... Arguments>
    explicit Impl(const Reference& reference, const Arguments&... arguments)
        : design(arguments...), runner(design.options()) {
        if (const Live* live = reference.live()) {
            live_tuner_.emplace(design, *live, true);
        } else {
            stored_ = design.tune(*reference.filter());
        }
    }

    std::vector<MapReport> process(Call call) {
        check_references(call);
        if (call.stream) {
            check_holder(design.options().device, call.stream->device);
        }
        const std::lock_guard lock(mutex);
        const std::size_t intervals = design.intervals(call.pulses);
        if (live_tuner_) {
            live_tuner_->screen().restart();
        }
        for (std::size_t first = 0, count = intervals; first < intervals; first += count) {
            if (live_tuner_) {
                count = live_tuner_->follow(static_cast<const std::byte*>(call.references.samples) +
                                                first * design.step() * live_tuner_->row_bytes(),
                                            first * design.step(), intervals - first, call.stream);
                call.misfires = live_tuner_->screen().misfires();
                live_tuner_->pass(count);
            }
            DopplerJob job(design, tuning(), call, first, count);
            const std::size_t earlier = call.reports.size();
            runner.run(job, call.stream);
            if (live_tuner_) {
                live_tuner_->advise(std::span(call.reports).subspan(earlier));
            }
        }
        return std::move(call.reports);
    }

    /// The caller holds `mutex`.
    const MapTuningPtr& tuning() const { return live_tuner_ ? live_tuner_->tuning() : stored_; }

    const MapDesign design;
    std::mutex mutex;
    ArrayRunner runner;

private:
    void check_references(const Call& call) const {
        if (!live_tuner_ && call.references.samples != nullptr) {
            throw std::invalid_argument("references apply only to a Live reference; make the "
                                        "detector with one, or leave them out");
        }
        const std::size_t rows = call.references.samples != nullptr ? call.references.rows : 0;
        if (live_tuner_ && rows != call.pulses) {
            throw std::invalid_argument(fmt::format("a Live reference needs references with a row "
                                                    "for each of the {} pulses, but they have {}",
                                                    call.pulses, rows));
        }
    }

    MapTuningPtr stored_; ///< Null for a Live reference.
    std::optional<LiveTuner> live_tuner_;
};

PulseDoppler::PulseDoppler(const Reference& reference, std::size_t samples_per_pulse,
                           std::size_t pulses, double sample_rate, double pri,
                           const DopplerOptions& doppler, const Options& options)
    : impl_(std::make_unique<Impl>(reference, samples_per_pulse, pulses, sample_rate, pri, doppler,
                                   options)) {}
PulseDoppler::~PulseDoppler() = default;
PulseDoppler::PulseDoppler(PulseDoppler&&) noexcept = default;
PulseDoppler& PulseDoppler::operator=(PulseDoppler&&) noexcept = default;

std::vector<MapReport> PulseDoppler::operator()(const void* in, std::size_t pulses, float* maps,
                                                std::uint64_t first_pulse,
                                                LiveReferences references,
                                                std::span<const std::size_t> damaged) {
    if (!std::ranges::is_sorted(damaged)) {
        throw std::invalid_argument("damaged must list its pulses in order");
    }
    return impl_->process({static_cast<const std::byte*>(in), pulses, maps, first_pulse, references,
                           std::nullopt, damaged});
}

std::vector<MapReport> PulseDoppler::operator()(const void* in, std::size_t pulses, float* maps,
                                                std::uint64_t first_pulse, CudaStream stream,
                                                LiveReferences references) {
    return impl_->process(
        {static_cast<const std::byte*>(in), pulses, maps, first_pulse, references, stream});
}

std::size_t PulseDoppler::intervals(std::size_t pulses) const {
    return impl_->design.intervals(pulses);
}

std::size_t PulseDoppler::maps_per_interval() const {
    return impl_->design.groups();
}

const MapAxes& PulseDoppler::axes() const {
    return impl_->design.axes();
}

Cells PulseDoppler::guard() const {
    const std::lock_guard lock(impl_->mutex);
    return impl_->tuning()->guard;
}

Cells PulseDoppler::train() const {
    const std::lock_guard lock(impl_->mutex);
    return impl_->tuning()->train;
}

void PulseDoppler::expect(std::uint64_t samples) {
    const std::lock_guard lock(impl_->mutex);
    impl_->runner.expect(samples);
}

Stats PulseDoppler::stats() const {
    return impl_->runner.monitor().stats();
}

std::uint64_t PulseDoppler::faults() const {
    return impl_->runner.monitor().faults();
}

std::uint64_t PulseDoppler::lost_pulses() const {
    return impl_->runner.monitor().lost_pulses();
}

} // namespace pulsecomp
