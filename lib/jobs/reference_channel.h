#pragma once

#include <pulsecomp/options.h>
#include <pulsecomp/recording.h>
#include <pulsecomp/reference.h>

#include <limits>

namespace pulsecomp::io {

/// A channel of a recording that holds each pulse as it was sent.
struct ReferenceChannel {
    std::size_t channel = 0; ///< Counted from 0.
    /// The samples to take from the start of each pulse. By default it is all of them.
    std::optional<std::size_t> length = std::nullopt;
    /// Replaces each real pulse with its analytic signal.
    bool analytic = false;
    bool warns_of_misfires = true;
};

/// What a recording is correlated with: a stored filter, or one of its own channels.
using RecordingReference = std::variant<Filter, ReferenceChannel>;

bool holds_real_samples(const RecordingReader& reader);

/// Turns the samples of a reference channel into the rows of a Live reference. One thread at a time
/// may call it.
class ReferenceRows {
public:
    /// Throws std::invalid_argument, naming the command's options, if `asked` does not suit the
    /// recording.
    ReferenceRows(const ReferenceChannel& asked, const RecordingReader& reader,
                  std::optional<std::size_t> samples_per_pulse, Normalize normalize);

    std::size_t channel() const { return asked_.channel; }
    const Live& live() const { return live_; }
    std::size_t row_bytes() const { return live_.length * size_of(*live_.format); }

    /// Takes a calibration with an entry for every channel, the reference's included. Returns the
    /// entries for the echo channels alone that have the same effect.
    std::vector<ChannelResponse> relative(std::vector<ChannelResponse> calibration) const;

    /// Writes a row for each of the `pulses` whole pulses at `samples`.
    void extract(const std::byte* samples, std::size_t pulses, std::byte* rows);
    /// What the pulses so far show to be amiss with the channel, each with its remedy.
    std::vector<std::string> warnings(const RecordingInfo& info) const;

private:
    std::vector<Sample> converted(const std::byte* samples, std::size_t count) const;
    void look_for_the_pulse(const std::byte* pulse);
    void note_energy(const std::byte* pulse);
    std::vector<Sample> analytic_row(const std::byte* pulse) const;

    ReferenceChannel asked_;
    InputFormat format_;
    std::size_t pulse_samples_;
    Normalize normalize_;
    Live live_;

    /// What the first usable pulse showed.
    struct FirstPulse {
        bool mostly_past_its_row = false;
        std::size_t start = 0; ///< The sample at which its transmission begins.
    };
    std::optional<FirstPulse> first_pulse_;
    // These are of the usable rows.
    double least_energy_ = std::numeric_limits<double>::infinity();
    double total_energy_ = 0;
    std::uint64_t usable_rows_ = 0;
    std::vector<Sample> row_;
};

} // namespace pulsecomp::io
