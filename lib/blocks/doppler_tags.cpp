#include "blocks/doppler_tags.h"

#include "blocks/radio_stream.h"
#include "blocks/tags.h"

#include <cmath>

namespace gr::pulsecomp {

PulseFollower::PulseFollower(double sample_rate, double pri) : pri_(pri) {
    coming_.sample_rate = sample_rate;
}

void PulseFollower::restart() {
    coming_.index = timed_index_ = 0;
    timed_ = {};
}

bool PulseFollower::is_of_one_pulse(const pmt::pmt_t& key) {
    return key == tags::pulse_index || key == tags::pulse_time || key == tags::lost_samples ||
           key == tags::missing_samples || key == tags::range_axis;
}

void PulseFollower::read(const gr::tag_t& tag) {
    if (tag.key == tags::pulse_index) {
        coming_.index = pmt::to_uint64(tag.value);
    } else if (tag.key == tags::pulse_time) {
        timed_ = read_time_tag(tag.value);
        has_time_ = true;
    } else if (tag.key == tags::missing_samples) {
        coming_.damaged = true;
    } else if (tag.key == tags::pulse_break) {
        coming_.uneven = true;
    } else if (tag.key == tags::range_axis) {
        const auto field = [&](const pmt::pmt_t& key) {
            return read_number(key, pmt::dict_ref(tag.value, key, pmt::PMT_NIL));
        };
        const ::pulsecomp::MapAxes axes{.sample_rate = field(tags::sample_rate),
                                        .t0 = field(tags::t0)};
        axes.validate();
        coming_.sample_rate = axes.sample_rate;
        coming_.t0 = axes.t0;
    } else if (tag.key == tags::rx_freq) {
        const double hertz = read_number(tag.key, tag.value);
        const auto frequency = hertz > 0 ? std::optional(hertz) : std::nullopt;
        // A retune turns the phase of every echo.
        coming_.uneven |= coming_.frequency && coming_.frequency != frequency;
        coming_.frequency = frequency;
    }
}

::pulsecomp::PulseFacts PulseFollower::next() {
    ::pulsecomp::PulseFacts pulse = coming_;
    if (std::exchange(has_time_, false)) {
        timed_index_ = pulse.index;
    }
    const auto since = static_cast<double>(static_cast<std::int64_t>(pulse.index - timed_index_));
    const double fraction = timed_.fraction + since * pri_;
    const double whole = std::floor(fraction);
    pulse.time = {timed_.seconds + std::llround(whole), fraction - whole};
    ++coming_.index;
    coming_.damaged = coming_.uneven = false;
    return pulse;
}

} // namespace gr::pulsecomp
