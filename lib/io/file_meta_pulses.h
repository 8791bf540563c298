#pragma once

#include "io/pmt_header.h"
#include "io/pulse_runs.h"

namespace pulsecomp::io {

/// Finds the tags of framed pulses in the headers of a File Meta Sink.
///
/// The sink never forgets a tag, so a header also holds those of earlier pulses. But it keeps them
/// in the order in which they came, and `pulse_index` is the first tag on every pulse. Those that
/// came after the latest `pulse_index` are therefore this pulse's own.
class FileMetaPulses {
public:
    /// Takes the tags of a segment that holds `count` pulses, from pulse `first` of the file on.
    void add(const PmtDictionary& tags, std::uint64_t first, std::uint64_t count,
             std::optional<double> frequency);
    /// Empty unless the file's first pulse had a `pulse_index`.
    std::vector<PulseRun>& runs() { return runs_; }

private:
    RunFinder finder_;
    std::vector<PulseRun> runs_;
    PulseRun last_tagged_;
    std::uint64_t last_index_ = 0; ///< Of the last pulse, whether it was tagged or not.
};

} // namespace pulsecomp::io
