#pragma once

#include <pulsecomp/compressor.h>

#include <cstddef>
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
    };

    DirectPath(const std::vector<Sample>& reference, double interval, InputFormat format);

    /// Judges the samples from `in`, which is where the previous span ended. Gives nothing until
    /// needed() are available, unless they are the `last` of the stream.
    std::optional<Span> next(const std::byte* in, std::size_t available, bool last);

    std::size_t needed() const { return needed_; }
    std::size_t most_needed() const { return guard_ + samples_.size(); }
    /// Samples by which noise alone may move the peak from one pulse to the next.
    double tolerance() const { return tolerance_; }

private:
    struct Peak {
        double position = 0;
        double power = 0;
    };

    void load(const std::byte* in, std::size_t count);
    std::optional<Peak> track(const std::byte* in);
    std::optional<Peak> search(const std::byte* in, std::size_t from, std::size_t available);
    double lateness(double position) const;
    bool follows_evenly(double position) const;
    Span step_to(Peak peak);

    std::vector<Sample> reference_;
    double interval_;
    InputFormat format_;
    std::size_t guard_; ///< Samples after a pulse that a search skips, to miss that pulse's peak.
    Compressor correlator_;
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
