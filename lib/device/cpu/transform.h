#pragma once

#include "device/cpu/vector_kernels.h"
#include "device/fftw.h"

namespace pulsecomp::backend::cpu {

/// Circular convolution by FFTs of a power of two. As on the GPU, nothing is reordered. Real and
/// imaginary parts lie in separate vectors, and each piece of the spectrum is filtered and turned
/// back while it is in the cache. Any number of threads may run it.
class Transform {
public:
    /// Roughly, in nanoseconds, for a whole convolution. It slows as it outgrows each cache.
    static double convolution_time(std::size_t size);

    /// With the widest kernels that suit `size`, which is at least 16.
    explicit Transform(std::size_t size);
    /// `size` is at least the square of the kernels' lanes.
    Transform(std::size_t size, const VectorKernels& kernels);

    std::size_t size() const { return size_; }

    /// Puts a spectrum that is in natural order into this transform's order.
    void arrange(const std::vector<std::complex<double>>& natural, Sample* filter) const;

    // `points` and `spectrum` are AlignedSamples of size(), in a layout of this class's own.

    /// Pads with zeros.
    void load(const Sample* samples, std::size_t count, Sample* points) const {
        kernels_.load(samples, count, points, size_);
    }
    void store(const Sample* points, Sample* samples, std::size_t count) const {
        kernels_.store(points, samples, count);
    }
    void store_magnitudes(const Sample* points, float* magnitudes, std::size_t count) const {
        kernels_.store_magnitudes(points, magnitudes, count);
    }
    /// Multiplies the first `count` points by `weights`, unless that is null. Returns the sum of
    /// their powers, each times its weight and, if `weigh_twice`, times that again.
    double weigh(Sample* points, const float* weights, std::size_t count, bool weigh_twice) const {
        return kernels_.weigh(points, weights, count, weigh_twice);
    }
    void scale(Sample* points, Sample factor) const { kernels_.scale(points, size_, factor); }
    /// Makes a spectrum into the filter `conj(spectrum) * factor * fixed`, which correlates with
    /// it.
    void to_filter(Sample* spectrum, float factor, const Sample* fixed) const {
        kernels_.to_filter(spectrum, size_, factor, fixed);
    }
    void forward(Sample* points, Upcoming& upcoming) const {
        descend({points, nullptr, nullptr, upcoming}, 0, 0);
    }
    /// The inverse of `spectrum * filter`.
    void inverse(Sample* spectrum, const Sample* filter, Sample* points, Upcoming& upcoming) const {
        descend({spectrum, filter, points, upcoming}, 0, 0);
    }
    /// Both, in place.
    void convolve(Sample* points, const Sample* filter, Upcoming& upcoming) const {
        descend({points, filter, points, upcoming}, 0, 0);
    }

private:
    /// One level of sub-transforms, each of `length` points.
    struct Level {
        std::size_t length;
        int radix_bits;
        std::vector<Sample> twiddles;
    };
    /// It goes forward unless `from` and `to` are different buffers, and back if there is a filter.
    struct Run {
        Sample* from;
        const Sample* filter;
        Sample* to;
        Upcoming& upcoming;
    };

    void descend(const Run& run, std::size_t level, std::size_t first) const;

    std::size_t size_;
    const VectorKernels& kernels_;
    std::vector<Level> levels_;
    std::vector<std::uint32_t> bins_; ///< The lowest bin that each cell leads to.
    AlignedSamples twiddles_;         ///< For the pass across the lanes.
};

} // namespace pulsecomp::backend::cpu
