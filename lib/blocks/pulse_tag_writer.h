#pragma once

#include "blocks/radio_stream.h"
#include "blocks/tags.h"
#include "core/pulse_facts.h"

#include <optional>
#include <tuple>
#include <utility>

namespace gr::pulsecomp {

/// Turns each pulse's facts into its tags. For one thread at a time.
class PulseTagWriter {
public:
    /// Makes the next pulse carry the range axis.
    void restart() { axis_.reset(); }

    /// Calls `add(key, value)` for each tag. A recording may know no time, or no range axis.
    template <class Add>
    void write(const ::pulsecomp::PulseFacts& pulse, const Add& add, bool has_time = true,
               bool has_axis = true) {
        // This one comes first, which is how a File Meta Sink's reader tells a pulse's own tags.
        add(tags::pulse_index, pmt::from_uint64(pulse.index));
        if (has_time) {
            add(tags::pulse_time, time_tag(pulse.time));
        }
        if (pulse.lost_samples > 0) {
            add(tags::lost_samples, pmt::from_uint64(pulse.lost_samples));
        }
        if (pulse.damaged) {
            add(tags::missing_samples, pmt::from_uint64(pulse.missing_samples));
        }
        if (pulse.uneven) {
            add(tags::pulse_break, pmt::intern(std::string(pulse.break_reason)));
        }
        // Each new second repeats the axis, for a host that joins the stream late.
        const std::tuple axis(pulse.t0, pulse.sample_rate, pulse.time.seconds);
        if (has_axis && std::exchange(axis_, axis) != axis) {
            const auto t0 = pmt::dict_add(pmt::make_dict(), tags::t0, pmt::mp(pulse.t0));
            add(tags::range_axis, pmt::dict_add(t0, tags::sample_rate, pmt::mp(pulse.sample_rate)));
        }
    }

private:
    std::optional<std::tuple<double, double, std::int64_t>> axis_;
};

} // namespace gr::pulsecomp
