#pragma once

#include <pulsecomp/cfar.h>
#include <pulsecomp/reference.h>

#include <optional>
#include <span>

namespace pulsecomp {

/// Pulses in one interval.
inline constexpr std::size_t max_interval_pulses = std::size_t{1} << 16;
inline constexpr std::size_t max_detections_cap = std::size_t{1} << 20;

/// The canceller that removes still clutter before the Doppler transform.
enum class Mti { none, two_pulse, three_pulse };

Mti parse_mti(std::string_view text);

/// What the bins of a map measure. A target that closes has positive Doppler and velocity.
struct MapAxes {
    std::size_t pulses = 1;
    std::size_t bins = 1;
    double sample_rate = 1;
    double pri = 1; ///< Seconds from one pulse to the next.
    double t0 = 0;  ///< The round-trip time of range bin 0, in seconds.
    std::optional<double> carrier = std::nullopt;
    double wave_speed = 299792458;

    /// In metres.
    double range(double bin) const;
    /// In hertz.
    double doppler(double bin) const;
    /// In metres a second; NaN without a carrier.
    double velocity(double bin) const;

    /// Throws std::invalid_argument, naming the value, if one is out of range.
    void validate() const;
};

struct DopplerOptions {
    Window doppler_window{Window::Kind::hann, {}};
    Mti mti = Mti::none;
    /// Pulses that each interval shares with the next.
    std::size_t overlap = 0;
    /// Sums the channels' powers into one map. Otherwise each channel has its own.
    bool sum_channels = true;

    /// Without it, only maps are made.
    bool detect = true;
    /// Cells on each side. By default 2 and 4 in Doppler, and 2 and 8 resolution cells in range.
    /// A wide response is searched at every few bins, and they are then rounded up to suit.
    std::optional<Cells> guard;
    std::optional<Cells> train;
    CfarOptions cfar;
    /// For each map. The strongest are kept, and the rest counted.
    std::size_t max_detections = 1024;

    /// The round-trip time of a pulse's first sample, in seconds.
    double t0 = 0;
    std::optional<double> carrier;
    double wave_speed = MapAxes().wave_speed;
};

/// A detection in physical units.
struct TargetDetection : Detection {
    /// Free of the shift that Doppler gives a sweep's peak, which `range_bin` still has.
    double range = 0;
    double doppler = 0;
    double velocity = 0;
};

/// What one map shows.
struct MapReport {
    std::size_t interval = 0;
    std::size_t channel = 0; ///< 0 if the channels are summed.
    /// By range, then Doppler.
    std::vector<TargetDetection> targets;
    /// Detections past `max_detections`.
    std::size_t dropped = 0;
    /// Pulses whose live reference was unusable, or with a sample that is NaN or infinite. Such
    /// samples count as zeros. If the samples are too large or too small for a map in single
    /// precision, all its pulses count as lost.
    std::size_t lost_pulses = 0;
    /// Those pulses, in order and counted from the interval's first.
    std::vector<std::size_t> lost;
    /// Empty, unless a live reference seems to hold only noise. That is told once, and not for each
    /// map.
    std::string advice;
};

/// Compression, MTI, the Doppler transform and CFAR on arrays, in one trip to the device.
/// Any thread may call it; calls take turns.
class PulseDoppler {
public:
    /// Each interval is `pulses` pulses on each of `options.channels` channels.
    PulseDoppler(const Reference& reference, std::size_t samples_per_pulse, std::size_t pulses,
                 double sample_rate, double pri, const DopplerOptions& doppler = {},
                 const Options& options = {});
    ~PulseDoppler();
    PulseDoppler(PulseDoppler&&) noexcept;
    PulseDoppler& operator=(PulseDoppler&&) noexcept;

    /// Processes each whole interval of `in`, which is `[channels][pulses][samples_per_pulse]` in
    /// host memory. `maps` is null, or takes `[maps_per_interval()][interval][doppler][range]`.
    /// The reports are by interval, then channel. `first_pulse` and `references` are as in Shape.
    /// `damaged` lists the pulses of `in`, in order, in which zeros stand for some lost samples, so
    /// that their smear is not taken for targets.
    std::vector<MapReport> operator()(const void* in, std::size_t pulses, float* maps = nullptr,
                                      std::uint64_t first_pulse = 0, LiveReferences references = {},
                                      std::span<const std::size_t> damaged = {});
    /// The same with `in` and `maps` on a GPU. It waits for `stream` only if it detects, or
    /// if the reference is Live.
    std::vector<MapReport> operator()(const void* in, std::size_t pulses, float* maps,
                                      std::uint64_t first_pulse, CudaStream stream,
                                      LiveReferences references = {});

    /// Whole intervals in this many pulses.
    std::size_t intervals(std::size_t pulses) const;
    std::size_t maps_per_interval() const;
    const MapAxes& axes() const;
    /// With a Live reference, the defaults follow the references that have come.
    Cells guard() const;
    Cells train() const;

    /// As Compressor::expect().
    void expect(std::uint64_t samples);
    Stats stats() const;
    /// As Compressor::faults().
    std::uint64_t faults() const;
    /// With a Live reference, the pulses that the maps so far have lost, each counted once.
    std::uint64_t lost_pulses() const;

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
};

} // namespace pulsecomp
