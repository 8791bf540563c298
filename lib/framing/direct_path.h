#pragma once

#include <pulsecomp/compressor.h>

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <vector>

namespace pulsecomp {

/// Follows the transmit leakage through a stream. While the leakage is where the last pulse
/// predicts, that costs five dot products a pulse; when it is not, two intervals are searched.
class DirectPath {
public:
    /// The samples from the current one up to the next pulse, or as far as none was found.
    struct Span {
        std::size_t length = 0;
        bool pulse = false;   ///< A pulse begins at the first of them.
        bool slipped = false; ///< The next pulse is not one interval later.
        /// How many of the expected waveforms that pulse has moved on by. It is the last of them.
        std::size_t arrived = 0;
    };

    DirectPath(const std::vector<Sample>& reference, double interval, InputFormat format);

    /// The transmitter is about to go over to this pulse, after those that are expected already.
    void expect(const std::vector<Sample>& reference);

    /// Judges the samples from `in`, which is where the previous span ended. Gives nothing until
    /// needed() are available, unless they are the `last` of the stream.
    std::optional<Span> next(const std::byte* in, std::size_t available, bool last);

    /// The next samples do not follow on the last. The leakage is still known to be as strong.
    void lose_place() { locked_ = false; }

    std::size_t needed() const { return needed_; }
    std::size_t most_needed() const { return guard_ + samples_.size(); }
    /// Samples by which noise alone may move the peak from one pulse to the next.
    double tolerance() const { return tolerance_; }

private:
    struct Peak {
        double position = 0;
        double power = 0;
        std::size_t arrived = 0;
    };

    struct Waveform {
        std::vector<Sample> samples;
        double energy = 0;
        std::optional<Compressor> correlator = std::nullopt; ///< Made for the first search.
    };

    template <class Find>
    std::optional<Peak> best_waveform(Find find);

    void correlate(Waveform& waveform);
    void load(const std::byte* in, std::size_t count);
    std::optional<Peak> track(const std::byte* in, const Waveform& waveform);
    std::optional<Peak> search(const std::byte* in, std::size_t from, std::size_t available,
                               Waveform& waveform);
    double lateness(double position) const;
    bool follows_evenly(double position) const;
    Span step_to(Peak peak);

    std::deque<Waveform> waveforms_; ///< The present one, and then those that are expected.
    std::size_t longest_ = 0;        ///< Samples in the longest so far.
    std::size_t arrived_ = 0;        ///< As in a Span, for the pulse at the current sample.
    double interval_;
    InputFormat format_;
    std::size_t guard_; ///< Samples after a pulse that a search skips, to miss that pulse's peak.
    std::vector<Sample> samples_;
    std::vector<float> power_;
    std::vector<float> sorted_;

    bool locked_ = false; ///< A pulse begins at the current sample,
    double offset_ = 0;   ///< with its peak this many samples later,
    double level_ = 0;    ///< and about this strong.
    double last_lateness_ = 0;
    double tolerance_ = 0;
    std::size_t needed_ = 1;
};

} // namespace pulsecomp
