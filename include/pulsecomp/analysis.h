#pragma once

#include <pulsecomp/filter.h>

#include <cstddef>
#include <optional>
#include <vector>

/// What a filter makes of one noiseless echo. A cycle's pulses are summed, as `presum` sums them.
/// A bank is refused. To include a window in time, pass tapered(). A real band-pass pulse is
/// rated by its analytic() filter.
namespace pulsecomp {

/// Levels below this, such as a Golay pair's sidelobes, are reported as this.
inline constexpr double floor_db = -200;

/// Output magnitudes, as fractions of the peak of an echo with no Doppler shift.
struct Response {
    double first_lag = 0; ///< In samples from the echo's first sample.
    double step = 1;
    std::vector<float> magnitude;
};

struct Quality {
    double resolution = 0; ///< The main lobe's width at half power, in samples.
    double peak_sidelobe_db = floor_db;
    double integrated_sidelobe_db = floor_db; ///< Energy outside the main lobe over that inside.
    double snr_loss_db = 0;                   ///< Against the matched filter, in white noise.
    Response response;                        ///< What the figures were read from.
};

/// With `interpolate` the response is read between samples too, as suits a band-limited pulse.
/// Without, it is read at the samples, as suits rectangular chips. By default the pulse decides.
Quality measure(const Filter& filter, std::optional<bool> interpolate = std::nullopt);

/// The response at every lag to an echo shifted by `doppler` hertz: one row of the ambiguity
/// function. A cycle's pulses are `pri` seconds apart, or else back to back.
Response ambiguity(const Filter& filter, double doppler, double sample_rate,
                   std::optional<double> pri = std::nullopt);

} // namespace pulsecomp
