#pragma once

// The Doppler step reads the port `compressed` and writes `maps`.

#include "device/bluestein.h"
#include "device/stage.h"
#include "ops/ports.h"

namespace pulsecomp::backend {

/// The maps of the largest batch. A batch's maps are numbered `[group][interval]`. Its port `maps`
/// has the rows of all its intervals, and a part for each of the first groups, or for none.
struct MapShape {
    std::size_t rows = 1;
    std::size_t columns = 1;
    std::size_t groups = 1; ///< Maps for each interval.
    std::size_t intervals = 1;

    std::size_t cells() const { return rows * columns; }
    std::size_t maps() const { return groups * intervals; }
    std::size_t intervals_in(const Batch& batch) const { return batch[port::maps].count / rows; }
    std::size_t maps_in(const Batch& batch) const { return groups * intervals_in(batch); }

    Port port(Port::Role role) const { return {port::maps, role, sizeof(float), maps() * cells()}; }

    /// The cells of one of a batch's maps, in host memory.
    float* power_of(const Batch& batch, std::size_t map) const {
        const Rows& all = batch[port::maps];
        const std::size_t count = intervals_in(batch);
        return map / count < all.parts.size() ? all.data<float>(map / count) + map % count * cells()
                                              : static_cast<float*>(all.own) + map * cells();
    }
};

/// Row k of a map is the power of
/// `sum(window[n] * sum(canceller[m] * pulse[n + m]) * exp(-2 pi j n (k - rows / 2) / rows))`,
/// summed over `looks` neighbouring channels.
struct DopplerPlan : MapShape {
    std::vector<float> canceller; ///< Its first tap is 1.
    std::vector<float> window;
    std::size_t looks = 1;
    std::size_t step = 1; ///< Pulses from the start of one interval to the next.

    Method method = Method::automatic;
    std::size_t threads = 1;
    bool thorough = false; ///< The job is long enough to repay FFTW's slow planning.

    std::size_t pulses_in(std::size_t count) const { return rows + (count - 1) * step; }

    /// The first compressed pulse of one look of one of a batch's maps, in host memory.
    const Sample* pulses_of(const Batch& batch, std::size_t map, std::size_t look) const {
        const std::size_t count = intervals_in(batch);
        return batch[port::compressed].data<Sample>() +
               ((map / count * looks + look) * pulses_in(count) + map % count * step) * columns;
    }
};

/// `exp(-2 pi j n / rows)` for each row n.
inline std::vector<Sample> doppler_phasors(std::size_t rows) {
    std::vector<Sample> phasors;
    for (std::size_t n = 0; n < rows; ++n) {
        phasors.emplace_back(std::conj(share_of_turn(n, rows)));
    }
    return phasors;
}

namespace cpu {
std::shared_ptr<Step> make_doppler_step(const DopplerPlan& plan);
} // namespace cpu

namespace cuda {
std::shared_ptr<Step> make_doppler_step(const DopplerPlan& plan, const Card& card);
} // namespace cuda

} // namespace pulsecomp::backend
