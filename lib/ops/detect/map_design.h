#pragma once

#include "framing/interval_cutter.h"
#include "ops/cfar/peak_fit.h"

#include <pulsecomp/doppler.h>

namespace pulsecomp {

/// A pulse-Doppler job, checked and worked out: the plan for a stage, and the meaning of its
/// reports. Arrays and the block share it. Any thread may call it.
class MapDesign {
public:
    /// What follows from one reference.
    struct Tuning {
        backend::Taps taps;
        PeakFit range_fit;
        /// Range bins by which a peak moves, for each radian of Doppler shift per sample.
        double coupling = 0;
        Cells guard;
        Cells train;
        std::shared_ptr<const backend::Thresholds> thresholds;
    };

    /// Throws std::invalid_argument, naming the argument, if one is wrong.
    MapDesign(const Filter& reference, std::size_t samples_per_pulse, std::size_t pulses,
              double sample_rate, double pri, DopplerOptions doppler, Options options);

    /// The constructor's reference.
    const std::shared_ptr<const Tuning>& tuning() const { return tuning_; }
    /// Another reference. A default CFAR window follows its resolution.
    std::shared_ptr<const Tuning> tune(const Filter& reference) const;

    /// For batches of up to `intervals`.
    backend::MapPlan plan(const Tuning& tuning, std::size_t intervals, std::size_t slots) const;
    /// Sets the geometry of a batch of `intervals` whose `in` points to whole pulses, and moves
    /// `in` on to the first samples that are read. Its outputs are the caller's.
    void describe(const backend::Taps& taps, std::size_t intervals, std::uint64_t first_pulse,
                  backend::Batch& batch) const;
    /// The axes of an interval whose stream has said this of its first pulse.
    MapAxes axes_for(const PulseFacts& pulse) const;
    MapReport read(const backend::Report& report, const Tuning& tuning, const MapAxes& axes) const;

    const Options& options() const { return options_; }
    const MapAxes& axes() const { return axes_; }
    std::size_t samples_per_pulse() const { return samples_; }
    std::size_t step() const { return base_.step; }
    std::size_t groups() const { return base_.groups; }
    std::size_t intervals(std::size_t pulses) const;

private:
    void shape_doppler_filter();

    DopplerOptions doppler_;
    Options options_;
    std::size_t samples_;
    Gate gate_;
    MapAxes axes_;
    backend::MapPlan base_;
    std::vector<double> canceller_;
    std::vector<double> window_;
    PeakFit doppler_fit_;
    std::shared_ptr<const Tuning> tuning_;
};

} // namespace pulsecomp
