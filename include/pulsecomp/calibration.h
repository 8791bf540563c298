#pragma once

#include <pulsecomp/filter.h>
#include <pulsecomp/options.h>
#include <pulsecomp/output_file.h>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pulsecomp {

inline constexpr std::size_t max_calibration_bytes = std::size_t{1} << 20;
inline constexpr std::size_t max_loopback_pulse = std::size_t{1} << 24;

struct Calibration {
    /// The rate that it was measured at. A radio's delay changes with its rate.
    std::optional<double> sample_rate;
    /// For Options::calibration.
    std::vector<ChannelResponse> channels;

    /// Throws std::invalid_argument if a value cannot be applied, or if `rate` is another rate.
    void validate(std::optional<double> rate = std::nullopt) const;
};

/// What is known of the radio in use. It picks an entry from gr-plasma's delay file.
struct RadioSettings {
    std::optional<double> sample_rate = std::nullopt;
    std::string radio = {}; ///< Such as "B210".
    std::optional<double> master_clock_rate = std::nullopt;
};

/// Reads what write_calibration() wrote, or the one entry of gr-plasma's delay file that fits
/// `settings`. Throws std::system_error if it cannot be read, and otherwise std::invalid_argument.
Calibration read_calibration(const std::filesystem::path& path, const RadioSettings& settings = {});

/// The text of a calibration file.
std::string to_json(const Calibration& calibration);

void write_calibration(const std::filesystem::path& path, const Calibration& calibration,
                       const Overwrite& overwrite = {});

/// One channel's response, and how far to trust it.
struct ChannelMeasurement {
    ChannelResponse response;
    double snr_db = 0;       ///< Of one compressed pulse. Distortion counts as noise.
    double delay_spread = 0; ///< The standard deviation from pulse to pulse, in samples.
    std::size_t pulses = 0;  ///< Those that were averaged.
    std::vector<std::string> warnings;
};

/// Measures one receive channel from pulses of a loopback. One thread at a time may call it.
class Calibrator {
public:
    /// Pulses beyond this many good ones add nothing that matters, and are not read.
    static constexpr std::size_t enough_pulses = 256;

    /// `path_delay` is the loopback's own delay in samples, which is left out of the result.
    explicit Calibrator(const Filter& reference, double path_delay = 0);

    /// Takes the next pulse, whose samples lie `stride` apart.
    void add(const Sample* pulse, std::size_t samples, std::size_t stride = 1);
    bool has_enough() const { return found_.size() >= enough_pulses; }

    /// Throws std::invalid_argument, saying why, if no pulse held one clear copy of the reference.
    ChannelMeasurement result() const;

private:
    struct Found {
        ChannelResponse response;
        double snr = 0;
    };

    Filter reference_;
    std::optional<Filter> analytic_; ///< Of a real band-pass reference, for real samples.
    double path_delay_;
    std::size_t pulses_ = 0;
    std::vector<Found> found_;
    std::string rejection_ = "there are no samples"; ///< Why the last bad pulse was left out.
};

/// The result of each channel's calibrator. Errors and the warnings that go to `warn` name the
/// channel if there are several.
std::vector<ChannelMeasurement> results(const std::vector<Calibrator>& channels,
                                        const std::function<void(std::string_view)>& warn);

} // namespace pulsecomp
