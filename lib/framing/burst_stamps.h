#pragma once

#include <cstdint>
#include <optional>

namespace pulsecomp {

/// Tells which timestamps begin a burst, for a framer that has no other marks. UHD stamps whichever
/// packet follows a stream command, a retune or an overflow, so a stamp may lie inside a burst and
/// a burst may have none. Each call throws std::runtime_error if the bursts cannot be told apart.
class BurstStamps {
public:
    /// `window` is the samples of each burst up to the end of what the framer keeps.
    BurstStamps(double interval, std::uint64_t window) : interval_(interval), length_(window) {}

    /// Judges the stamp on input item `item`. It is `elapsed` samples on the radio's clock after
    /// the last burst began, or negative if the clock was set back. `intervals` is the same in
    /// intervals, if that is a whole number.
    bool begins_burst(std::uint64_t item, std::int64_t elapsed,
                      std::optional<std::uint64_t> intervals);

    /// Checks that the current burst can be so long as to reach `item`.
    void check_length(std::uint64_t item) const;

private:
    double interval_;
    std::uint64_t length_; ///< Of a burst: the window, or more where bursts have shown it.
    std::optional<std::uint64_t> begun_; ///< The current burst's first item.
};

} // namespace pulsecomp
