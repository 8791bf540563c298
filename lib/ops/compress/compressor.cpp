#include <pulsecomp/compressor.h>

#include "core/timing.h"
#include "ops/compress/array_job.h"
#include "runtime/placement.h"
#include "runtime/self_test.h"
#include "runtime/stages.h"
#include "waveform/padding.h"

#include <list>

namespace pulsecomp {
namespace {

using backend::Seconds;

constexpr std::size_t kept_shapes = 4;
/// Samples of a job on which "auto" times each device.
constexpr std::size_t race_samples = std::size_t{1} << 25;

} // namespace

class Compressor::Impl {
    /// A pipeline with the plan that it was made for.
    struct Route {
        backend::Plan plan;
        std::unique_ptr<Pipeline> pipeline;
    };

    /// All that has been prepared for one shape of job.
    struct Prepared {
        ArrayJob::Key key{};
        Route cpu;
        Route gpu;
        /// What "auto" settled on; it has not while this is automatic.
        Device::Kind winner = Device::Kind::automatic;
        Seconds cpu_time{0};
        Seconds fastest_call = Seconds::max();

        backend::Plan device_plan;
        std::unique_ptr<backend::DeviceStage> device_stage;
        int device = 0;
    };

public:
    Impl(const Filter& filter, Options given)
        : options(std::move(given)), taps(without_trailing_zeros(make_taps(filter, options))) {
        if (options.resident && (options.presum > 1 || options.method == Method::cufft)) {
            throw std::invalid_argument("a resident kernel cannot presum or use cuFFT; leave out "
                                        "resident, or else presum and method");
        }
        if (options.device.kind == Device::Kind::cuda) {
            backend::cuda::require(options.device.index);
        }
        if (options.device.kind == Device::Kind::automatic) {
            monitor->set_note("The work so far is too little to repay starting a GPU.");
        }
        monitor->set_stage({options.device, "", ""}, 0, 0);
    }

    void run(const ArrayJob& job, const void* in, void* out) {
        const std::lock_guard lock(mutex_);
        Prepared& prepared = find(job);
        if (prepared.winner == Device::Kind::automatic && gpu_may_pay(job, prepared)) {
            race(job, prepared, in, out);
        }
        const bool on_gpu = prepared.winner == Device::Kind::cuda && gpu_takes(job, prepared);
        const Route& route = on_gpu ? gpu_route(job, prepared) : cpu_route(job, prepared);
        if (std::exchange(published_, route.pipeline.get()) != route.pipeline.get()) {
            route.pipeline->publish();
        }
        const Seconds time = time_of([&] { job.run(*route.pipeline, route.plan, in, out); });
        if (!on_gpu) {
            prepared.cpu_time += time;
            prepared.fastest_call = std::min(prepared.fastest_call, time);
        }
    }

    void enqueue(const ArrayJob& job, const void* in, void* out, CudaStream stream) {
        check_holder(options.device, stream.device);
        if (options.resident) {
            throw std::invalid_argument("resident is for arrays in host memory; leave it out for "
                                        "an array that is already on the GPU");
        }
        const std::lock_guard lock(mutex_);
        Prepared& prepared = find(job);
        if (!prepared.device_stage || prepared.device != stream.device) {
            backend::cuda::refuse_capture(stream.device, stream.handle);
            prepare_device(job, prepared, stream.device);
        }
        backend::DeviceStage& stage = *prepared.device_stage;
        if (std::exchange(published_, &stage) != &stage) {
            const backend::StageInfo info = stage.info();
            monitor->set_note("");
            monitor->set_stage(info, info.host_bytes, info.device_bytes);
        }
        try {
            monitor->count_batch(
                job.work(),
                time_of([&] { job.enqueue(stage, prepared.device_plan, in, out, stream.handle); }));
        } catch (const DeviceError& error) {
            monitor->count_fault(error.fault());
            prepared.device_stage.reset();
            throw;
        }
    }

    void expect(std::uint64_t samples) {
        const std::lock_guard lock(mutex_);
        expected_ = samples;
    }

    const Options options;
    const backend::Taps taps;
    const std::shared_ptr<Monitor> monitor = std::make_shared<Monitor>();
    /// Set once more shapes have come than are kept. From then on, nearby lengths share a plan.
    std::atomic<bool> lengths_vary{false};

private:
    Prepared& find(const ArrayJob& job) {
        const auto found = std::ranges::find(shapes_, job.key(), &Prepared::key);
        if (found != shapes_.end()) {
            shapes_.splice(shapes_.begin(), shapes_, found);
            return shapes_.front();
        }
        lengths_vary = lengths_vary || shapes_.size() == kept_shapes;
        shapes_.resize(std::min(shapes_.size(), kept_shapes - 1));
        published_ = nullptr;
        Prepared& added = shapes_.emplace_front();
        added.key = job.key();
        added.winner = options.device.kind;
        return added;
    }

    Route make_route(const ArrayJob& job, const backend::Plan& plan,
                     std::unique_ptr<backend::Stage> gpu) {
        published_ = nullptr;
        const auto make_cpu = [this, plan, range = job.tap_range()] {
            return make_cpu_stage(plan, slice(taps, range));
        };
        return {plan,
                std::make_unique<Pipeline>(std::move(gpu), make_cpu, plan.slots, options, monitor)};
    }

    const Route& cpu_route(const ArrayJob& job, Prepared& prepared) {
        if (!prepared.cpu.pipeline) {
            prepared.cpu = make_route(job, job.cpu_plan(), nullptr);
        }
        return prepared.cpu;
    }

    const Route& gpu_route(const ArrayJob& job, Prepared& prepared) {
        if (!prepared.gpu.pipeline) {
            backend::Plan plan = job.gpu_plan();
            auto stage = fit_gpu_stage(plan, slice(taps, job.tap_range()), options, false);
            prepared.gpu = make_route(job, plan, std::move(stage));
        }
        return prepared.gpu;
    }

    /// Once the GPU has worked, failing to prepare it for a new shape is a fault like any other.
    bool gpu_takes(const ArrayJob& job, Prepared& prepared) {
        try {
            gpu_route(job, prepared);
            return gpu_has_worked_ = true;
        } catch (const DeviceError& error) {
            if (!gpu_has_worked_ || options.on_fault == OnFault::stop) {
                throw;
            }
            monitor->count_fault(error.fault());
            prepared.winner = error.fault().sticky ? Device::Kind::cpu : prepared.winner;
            return false;
        }
    }

    void prepare_device(const ArrayJob& job, Prepared& prepared, int device) {
        const backend::Taps used = slice(taps, job.tap_range());
        prepared.device_plan = job.device_plan();
        auto stage = backend::cuda::make_device_stage(prepared.device_plan, used, device);
        // The same kernels, on no more data than a few segments.
        backend::Plan sample = prepared.device_plan;
        sample.rows = std::min<std::size_t>(sample.rows, sample.span() < 65536 ? 3 : 1);
        const std::size_t hop = stage->info().hop;
        sample.bins =
            std::min(sample.bins, hop + (sample.stream ? 1024 : (sample.bins - 1) % hop + 1));
        const KnownAnswer test(sample, used);
        stage->run_from_host(test.batch(), self_test_deadline(options));
        test.check();
        prepared.device_stage = std::move(stage);
        prepared.device = device;
        published_ = nullptr;
    }

    /// Whether the CPU has spent, or will spend, longer than setting a GPU up takes.
    bool gpu_may_pay(const ArrayJob& job, const Prepared& prepared) const {
        const Seconds set_up(backend::cuda::started() ? 0.002 : 0.5);
        const Seconds quickest_launch(options.resident ? 5e-6 : 12e-6);
        const Seconds per_sample(1.5e-9 /
                                 static_cast<double>(backend::cpu::thread_count(options.threads)));
        const Seconds to_come =
            per_sample * static_cast<double>(std::max<std::uint64_t>(job.work(), expected_));
        if (to_come > Seconds(2)) {
            return true;
        }
        return expected_ == 0 && prepared.cpu_time > set_up &&
               prepared.fastest_call > quickest_launch;
    }

    /// Settles "auto" by timing both devices on the first part of the job itself.
    void race(const ArrayJob& job, Prepared& prepared, const void* in, void* out) {
        prepared.winner = faster_device(*monitor, [&](Device::Kind kind) {
            const Route& route =
                kind == Device::Kind::cuda ? gpu_route(job, prepared) : cpu_route(job, prepared);
            return best_time([&] { job.run(*route.pipeline, route.plan, in, out, race_samples); });
        });
        (prepared.winner == Device::Kind::cuda ? prepared.cpu : prepared.gpu) = {};
    }

    std::mutex mutex_;
    std::list<Prepared> shapes_;
    const void* published_ = nullptr;
    std::uint64_t expected_ = 0;
    bool gpu_has_worked_ = false;
};

Compressor::Compressor(const Filter& reference, Options options)
    : impl_(std::make_unique<Impl>(reference, std::move(options))) {}
Compressor::~Compressor() = default;
Compressor::Compressor(Compressor&&) noexcept = default;
Compressor& Compressor::operator=(Compressor&&) noexcept = default;

void Compressor::operator()(const void* in, const Shape& shape, void* out) {
    if (const ArrayJob job(shape, impl_->taps, impl_->options, impl_->lengths_vary);
        job.output_count() > 0) {
        impl_->run(job, in, out);
    }
}

void Compressor::operator()(const void* in, const Shape& shape, void* out, CudaStream stream) {
    if (const ArrayJob job(shape, impl_->taps, impl_->options, impl_->lengths_vary);
        job.output_count() > 0) {
        impl_->enqueue(job, in, out, stream);
    }
}

std::size_t Compressor::bins(const Shape& shape) const {
    return ArrayJob(shape, impl_->taps, impl_->options).bins();
}

std::size_t Compressor::output_count(const Shape& shape) const {
    return ArrayJob(shape, impl_->taps, impl_->options).output_count();
}

std::size_t Compressor::look_behind() const {
    return impl_->taps.lead;
}

std::size_t Compressor::look_ahead() const {
    return impl_->taps.shape.length - 1 - impl_->taps.lead;
}

void Compressor::expect(std::uint64_t samples) {
    impl_->expect(samples);
}

Stats Compressor::stats() const {
    return impl_->monitor->stats();
}

std::uint64_t Compressor::faults() const {
    return impl_->monitor->faults();
}

std::vector<Sample> compress(const std::vector<Sample>& x, const Filter& reference,
                             Options options) {
    if (options.input_format != InputFormat::cf32 || options.output != Output::complex) {
        throw std::invalid_argument("compress() on a vector has cf32 input and complex output; "
                                    "use a Compressor for the other forms");
    }
    Compressor compressor(reference, std::move(options));
    const Shape shape{x.size()};
    std::vector<Sample> y(compressor.output_count(shape));
    compressor(x.data(), shape, y.data());
    return y;
}

} // namespace pulsecomp
