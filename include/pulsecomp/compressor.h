#pragma once

#include <pulsecomp/error.h>
#include <pulsecomp/options.h>
#include <pulsecomp/reference.h>
#include <pulsecomp/stats.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace pulsecomp {

/// A dense input array, `[channels][pulses][samples]`. Its output is
/// `[channels][pulses / presum][bank][bins]`, where the bins are the gate's or else all `samples`.
struct Shape {
    std::size_t samples = 0;
    std::size_t pulses = 1;
    std::size_t channels = 1;
    /// The number of the first pulse, which picks its place in a cycle of references.
    std::uint64_t first_pulse = 0;
    /// Replaces the options' gate for this call. A piece of a long stream is a pulse that begins
    /// look_behind() samples early and ends look_ahead() late, gated to the part between.
    std::optional<Gate> gate = std::nullopt;
    /// For a Live reference, and only for that.
    LiveReferences references = {};
};

/// Where arrays on a GPU live, and the cudaStream_t that orders the work on them.
struct CudaStream {
    int device = 0;
    void* handle = nullptr;
};

/// Compresses arrays, keeping its plans and device memory between calls.
/// Any thread may call it; calls take turns. Input and output must not overlap.
class Compressor {
public:
    explicit Compressor(const Reference& reference, Options options = {});
    ~Compressor();
    Compressor(Compressor&&) noexcept;
    Compressor& operator=(Compressor&&) noexcept;

    /// Compresses host memory. `in` holds the options' input format and `out` their output form.
    void operator()(const void* in, const Shape& shape, void* out);

    /// Enqueues the compression of GPU memory on `stream`, and returns without waiting unless
    /// the reference is Live. Both arrays must last until the stream has done the work. Throws
    /// std::invalid_argument if the stream is being captured in a CUDA graph, and leaves that
    /// capture as it was.
    void operator()(const void* in, const Shape& shape, void* out, CudaStream stream);

    /// Output bins for each pulse and reference. Throws if `shape` does not suit the options.
    std::size_t bins(const Shape& shape) const;
    /// Output values in all.
    std::size_t output_count(const Shape& shape) const;

    /// Input samples before and after sample k that output k depends on.
    std::size_t look_behind() const;
    std::size_t look_ahead() const;

    /// Says how many samples are to come in all, so that "auto" does not start a GPU for a job
    /// that the CPU would finish first.
    void expect(std::uint64_t samples);

    /// `watcher` is called before a call returns, on that call's thread.
    void watch(FaultWatcher watcher);

    Stats stats() const;
    /// As in stats(), but cheap enough to ask after every call.
    std::uint64_t faults() const;
    std::uint64_t lost_pulses() const;

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
};

/// Compresses one pulse or finite stream to complex output.
std::vector<Sample> compress(const std::vector<Sample>& x, const Filter& reference,
                             Options options = {});

} // namespace pulsecomp
