#pragma once

#include "core/pulse_facts.h"
#include "runtime/monitor.h"

#include <pulsecomp/reference.h>

#include <span>

namespace pulsecomp {

/// The buffers around a stream, as whoever owns them offers them. Offsets count from the first
/// input item that has not been consumed.
class StreamBuffers {
public:
    struct Input {
        std::size_t items = 0; ///< Unconsumed, on every input.
        bool ended = false;    ///< No more will come.
        /// More than this may not come until some are consumed, so a batch should not wait for it.
        std::size_t enough = SIZE_MAX;
    };

    virtual ~StreamBuffers() = default;

    virtual Input input() = 0;
    /// Output items that can be written, from the first that has not been released.
    virtual std::size_t space() = 0;
    /// What the stream says of one pulse. It must have arrived.
    virtual PulseFacts facts(std::size_t offset) = 0;
};

/// What stays fixed for the life of a stream: its ports and its buffers.
struct StreamLayout {
    std::vector<std::size_t> input_item_bytes; ///< For each input.
    std::size_t outputs = 1;
    std::size_t output_item_bytes = 0;
    /// The sizes of buffer, in items, that keep the device busy.
    std::size_t input_ring = 1;
    std::size_t output_ring = 1;
    /// Pulses from one output's first to the next one's, or 0 if the items are not pulses.
    std::size_t pulse_step = 0;
    std::size_t bank = 1; ///< References in each message that changes them.
    /// How long input may wait for a batch to fill.
    Seconds max_latency{0};
};

/// An operation's part in streaming: it plans for each reference, and cuts the input into batches.
/// The StreamCore counts in output items, and the cutter knows which input each of them needs.
/// layout() and plan() are for any thread, and the stream's thread calls the rest. An `operation`
/// is always one that the cutter has planned.
class StreamCutter {
public:
    /// Where the next batch is cut from.
    struct Source {
        StreamBuffers& buffers;
        StreamBuffers::Input input;
        std::span<const void* const> in; ///< The first unconsumed item of each input.
    };

    struct Cut {
        std::size_t outputs;
        std::size_t samples; ///< What the batch adds to the statistics.
    };

    virtual ~StreamCutter() = default;

    virtual const StreamLayout& layout() const = 0;
    /// Throws std::invalid_argument if the reference does not suit the layout.
    virtual backend::OperationPtr plan(const Reference& reference) = 0;
    /// Whether the stream can go over to `next` before its next output.
    virtual bool can_switch_to(const backend::Operation& /*next*/) const { return true; }

    /// Begins a new stream, or with `resume` goes on with the last, less its unreleased batches.
    virtual void start(bool resume) = 0;

    /// The outputs that the input allows beyond those that have been cut.
    virtual std::size_t ready(const backend::Operation& operation, StreamBuffers& buffers,
                              StreamBuffers::Input input) = 0;
    /// The unconsumed input items that are worth waiting for, to make this many outputs.
    virtual std::size_t input_for(const backend::Operation& operation,
                                  std::size_t outputs) const = 0;
    /// The outputs in a full batch, given the buffers' real sizes.
    virtual std::size_t full_batch(const backend::Operation& operation, std::size_t hop,
                                   std::size_t input_ring, std::size_t output_ring) const = 0;

    /// A cheaper plan for a stream that has ended before its first batch, or null.
    virtual backend::OperationPtr plan_short_stream(const backend::Operation& /*operation*/,
                                                    std::size_t /*items*/) const {
        return nullptr;
    }
    /// A plan that the input of the next output calls for, or null if `operation` still suits it.
    virtual backend::OperationPtr adapt(const backend::Operation& /*operation*/,
                                        const Source& /*source*/) {
        return nullptr;
    }

    /// Fills in a cleared batch for the next outputs, at least one and up to `most`, which go to
    /// `out`.
    virtual Cut cut(const backend::Operation& operation, const Source& source, std::size_t most,
                    std::span<void* const> out, backend::Batch& batch) = 0;
    /// Reads the reports of each finished batch, in order.
    virtual void take(const backend::Operation& operation, const backend::Batch& batch,
                      Monitor& monitor) = 0;
    /// Lets go of the oldest `outputs`, which may be none. Returns the input items that nothing
    /// needs any more.
    virtual std::size_t release(const backend::Operation& operation, std::size_t outputs,
                                std::span<const void* const> in) = 0;
};

} // namespace pulsecomp
