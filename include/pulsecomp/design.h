#pragma once

#include <pulsecomp/filter.h>
#include <pulsecomp/window.h>

#include <cstddef>
#include <optional>

/// Receive filters that trade a little SNR for lower sidelobes. Each is designed for every
/// transmitted pulse of `reference`, and peaks on an echo's first sample.
namespace pulsecomp {

/// The pulses that `filter` answers, as a plain reference with the same phases.
Filter transmitted(const Filter& filter);

/// `filter` with its phases multiplied in, which takes a row for each pulse of its period.
Filter expanded(const Filter& filter);

/// `filter` with a window in time applied to its taps, as the `window` option does.
Filter tapered(const Filter& filter, const Window& window);

/// The matched filter, with `window` laid over the band `center` +- `bandwidth` / 2 and nothing
/// passed outside it. Frequencies are in hertz.
Filter spectral_weighting(const Filter& reference, const Window& window, double bandwidth,
                          double sample_rate, double center = 0);

inline constexpr std::size_t max_mismatched_length = std::size_t{1} << 18;

struct MismatchedOptions {
    /// Taps; by default four times the pulse's length.
    std::optional<std::size_t> length = std::nullopt;
    /// The lags that the main lobe covers on each side of the peak. By default those within a
    /// chip of a code, or within two resolution cells of a sweep.
    std::optional<std::size_t> mainlobe = std::nullopt;
    /// How much noise counts beside sidelobes. More gives less loss and higher sidelobes.
    double regularization = 1e-3;
};

/// The filter whose output is nearest, in least squares, to a main lobe alone: a triangle for a
/// code and a bell for a sweep. Its peak is as high as the matched filter's. For a real band-pass
/// pulse it gives the envelope.
Filter mismatched_filter(const Filter& reference, const MismatchedOptions& options = {});

} // namespace pulsecomp
