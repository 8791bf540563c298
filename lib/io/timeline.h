#pragma once

#include <pulsecomp/recording.h>

namespace pulsecomp::io {

/// What a SigMF capture says about when it began.
struct CaptureClues {
    std::uint64_t start = 0;
    std::optional<std::uint64_t> global_index;
    std::string datetime;
    std::optional<double> frequency;
};

struct Timeline {
    std::vector<Capture> captures;
    /// The starts of those that follow a gap which their times are too coarse to measure.
    std::vector<std::uint64_t> uncounted_gaps;
};

/// Works out the gaps between captures. `origin` is the index of the data's first sample.
Timeline build_timeline(const std::vector<CaptureClues>& clues, std::uint64_t origin,
                        std::optional<double> sample_rate);

/// Whether `text` is a date and time as RFC 3339 writes them.
bool is_datetime(const std::string& text);

} // namespace pulsecomp::io
