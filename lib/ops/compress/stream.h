#pragma once

#include "ops/compress/history.h"
#include "ops/compress/taps.h"
#include "runtime/stream_cutter.h"

#include <deque>

namespace pulsecomp {

/// What a stream that is built for `reference` carries on its last input, with the format filled
/// in. It is empty unless the reference is Live.
std::optional<Live> live_input(const Reference& reference, const Options& options);

/// Throws std::invalid_argument unless a stream with this live_input() can use `reference`.
void check_live_input(const std::optional<Live>& input, const Reference& reference,
                      const Options& options);

/// Cuts a stream into batches of backend::Compression.
///
/// A continuous stream has one sample in each item, and an output for each channel and each
/// reference of a bank. A stream of pulses has one pulse in each input item, and an output for each
/// channel, whose items are `[bank][bin]`. A Live reference comes on one more input, the last.
/// Threads are as for any StreamCutter.
class CompressionCutter final : public StreamCutter {
public:
    /// `samples_per_pulse` is empty for a continuous stream. The layout is sized for `reference`,
    /// which is then planned as first_operation(). Throws std::invalid_argument if the three do not
    /// suit each other.
    CompressionCutter(const Reference& reference, Options options,
                      std::optional<std::size_t> samples_per_pulse);

    /// The plan for the constructor's reference. Call it once.
    backend::OperationPtr first_operation() { return std::move(first_operation_); }

    const Options& options() const { return options_; }
    std::size_t samples_per_item() const { return item_samples_; }
    /// Of the pulses that the latest release() let go, counted from the first, those whose Live
    /// reference was all zero or not finite. They are in rising order.
    const std::vector<std::size_t>& released_lost_pulses() const { return released_lost_; }

    const StreamLayout& layout() const override { return layout_; }
    backend::OperationPtr plan(const Reference& reference) override;
    bool can_switch_to(const backend::Operation& next) const override;
    void start(bool resume) override;
    std::size_t ready(const backend::Operation& operation, StreamBuffers& buffers,
                      StreamBuffers::Input input) override;
    std::size_t input_for(const backend::Operation& operation, std::size_t outputs) const override;
    std::size_t full_batch(const backend::Operation& operation, std::size_t hop,
                           std::size_t input_ring, std::size_t output_ring) const override;
    backend::OperationPtr plan_short_stream(const backend::Operation& operation,
                                            std::size_t items) const override;
    Cut cut(const backend::Operation& operation, const Source& source, std::size_t most,
            std::span<void* const> out, backend::Batch& batch) override;
    void take(const backend::Operation& operation, const backend::Batch& batch,
              Monitor& monitor) override;
    std::size_t release(const backend::Operation& operation, std::size_t outputs,
                        std::span<const void* const> in) override;

private:
    void check_kind(const Reference& reference) const;
    void lay_out(const backend::Taps& taps);
    backend::OperationPtr plan_taps(backend::Taps taps) const;
    void cut_samples(const backend::Taps& taps, const Source& source, backend::Batch& batch) const;
    void cut_pulses(const backend::CompressPlan& plan, std::size_t lead, const Source& source,
                    std::size_t pulses, backend::Batch& batch);
    std::size_t item_bytes() const { return layout_.input_item_bytes[0]; }

    const Options options_;
    const bool continuous_;
    const std::size_t item_samples_; ///< In one input item of a channel.
    const std::optional<Live> live_;
    Gate gate_;
    StreamLayout layout_;
    std::size_t usual_outputs_ = 1; ///< In a batch, unless the reference calls for more.
    backend::OperationPtr first_operation_;

    // Input items since the stream began.
    std::uint64_t consumed_ = 0;
    std::uint64_t cut_ = 0;
    std::deque<std::uint64_t> lost_; ///< Lost pulses that have not been released.
    std::vector<std::size_t> released_lost_;
    std::vector<const void*> batch_in_;
    History history_;
    /// The lead of the latest plan that asked to take over. That much history is kept for it.
    mutable std::size_t coming_lead_ = 0;
};

} // namespace pulsecomp
