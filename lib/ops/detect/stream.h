#pragma once

#include "framing/interval_cutter.h"
#include "framing/spacing_check.h"
#include "ops/detect/live_tuner.h"
#include "runtime/stream_cutter.h"

namespace pulsecomp {

/// Pulse-Doppler detection's part in a stream. The inputs are the channels and then, for a Live
/// reference, the references; each item is one pulse. Each output item is one interval, with a map
/// on each output that is connected. An interval may overlap the next, or follow a break.
///
///     MapCutter cutter(reference, samples_per_pulse, pulses, sample_rate, pri, doppler, options);
///     StreamCore core(cutter, cutter.plan(reference), options);
///     core.work(buffers, in, out, most); // `out` may hold only the first outputs, or none
///     for (const MapCutter::Finished& done : cutter.released()) { ... }
///
/// design(), layout() and plan() are for any thread, and the stream's thread calls the rest.
class MapCutter final : public StreamCutter {
public:
    struct Finished {
        Interval interval;
        MapAxes axes;
        std::vector<MapReport> reports; ///< One for each map; none without detection.
        /// Its first pulse, counted from the first that was unconsumed when work() began.
        std::size_t offset = 0;
    };

    /// Throws std::invalid_argument, naming the argument, if one is wrong. Of `reference` it takes
    /// only what settles the inputs.
    MapCutter(const Reference& reference, std::size_t samples_per_pulse, std::size_t pulses,
              double sample_rate, double pri, const DopplerOptions& doppler,
              const Options& options);

    const MapDesign& design() const { return design_; }
    /// The intervals that the latest StreamCore::work() produced, in order.
    std::span<const Finished> released() const { return released_; }

    /// Why no map has come for a while, once; otherwise empty.
    std::string take_advice() { return spacing_.take_advice(); }

    const StreamLayout& layout() const override { return layout_; }
    backend::OperationPtr plan(const Reference& reference) override;
    void start(bool resume) override;
    /// It asks `buffers` for the facts of each pulse exactly once, in order.
    std::size_t ready(const backend::Operation& operation, StreamBuffers& buffers,
                      StreamBuffers::Input input) override;
    std::size_t input_for(const backend::Operation& operation, std::size_t outputs) const override;
    std::size_t full_batch(const backend::Operation& operation, std::size_t hop,
                           std::size_t input_ring, std::size_t output_ring) const override;
    backend::OperationPtr adapt(const backend::Operation& operation, const Source& source) override;
    Cut cut(const backend::Operation& operation, const Source& source, std::size_t most,
            std::span<void* const> out, backend::Batch& batch) override;
    void take(const backend::Operation& operation, const backend::Batch& batch,
              Monitor& monitor) override;
    /// Throws std::runtime_error, once the maps before them are out, if pulses contradict `pri`.
    std::size_t release(const backend::Operation& operation, std::size_t outputs,
                        std::span<const void* const> in) override;

private:
    backend::OperationPtr plan(MapTuningPtr tuning) const;
    const std::byte* next_item(const Source& source, std::size_t input) const;

    const MapDesign design_;
    const std::size_t batch_intervals_;
    StreamLayout layout_;
    std::optional<LiveTuner> live_tuner_;
    std::size_t tuned_intervals_ = SIZE_MAX; ///< Of the next ones, those that the tuning suits.

    IntervalCutter cutter_;
    SpacingCheck spacing_;
    /// The index of the first pulse that is in no released map. It outlasts a lock().
    std::optional<std::uint64_t> unmapped_index_;
    bool ended_ = false;             ///< `cutter_` has had the stream's last pulse.
    std::uint64_t consumed_ = 0;     ///< Pulses since the stream began.
    std::uint64_t lost_counted_ = 0; ///< The monitor has heard of the lost pulses before this one.
    std::deque<Interval> intervals_; ///< Those that are not yet released.
    std::size_t submitted_ = 0;      ///< Of `intervals_`.
    std::deque<Finished> finished_;  ///< For the first of `intervals_`.
    std::vector<Finished> released_;
};

} // namespace pulsecomp
