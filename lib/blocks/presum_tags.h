#pragma once

#include <gnuradio/tags.h>

#include <optional>
#include <vector>

namespace gr::pulsecomp {

/// Gives each sum of pulses the tags of one pulse. Its `pulse_index` is that of its first pulse.
/// Its `pulse_time` is their mean, which is when a moving target has the sum's range and phase. A
/// sum of pulses that were not evenly spaced has a `pulse_break`, and so has the sum after it.
/// For one channel, and one thread at a time.
class PresumTags {
public:
    /// Rewrites `tags`, which are those of `items` pulses from `first` on. Each `presum` of them
    /// make one sum. A sum that has a pulse without its index or time keeps its tags as they are.
    void merge(std::vector<gr::tag_t>& tags, std::uint64_t first, std::size_t items,
               std::size_t presum);

private:
    /// The last tags of their kind on one pulse. A decimator leaves those of the pulses that it
    /// dropped before them.
    struct Pulse {
        std::optional<std::uint64_t> index;
        pmt::pmt_t time;
        bool uneven = false;
    };

    bool is_even(const std::vector<Pulse>& sum);

    std::uint64_t stride_ = UINT64_MAX; ///< The least step in the index so far.
    bool after_uneven_ = false;
};

} // namespace gr::pulsecomp
