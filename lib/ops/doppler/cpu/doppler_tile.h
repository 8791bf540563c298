#pragma once

#include "device/fftw.h"
#include "ops/cfar/plan.h"

namespace pulsecomp::backend::cpu {

/// The Doppler transform of a few neighbouring columns at a time. Any number of threads may run it.
class DopplerTile {
public:
    static constexpr std::size_t width = 16;

    /// The compressed pulses of one map: `looks` arrays of rows, `look_pitch` samples apart.
    struct Pulses {
        const Sample* first;
        std::size_t look_pitch;
    };

    /// `plan` must outlive it.
    explicit DopplerTile(const MapPlan& plan);

    /// Writes `width` columns of the map, or those that are left, from `column` on.
    void transform(Pulses pulses, std::size_t column, float* map, std::size_t worker) const;
    /// Fills in a hit's neighbours from the complex cells, which the map does not keep.
    void measure(Pulses pulses, Hit& hit) const;

private:
    template <std::size_t Taps>
    void gather(const Sample* pulses, std::size_t columns, Sample* tile) const;
    const Sample* spectrum_of(const Sample* column, Sample* scratch) const;

    const MapPlan& plan_;
    std::size_t size_; ///< Of the FFT: the rows, or more for Bluestein's convolution.
    std::size_t pitch_;
    Fft fft_;
    std::optional<Fft> inverse_;
    std::vector<Sample> chirp_, chirp_spectrum_;
    std::vector<Sample> turns_;
    std::vector<AlignedSamples> scratch_;
};

} // namespace pulsecomp::backend::cpu
