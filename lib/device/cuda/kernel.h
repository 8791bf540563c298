#pragma once

#include "device/cuda/fft_shape.h"

#include <cstddef>
#include <cstdint>

namespace pulsecomp::backend::cuda {

/// A kernel's proof that it ran. The thread that finishes the last item counts the launch on the
/// device, and copies the count to where the host can read it.
struct Stamp {
    unsigned* count = nullptr;
    volatile unsigned* host_count = nullptr;
};

/// Where a batch's kernels note the pulses that have a sample which is not finite. Each batch has
/// its own `mark`, so that the notes need no clearing.
struct LostPulses {
    std::uint64_t* marks = nullptr; ///< For each pulse. If null, such samples are left as they are.
    std::uint64_t mark = 0;
};

/// A kernel and what a launch of it needs. Each takes one struct, which has a `stamp`.
struct Kernel {
    const char* name = "";
    const void* function = nullptr; ///< Null if there is no such kernel.
    unsigned threads = 0;
    std::size_t shared_bytes = 0;
    FftShape shape;
    FftShape outer = {};       ///< Where the whole FFT is a matrix, that of its columns.
    bool starts_early = false; ///< See let_start_early().

    /// Transforms that one thread block does side by side.
    unsigned transforms() const { return threads / static_cast<unsigned>(shape.threads()); }
};

/// A kernel to load, which shows whether the build has code for a card.
const void* probe_function();

} // namespace pulsecomp::backend::cuda
