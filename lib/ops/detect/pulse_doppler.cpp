#include <pulsecomp/doppler.h>

#include "ops/detect/map_design.h"
#include "ops/detect/map_runner.h"

namespace pulsecomp {

class PulseDoppler::Impl {
public:
    template <class... Arguments>
    explicit Impl(const Arguments&... arguments)
        : design(arguments...),
          runner(std::bind_front(&MapDesign::plan, &design, std::cref(*design.tuning())),
                 design.tuning()->taps, design.options()) {}

    template <class... Stream>
    std::vector<MapReport> process(const void* in, std::size_t pulses, float* maps,
                                   std::uint64_t first_pulse, Stream... stream) {
        const MapDesign::Tuning& tuning = *design.tuning();
        const std::size_t channels = design.options().channels;
        const std::size_t intervals = design.intervals(pulses);
        const std::size_t cells = design.axes().pulses * design.axes().bins;
        const std::size_t pulse_bytes =
            design.samples_per_pulse() * size_of(design.options().input_format);

        const auto describe = [&](std::size_t first, std::size_t count, backend::Batch& batch) {
            const std::size_t pulse = first * design.step();
            batch.in.clear();
            for (std::size_t channel = 0; channel < channels; ++channel) {
                batch.in.push_back(static_cast<const std::byte*>(in) +
                                   (channel * pulses + pulse) * pulse_bytes);
            }
            design.describe(tuning.taps, count, first_pulse + pulse, batch);
            for (std::size_t group = 0; maps != nullptr && group < design.groups(); ++group) {
                batch.out.push_back(maps + (group * intervals + first) * cells);
            }
        };
        std::vector<MapReport> reports;
        const auto take = [&](std::size_t interval, std::size_t group,
                              const backend::Report& found) {
            MapReport& report = reports.emplace_back(design.read(found, tuning, design.axes()));
            report.interval = interval;
            report.channel = group;
            for (TargetDetection& target : report.targets) {
                target.map = group * intervals + interval;
            }
        };
        const std::lock_guard lock(mutex);
        runner.run(
            {intervals, channels * design.step() * design.samples_per_pulse(), describe, take},
            stream...);
        return reports;
    }

    const MapDesign design;
    std::mutex mutex;
    MapRunner runner;
};

PulseDoppler::PulseDoppler(const Filter& reference, std::size_t samples_per_pulse,
                           std::size_t pulses, double sample_rate, double pri,
                           const DopplerOptions& doppler, const Options& options)
    : impl_(std::make_unique<Impl>(reference, samples_per_pulse, pulses, sample_rate, pri, doppler,
                                   options)) {}
PulseDoppler::~PulseDoppler() = default;
PulseDoppler::PulseDoppler(PulseDoppler&&) noexcept = default;
PulseDoppler& PulseDoppler::operator=(PulseDoppler&&) noexcept = default;

std::vector<MapReport> PulseDoppler::operator()(const void* in, std::size_t pulses, float* maps,
                                                std::uint64_t first_pulse) {
    return impl_->process(in, pulses, maps, first_pulse);
}

std::vector<MapReport> PulseDoppler::operator()(const void* in, std::size_t pulses, float* maps,
                                                std::uint64_t first_pulse, CudaStream stream) {
    return impl_->process(in, pulses, maps, first_pulse, stream);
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
    return impl_->design.tuning()->guard;
}

Cells PulseDoppler::train() const {
    return impl_->design.tuning()->train;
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

} // namespace pulsecomp
