#pragma once

#include "ops/compress/taps.h"
#include "runtime/pipeline.h"

namespace pulsecomp {

/// What stays fixed for the life of a streaming block: its ports, items and rings.
struct StreamLayout {
    /// `samples_per_pulse` is empty for a continuous stream. Throws if the options do not suit.
    StreamLayout(const backend::Taps& taps, const Options& options,
                 std::optional<std::size_t> samples_per_pulse);

    bool continuous = true;
    std::size_t item_samples = 1; ///< In one input item.
    Gate gate{0, 1};
    std::size_t bank = 1;
    /// A bank fills a pulse's item, `[bank][bin]`; in a continuous stream each reference has a
    /// port.
    std::size_t outputs = 1;
    std::size_t in_item_bytes = 0;
    std::size_t out_item_bytes = 0;

    // In output items:
    std::size_t usual_items = 1; ///< In a batch, unless the reference calls for more.
    std::size_t ring_items = 1;
};

/// A reference, made ready for a layout.
struct StreamTuning {
    std::shared_ptr<const backend::Taps> taps; ///< Those that can meet the input.
    backend::Plan plan;
    std::shared_ptr<Pipeline> pipeline;

    /// Samples after its own that an output of a continuous stream needs.
    std::size_t look_ahead() const { return plan.stream ? taps->shape.length - 1 - taps->lead : 0; }
};

/// The taps that a layout uses. Throws if they do not fit its ports or rings.
backend::Taps taps_for(const StreamLayout& layout, backend::Taps taps, const Options& options);

/// Plans, allocates and self-tests. Under "auto" it keeps the GPU only if there is one and the CPU
/// is not clearly faster.
StreamTuning tune_stream(const StreamLayout& layout, backend::Taps taps, const Options& options,
                         const std::shared_ptr<Monitor>& monitor);

} // namespace pulsecomp
