#pragma once

// The seam for range-Doppler maps and detection. Keep it to C++17.

#include "device/stage.h"
#include "ops/cfar/vetting/vetting.h"

#include <optional>

namespace pulsecomp::backend {

/// All that CFAR needs to know of one shape of map.
struct Thresholds {
    CfarWindow window;
    /// A cell times the weights of its row and column has the same noise power everywhere.
    std::vector<float> row_weights;
    std::vector<float> column_weights;
    /// `[kind][column]`: a weighted cell is over its threshold above this many times its training
    /// sum, or its ordered statistic. Infinite where a cell is not tested.
    std::vector<float> factors;
    std::vector<int> row_kinds;
    /// For each column, the least of its factors. Empty unless CfarWindow::band()'s bound clears
    /// so many cells that it pays to sum the windows of only the rest.
    std::vector<float> least_factors;

    /// For maps of our own making, whose response is known. All of the above then describes the
    /// columns that are searched. Without it, each cell that passes the window is a hit.
    std::optional<Vetting> vetting;
    std::vector<float> tables;

    /// Whether the window must be applied to all the cells.
    bool dense() const { return !vetting || !vetting->sparse(); }
};

/// A cell that is reported.
struct Hit {
    std::uint32_t cell; ///< `row * columns + column`.
    float ratio; ///< The weighted cell over its noise estimate, or if vetted over the noise's mean.
    float power;
    /// The neighbours at lower and higher Doppler, then at shorter and longer range: as
    /// `neighbour * conj(cell) / power`, real and imaginary. Without the complex cells, the real
    /// part is the ratio of the magnitudes. NaN past the edge, and unset unless grouping.
    float neighbours[4][2];
};

/// What a map's hits follow in memory. There is room for the plan's `cap` of them; past that, they
/// are the ones with the greatest ratio, and then the lowest cell. They are in no order.
struct Report {
    std::uint32_t found;
    std::uint32_t improper; ///< Not zero if the map has a cell that is negative or not finite.
    /// The interval's pulses that had a sample that is not finite. Those samples counted as zeros.
    std::uint32_t lost_pulses;
    /// With vetting, the greatest RowSegment::brightest. No map is vetted unless that is finite.
    std::uint32_t brightest;
    std::uint32_t candidates; ///< Cells that the GPU vetted.

    PULSECOMP_ANYWHERE Hit* hits() { return reinterpret_cast<Hit*>(this + 1); }
    const Hit* hits() const { return reinterpret_cast<const Hit*>(this + 1); }
};

/// What a map stage computes, and the largest batch that it must take.
///
/// A Batch holds the `pulses` of whole intervals or, without `compress`, the rows of whole maps.
/// `out[0]` takes the reports, `[group][interval]`, and `out[1 + group]` that group's maps. A batch
/// leaves out the maps that nobody wants.
struct MapPlan {
    /// How pulses become complex rows. Empty if the input is power maps.
    std::optional<Plan> compress;
    /// Row k of a map is the power of `sum(window[n] * sum(canceller[m] * pulse[n + m]))`, turned
    /// by `exp(-2 pi j n (k - rows / 2) / rows)`, and summed over `looks` neighbouring channels.
    /// The canceller's first tap is 1.
    std::vector<float> canceller;
    std::vector<float> window;
    std::size_t looks = 1;

    std::size_t rows = 1;
    std::size_t columns = 1;
    std::size_t step = 1;   ///< Pulses from the start of one interval to the next.
    std::size_t groups = 1; ///< Maps for each interval.
    std::size_t intervals = 1;

    /// Null for no detection. They suit only the taps that they were made for.
    std::shared_ptr<const Thresholds> thresholds;
    std::size_t cap = 0;

    std::size_t slots = 1;
    std::size_t threads = 1;
    bool thorough = false; ///< The job is long enough to repay FFTW's slow planning.

    std::size_t cells() const { return rows * columns; }
    std::size_t pulses_in(std::size_t count) const { return rows + (count - 1) * step; }
    std::size_t intervals_in(const Batch& batch) const { return (batch.pulses - rows) / step + 1; }
    std::size_t report_bytes() const { return sizeof(Report) + cap * sizeof(Hit); }
    Report& report(const Batch& batch, std::size_t map) const {
        return *reinterpret_cast<Report*>(static_cast<std::byte*>(batch.out[0]) +
                                          map * report_bytes());
    }
};

/// Makes maps of memory that is already on a GPU.
class DeviceMapStage {
public:
    DeviceMapStage() = default;
    DeviceMapStage(const DeviceMapStage&) = delete;
    DeviceMapStage& operator=(const DeviceMapStage&) = delete;
    virtual ~DeviceMapStage() = default;

    virtual StageInfo info() const = 0;
    /// Only the reports are in host memory. If the plan has any, this waits for them.
    virtual void run(const Batch& batch, void* stream) = 0;
};

namespace cpu {

/// A stage must be given taps with retune() before its first batch, even if it does not compress.
std::unique_ptr<Stage> make_stage(const MapPlan& plan);

} // namespace cpu

namespace cuda {

std::unique_ptr<Stage> make_stage(const MapPlan& plan, int device);
std::unique_ptr<DeviceMapStage> make_device_stage(const MapPlan& plan, const Taps& taps,
                                                  int device);
/// Waits for a copy of memory on a card, which no queued work may still write.
void download(void* to, const void* from, std::size_t bytes, int device);

} // namespace cuda

} // namespace pulsecomp::backend
