#pragma once

#include <pulsecomp/compressor.h>
#include <pulsecomp/options.h>
#include <pulsecomp/stats.h>

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace pulsecomp {

/// Guard and training cells together, on one side of the cell under test.
inline constexpr std::size_t max_cfar_reach = 512;
inline constexpr std::size_t max_map_cells = std::size_t{1} << 30;
inline constexpr std::size_t max_looks = std::size_t{1} << 16;

/// How the training cells become an estimate of the noise.
enum class CfarMethod {
    ca, ///< Their mean.
    go, ///< The greater of the means of the cells before and after, in range.
    so, ///< The smaller of those.
    os, ///< The cell at a set rank.
};

CfarMethod parse_cfar_method(std::string_view text);

/// A number of cells along each axis of a map.
struct Cells {
    std::size_t doppler = 0;
    std::size_t range = 0;
};

struct CfarOptions {
    /// The probability that a cell of noise is over its threshold.
    double pfa = 1e-6;
    CfarMethod method = CfarMethod::ca;
    /// For `os`: the share of the training cells that are no greater than the one it uses.
    double rank = 0.75;
    /// Reports only cells that are the greatest among their neighbours, and interpolates them.
    bool group = true;
};

/// What is known of the noise in a map.
struct MapNoise {
    /// Independent maps whose powers were summed.
    std::size_t looks = 1;
    /// `E[z[i + lag] * conj(z[i])]` for the complex cells z, from lag 0 on and zero past its end.
    /// Empty for independent cells.
    std::vector<std::complex<double>> doppler_correlation;
    std::vector<std::complex<double>> range_correlation;
};

struct Detection {
    double doppler_bin = 0;
    double range_bin = 0;
    /// The cell's power over the noise that its training cells show.
    double snr_db = 0;
    double power = 0;
    /// Which of several maps holds it.
    std::size_t map = 0;
};

/// Finds targets in power maps `[doppler, range]` of one shape. Doppler wraps round, and at the
/// ends of the range axis the cells that exist set the threshold. A cell that is NaN or
/// infinite is lost: it is no detection, and the other training cells set its neighbours'
/// thresholds. Any thread may call it; calls take turns.
class Cfar {
public:
    /// `guard` and `train` count cells on each side. Of `engine`, only the options that choose
    /// and supervise a device apply.
    Cfar(Cells shape, Cells guard, Cells train, CfarOptions options = {},
         const MapNoise& noise = {}, const Options& engine = {});
    ~Cfar();
    Cfar(Cfar&&) noexcept;
    Cfar& operator=(Cfar&&) noexcept;

    /// Every detection in `maps` maps in host memory, by map, then range, then Doppler.
    std::vector<Detection> operator()(const float* power, std::size_t maps = 1);
    /// The same for GPU memory. Waits for `stream`.
    std::vector<Detection> operator()(const float* power, std::size_t maps, CudaStream stream);

    /// In all the maps so far.
    std::uint64_t lost_cells() const;
    Stats stats() const;
    /// As Compressor::faults().
    std::uint64_t faults() const;

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
};

} // namespace pulsecomp
