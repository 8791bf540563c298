#pragma once

// The compression kernels and their parameters, for both nvcc and the host compiler.

#include "device/cuda/kernel.h"
#include "ops/compress/row_window.h"

#include <pulsecomp/sample.h>

#include <vector_types.h>

#include <cstdint>

namespace pulsecomp::backend::cuda {

/// Rows of input and output on the device, as in Batch, cut into overlapping segments.
/// An item is one segment of one row; rows are numbered across the channels.
struct Job {
    const void* in = nullptr;
    void* out = nullptr;
    std::int64_t stride = 0; ///< Samples from one input row to the next.
    std::int64_t pitch = 0;  ///< Values from one line of output to the next. A row has `bank`.
    int start = 0;
    int samples = 0;
    int bins = 0;
    InputFormat input = InputFormat::cf32;
    Output output = Output::complex;

    int length = 1; ///< Of each filter.
    unsigned bank = 1;
    unsigned cycle = 1;
    unsigned filter_channels = 1;
    unsigned rows = 1; ///< In each channel.
    unsigned first_channel = 0;
    unsigned period = 1; ///< As TapShape::period().
    /// Each pulse's place in the period. If this is null, they count from `first_index`.
    const unsigned* indices = nullptr;
    unsigned first_index = 0;
    const float2* phases = nullptr; ///< As Taps::phases, or null.

    LostPulses lost;

    int hop = 1;
    unsigned segments = 1;      ///< In each row.
    unsigned per_segment = ~0U; ///< 2^32 / segments, rounded down, to spare a division.
    unsigned first_item = 0;
    unsigned items = 0;

    /// Cuts rows of `bins` into segments, and counts the items of `channels` of `rows`.
    PULSECOMP_ANYWHERE void count_items(unsigned channels) {
        segments = (bins + hop - 1) / hop;
        per_segment = ~0U / segments;
        items = channels * rows * segments;
    }
    unsigned channels() const { return items / segments / rows; }
};

struct FusedParams {
    Stamp stamp;
    Job job;
    const float2* twiddles = nullptr;
    /// `[filter][points / 2][thread]`: each thread's bins, two at a time.
    const float4* spectra = nullptr;
    /// Each team asks the L2 cache for the input this many bytes past its own, short of `in_bytes`.
    std::int64_t ahead = 0;
    std::int64_t in_bytes = 0;
    int sample_bytes = 0;
};

/// A sum of powers. Terms that would not fit a float are scaled, and summed apart from the rest.
struct alignas(16) Power {
    float faint, usual, strong;
};

/// A batch's rows of a Live reference, and all that turns them into filters.
struct LiveRows {
    const void* samples = nullptr;
    InputFormat format = InputFormat::cf32;
    unsigned length = 0;
    unsigned rows = 1;
    const float* weights = nullptr;     ///< Null for no window.
    const RowWindow* windows = nullptr; ///< Null if `weights` span every row.
    bool unit_peak = false;
    bool unit_noise = false;
    LostPulses lost;

    /// Each channel's stored filter. A `flat` one has a single value, to scale by `per_point`.
    const float2* stored = nullptr;
    bool flat = true;
    float per_point = 1;
    unsigned first_channel = 0;
    unsigned filter_channels = 1;

    float2* made = nullptr;  ///< The filters, `[channel][row][size]`, where a kernel stores them.
    Power* shares = nullptr; ///< `[channel][row][tile]`, where a row spans many thread blocks.
};

struct LiveParams : FusedParams {
    LiveRows live;
    /// Each team asks the L2 cache for the reference this many rows past its own.
    unsigned rows_ahead = 0;
    int reference_bytes = 0; ///< Of one sample.
};

/// What changes from batch to batch on the mailbox path. A kernel reads it in one piece.
struct alignas(16) Order {
    std::int32_t samples = 0;
    std::int32_t bins = 0;
    std::int16_t start = 0;
    std::uint16_t first_channel = 0;
    std::uint16_t rows = 0;     ///< 0 tells a waiting kernel to leave.
    std::uint16_t sequence = 0; ///< 0 while an order is being written.
};

/// An order with no bins and no number.
PULSECOMP_ANYWHERE constexpr Order blank_order() {
    return {0, 0, 0, 0, 1, 0};
}

/// A block's flag fills a cache line, so that the host need not read the line to take the write.
inline constexpr unsigned flag_words = 16;
/// Each block has a mailbox in a cache line of its own, so that their polls do not queue.
inline constexpr unsigned mailbox_pitch = 8;

struct MailboxParams : FusedParams {
    unsigned channels = 1;
    std::size_t odd_offset = 0; ///< Bytes past `job.out` at which odd-numbered orders write.
    /// Each block writes here the sequence number of the order that it last finished.
    volatile unsigned* done = nullptr;
    Order order;                    ///< The one order to do, unless there is a mailbox.
    const Order* mailbox = nullptr; ///< In host memory: where to wait for orders.
    std::uint64_t lifetime_ns = 0;
};

enum class Fused {
    single,  ///< One reference for each blockIdx.y.
    bank,    ///< Every gridDim.y-th reference, from one forward transform.
    mailbox, ///< On host memory, for the lowest latency.
    live,    ///< Transforms each row's Live reference too.
    spectra, ///< Only turns Live references into the filters that `single` reads.
};

inline constexpr int smallest_fused = 16;
inline constexpr int largest_fused = 16384;
/// Past this, the registers do not hold two transforms.
inline constexpr int largest_fused_live = 8192;

/// Load, FFT, multiply, inverse FFT and store, with no pass over device memory between.
Kernel fused_kernel(int size, Fused variant);
/// The part of fused_kernel() for the variants that take LiveParams.
Kernel fused_live_kernel(int size, Fused variant);

/// Counters lie in cache lines of their own.
inline constexpr unsigned counter_pitch = 32;

/// A unit of work is an item with one group of its bank. It has a phase for its columns, and two
/// for each reference. Unit u takes slot `u % slots`.
struct SplitParams {
    Stamp stamp;
    Job job;
    const float2* outer_twiddles = nullptr;
    const float2* inner_twiddles = nullptr;
    const float4* spectra = nullptr; ///< `[filter][row]`, each row as a fused kernel has it.
    float2* spectrum = nullptr;      ///< `[slot][row][column]`
    float2* filtered = nullptr;      ///< The same. With one reference, it may be `spectrum`.
    unsigned* counters = nullptr;    ///< Of finished slots, and then of each slot's finished tiles.
    unsigned slots = 1;
    unsigned groups = 1;
    unsigned references = 1; ///< In each group.
    /// Slot s starts `s % stagger` phases late, so that the card has all kinds of phase at once.
    unsigned stagger = 1;

    PULSECOMP_ANYWHERE unsigned units() const { return job.items * groups; }
    PULSECOMP_ANYWHERE unsigned phases() const { return 1 + 2 * references; }
};

inline constexpr int smallest_split = 2 * largest_fused;
inline constexpr int largest_split = 1 << 24;

Kernel split_kernel(int size);

/// These turn Live references into the filters that the split kernel reads. They take LiveParams.
struct SplitLiveKernels {
    Kernel columns, rows;
};

SplitLiveKernels split_live_kernels(int size);

/// The kernels around cuFFT. Each moves `[item][size]` points. cuFFT cannot stamp, so the kernel
/// before it marks the end of its destination, and the kernel after stamps only if the mark is
/// gone.
struct PassParams {
    Stamp stamp;
    Job job;
    const float2* from = nullptr;
    float2* to = nullptr;
    float2* mark = nullptr;
    const float2* spectra = nullptr; ///< `[filter][size]`, in natural order.
    int size = 0;
    unsigned reference = 0;
};

/// Points of one segment that a thread block of these kernels takes.
inline constexpr int pass_points = 1024;

Kernel gather_kernel();
Kernel multiply_kernel();
Kernel scatter_kernel();

struct LivePassParams : PassParams {
    LiveRows live;
};

/// Before and after cuFFT, these turn Live references into filters.
Kernel gather_references_kernel();
Kernel match_references_kernel();

struct FinderParams {
    Stamp stamp;
    const void* samples = nullptr;
    InputFormat format = InputFormat::cf32;
    unsigned length = 0;
    RowWindow* found = nullptr; ///< For each row, without the offset.
};

/// Finds the pulse within each padded row of a Live reference.
Kernel finder_kernel();

/// Sums each `terms` rows of `[channel][rows][width]`, in double precision, into dense output.
struct SumParams {
    Stamp stamp = {};
    const void* in = nullptr;
    void* out = nullptr;
    std::int64_t stride = 0;
    InputFormat input = InputFormat::cf32;
    Output output = Output::complex;
    unsigned rows = 0;
    unsigned terms = 0;
    std::int64_t width = 0;
    std::int64_t values = 0; ///< Of output, in all.
    /// The output has lines of `line` values, which lie `pitch` apart.
    std::int64_t line = 0;
    std::int64_t pitch = 0;
};

Kernel sum_kernel();

} // namespace pulsecomp::backend::cuda
