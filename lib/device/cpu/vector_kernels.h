#pragma once

#include <pulsecomp/sample.h>

#include <array>
#include <cstddef>
#include <span>

namespace pulsecomp::backend::cpu {

/// Memory that will be wanted soon. The kernels fetch a few lines of it at each butterfly, so that
/// the wait for them passes during the arithmetic.
struct Upcoming {
    struct Range {
        const std::byte* next = nullptr;
        const std::byte* end = nullptr;
    };
    Range input, output;
};

/// The steps of a Transform, compiled for one instruction set. They work on cells: the real parts
/// of `lanes` neighbouring points, and then their imaginary parts, aligned to their size.
struct VectorKernels {
    /// Butterflies of cells that lie `gap` apart, in `parts` sub-transforms one after another.
    /// Each part has `radix` twiddles. The first pass has none.
    using Pass = void (*)(Sample* cells, std::size_t parts, std::size_t gap, const Sample* twiddles,
                          Upcoming&);

    std::size_t lanes;
    /// Makes `size` points from `count` samples and zeros.
    void (*load)(const Sample* samples, std::size_t count, Sample* cells, std::size_t size);
    void (*store)(const Sample* cells, Sample* samples, std::size_t count);
    void (*store_magnitudes)(const Sample* cells, float* magnitudes, std::size_t count);
    // These three are described in Transform.
    double (*weigh)(Sample* cells, const float* weights, std::size_t count, bool weigh_twice);
    void (*scale)(Sample* cells, std::size_t size, Sample factor);
    void (*to_filter)(Sample* cells, std::size_t size, float factor, const Sample* fixed);
    /// Of radix 4, and of radix 8.
    std::array<Pass, 2> forward, inverse;
    /// The last forward pass, within each cell. It leaves each square of `lanes` cells transposed.
    void (*forward_across)(Sample* cells, std::size_t size, const Sample* twiddles, Upcoming&);
    /// Its inverse, on `spectrum * filter`. `cells` may be `spectrum`.
    void (*inverse_across)(const Sample* spectrum, const Sample* filter, Sample* cells,
                           std::size_t size, const Sample* twiddles, Upcoming&);

    /// Those that this CPU can run, the widest first.
    static std::span<const VectorKernels> usable();
};

} // namespace pulsecomp::backend::cpu
