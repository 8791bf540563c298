#pragma once

#include "core/pulse_facts.h"
#include "ops/detect/map_operation.h"

#include <pulsecomp/doppler.h>

namespace pulsecomp {

class LiveWaveform;

constexpr bool is_real(InputFormat format) {
    return format == InputFormat::rf32 || format == InputFormat::ri16;
}

/// A pulse-Doppler job, checked and worked out: the operation for each reference, the description
/// of its batches, and the meaning of their reports. Arrays and streams share it. Any thread may
/// call it.
class MapDesign {
public:
    /// Throws std::invalid_argument, naming the argument, if one is wrong.
    MapDesign(std::size_t samples_per_pulse, std::size_t pulses, double sample_rate, double pri,
              DopplerOptions doppler, Options options);

    /// Works out the taps and thresholds for a reference. A default CFAR window follows its
    /// resolution. Throws std::invalid_argument if the reference does not suit the job.
    MapTuningPtr tune(const Filter& reference) const;
    /// The same for a Live reference whose rows are like `waveform`. Without one it assumes a sweep
    /// of the whole band.
    MapTuningPtr tune(const Live& live, const LiveWaveform* waveform) const;

    /// For batches of up to `intervals`.
    backend::OperationPtr plan(MapTuningPtr tuning, std::size_t intervals, std::size_t slots,
                               bool thorough) const;

    /// Where a run of evenly spaced intervals begins.
    struct Input {
        std::span<const void* const> channels;
        const void* references = nullptr; ///< For a Live reference.
        std::uint64_t first_pulse = 0;
        /// The numbers of a Live reference's misfires, among which the first pulse is `first_row`.
        std::span<const std::uint64_t> misfires = {};
        std::uint64_t first_row = 0;
    };
    /// Fills in a cleared batch, but for the parts of its maps.
    void describe(const backend::MapOperation& operation, const Input& input, std::size_t intervals,
                  backend::Batch& batch) const;

    /// The axes of an interval whose stream has said this of its first pulse.
    MapAxes axes_for(const PulseFacts& pulse) const;
    /// What a finished batch found in one of its intervals: a report for each map, or none without
    /// detection. The caller numbers the interval. `damaged` is as in Interval, and `stream` is for
    /// a batch that lies on a card.
    std::vector<MapReport> read(const backend::MapOperation& operation, const backend::Batch& batch,
                                std::size_t interval, const MapAxes& axes,
                                std::span<const std::size_t> damaged,
                                std::optional<CudaStream> stream = std::nullopt) const;

    const Options& options() const { return options_; }
    const MapAxes& axes() const { return axes_; }
    bool detects() const { return doppler_.detect; }
    std::size_t samples_per_pulse() const { return samples_; }
    std::size_t pulse_bytes() const { return samples_ * size_of(options_.input_format); }
    std::size_t step() const { return base_.step; }
    std::size_t groups() const { return base_.groups; }
    /// The input samples, over all channels, that each interval adds.
    std::size_t interval_samples() const { return options_.channels * step() * samples_; }
    bool real_input() const { return is_real(options_.input_format); }
    /// Whole intervals in this many pulses.
    std::size_t intervals(std::size_t pulses) const;

private:
    void shape_doppler_filter();
    void add_detection(MapTuning& tuning, const Filter& pulses, const backend::Taps& taps,
                       const Options& options, std::size_t period,
                       std::size_t fewest_samples = 0) const;
    std::vector<bool> absent_pulses(const backend::MapOperation& operation,
                                    const backend::Batch& batch, std::size_t interval,
                                    std::size_t group, std::span<const std::size_t> damaged,
                                    std::optional<CudaStream> stream) const;
    double smear(const std::vector<bool>& absent) const;
    TargetDetection locate(const backend::Hit& hit, const MapTuning& tuning,
                           const MapAxes& axes) const;

    DopplerOptions doppler_;
    Options options_;
    std::size_t samples_;
    Gate gate_;
    MapAxes axes_;
    backend::DopplerPlan base_;
    std::vector<double> canceller_;
    std::vector<double> window_;
    bool shows_doppler_ = true; ///< One pulse alone fills all the rows alike.
    PeakFit doppler_fit_;
};

} // namespace pulsecomp
