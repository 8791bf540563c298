#pragma once

#include <pulsecomp/sample.h>

#include <complex>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

struct fftwf_plan_s;

namespace pulsecomp::backend {

/// FFTW's planner and wisdom are global. Where other code guards them with its own mutex, as
/// gr-fft does, pass the way to take that mutex, and we plan under it too.
void share_fftw_planner(void (*lock)(), void (*unlock)());

/// Uninitialised samples, aligned for FFTW and VOLK. Pages cost nothing until they are touched.
class AlignedSamples {
public:
    AlignedSamples() = default;
    explicit AlignedSamples(std::size_t count);

    Sample* data() const { return data_.get(); }

private:
    struct Free {
        void operator()(Sample* samples) const;
    };
    std::unique_ptr<Sample, Free> data_;
};

enum class Direction { forward = -1, inverse = 1 };

/// An unnormalised FFT that any number of threads may run at once. Each shape is planned once in
/// a process.
class Fft {
public:
    /// One contiguous transform, out of place. `thorough` plans by measuring, which takes about
    /// 0.1 s.
    Fft(std::size_t size, Direction direction, bool thorough);

    /// Both pointers must be aligned for FFTW.
    void operator()(const Sample* in, Sample* out) const;

private:
    fftwf_plan_s* plan_;
};

/// The forward FFT in double precision, in place.
void fft(std::vector<std::complex<double>>& values);

/// For each row of `length` values in `filters`, calls `take(row, spectrum)` with the `size`
/// values, in natural order, by which to multiply an FFT so that its unnormalised inverse is the
/// correlation.
void for_each_spectrum(
    std::span<const std::complex<double>> filters, std::size_t length, std::size_t size,
    const std::function<void(std::size_t, const std::vector<std::complex<double>>&)>& take);

} // namespace pulsecomp::backend
