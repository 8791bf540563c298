#pragma once

#include "framing/interval_cutter.h"
#include "ops/detect/map_design.h"
#include "runtime/pipeline.h"

#include <mutex>
#include <span>

namespace pulsecomp {

/// The streaming core of the pulse-Doppler block. Like Streamer, it submits batches from input
/// that it has not consumed, so a failed batch can always be redone. Its unit is an interval,
/// which may overlap the next or follow a break.
/// set_reference() and monitor() are for any thread; one thread at a time calls the rest.
class MapStreamer {
public:
    /// The rings around the core. `in` and `out` point at the first unconsumed pulses and the
    /// first unreleased maps; `out` may be empty.
    struct Rings {
        std::span<const void* const> in;
        std::span<void* const> out;
        std::size_t pulses = 0;
        bool ended = false;
        std::size_t space = 0;
        /// Tells of the unconsumed pulse at an offset. Each pulse is asked for once, in order.
        std::function<PulseFacts(std::size_t)> facts;
    };

    struct Finished {
        Interval interval;
        MapAxes axes;
        std::vector<MapReport> reports; ///< One for each map; none without detection.
        /// What happened just before it.
        std::vector<Pipeline::Event> events;
        std::optional<std::uint64_t> new_reference;
    };

    struct Released {
        std::size_t consumed = 0;
        std::vector<Finished> intervals;
    };

    MapStreamer(const Filter& reference, std::size_t samples_per_pulse, std::size_t pulses,
                double sample_rate, double pri, const DopplerOptions& doppler,
                const Options& options);

    const MapDesign& design() const { return design_; }
    Monitor& monitor() const { return *monitor_; }
    /// The card that the rings should be page-locked for, if any.
    std::optional<int> card() const;
    /// The sizes of the rings that keep the device busy.
    std::size_t ring_pulses() const;
    std::size_t ring_maps() const;

    /// Takes effect at the next interval. Throws, and keeps the old reference, if it is refused.
    void set_reference(const Filter& reference);

    /// Begins a stream in an input ring of this many pulses. With `resume` it follows on the last.
    void start(std::size_t ring, bool locked, bool resume);
    /// Drops what is in flight. The rings may go once this has returned.
    void stop() noexcept;

    /// Pulses consumed since the stream began.
    std::uint64_t consumed() const { return consumed_; }
    /// The unconsumed pulses at which work() has something to do.
    std::size_t wanted() const;
    /// Submits what it can, waits for the oldest batch, and releases those that are finished.
    Released work(const Rings& rings);

private:
    /// A reference, made ready to run.
    struct Route {
        std::shared_ptr<const MapDesign::Tuning> tuning;
        backend::MapPlan plan;
        std::shared_ptr<std::byte> reports; ///< For each slot.
        std::shared_ptr<void> lock;
        std::unique_ptr<Pipeline> pipeline;
        std::optional<std::uint64_t> number; ///< Until its first interval has been released.
    };

    std::unique_ptr<Route> make_route(std::shared_ptr<const MapDesign::Tuning> tuning,
                                      const Options& options) const;
    bool change_is_waiting();
    void submit_ready(const Rings& rings);
    void release(const backend::Batch& batch, Released& released);

    const MapDesign design_;
    const std::size_t batch_intervals_;
    const std::shared_ptr<Monitor> monitor_ = std::make_shared<Monitor>();
    Options options_;
    std::unique_ptr<Route> route_;

    std::mutex setter_mutex_; ///< Held while a change is prepared, which may take long.
    std::uint64_t changes_ = 0;
    std::mutex change_mutex_;
    std::unique_ptr<Route> change_;

    std::size_t ring_ = 0;
    bool locked_ = false;
    std::uint64_t consumed_ = 0;
    IntervalCutter cutter_;
    std::deque<Interval> intervals_; ///< Cut, and not yet released.
    std::size_t submitted_ = 0;      ///< Of those.
    std::vector<Pipeline::Event> events_;
};

} // namespace pulsecomp
