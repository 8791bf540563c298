#include <pulsecomp/compressor.h>

#include "ops/compress/array_job.h"

namespace pulsecomp {
namespace {

const Options& checked_resident(const Options& options, const Reference& reference) {
    if (options.resident && (options.presum > 1 || options.method == Method::cufft)) {
        throw std::invalid_argument("a resident kernel cannot presum or use cuFFT; leave out "
                                    "resident, or else presum and method");
    }
    if (options.resident && reference.live() != nullptr) {
        throw std::invalid_argument(
            "a resident kernel cannot take a Live reference; leave out resident");
    }
    return options;
}

} // namespace

class Compressor::Impl {
public:
    Impl(const Reference& reference, Options given)
        : options(std::move(given)), taps(std::make_shared<backend::Taps>(
                                         without_trailing_zeros(make_taps(reference, options)))),
          runner(checked_resident(options, reference)) {}

    void run(const Shape& shape, const void* in, void* out, std::optional<CudaStream> stream) {
        const std::lock_guard lock(mutex);
        CompressJob job(shape, taps, options, runner.shapes_vary());
        job.set_arrays(in, out);
        runner.run(job, stream);
    }

    const Options options;
    const backend::TapsPtr taps;
    std::mutex mutex;
    ArrayRunner runner;
};

Compressor::Compressor(const Reference& reference, Options options)
    : impl_(std::make_unique<Impl>(reference, std::move(options))) {}
Compressor::~Compressor() = default;
Compressor::Compressor(Compressor&&) noexcept = default;
Compressor& Compressor::operator=(Compressor&&) noexcept = default;

void Compressor::operator()(const void* in, const Shape& shape, void* out) {
    impl_->run(shape, in, out, std::nullopt);
}

void Compressor::operator()(const void* in, const Shape& shape, void* out, CudaStream stream) {
    if (impl_->options.resident) {
        throw std::invalid_argument("resident is for arrays in host memory; leave it out for an "
                                    "array that is already on the GPU");
    }
    impl_->run(shape, in, out, stream);
}

std::size_t Compressor::bins(const Shape& shape) const {
    return CompressJob(shape, impl_->taps, impl_->options).bins();
}

std::size_t Compressor::output_count(const Shape& shape) const {
    return CompressJob(shape, impl_->taps, impl_->options).output_count();
}

std::size_t Compressor::look_behind() const {
    return impl_->taps->lead;
}

std::size_t Compressor::look_ahead() const {
    return impl_->taps->shape.length - 1 - impl_->taps->lead;
}

void Compressor::expect(std::uint64_t samples) {
    const std::lock_guard lock(impl_->mutex);
    impl_->runner.expect(samples);
}

void Compressor::watch(FaultWatcher watcher) {
    const std::lock_guard lock(impl_->mutex);
    impl_->runner.watch(std::move(watcher));
}

Stats Compressor::stats() const {
    return impl_->runner.monitor().stats();
}

std::uint64_t Compressor::faults() const {
    return impl_->runner.monitor().faults();
}

std::uint64_t Compressor::lost_pulses() const {
    return impl_->runner.monitor().lost_pulses();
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
