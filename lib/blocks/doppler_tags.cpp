#include "blocks/doppler_tags.h"

#include "blocks/radio_stream.h"
#include "blocks/tags.h"

#include <cmath>
#include <map>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::TargetDetection;

/// Builds a dictionary whose keys are known to differ, without pmt::dict_add's search.
class Fields {
public:
    /// `key` must be a literal: its symbol is remembered by address, since interning takes a lock.
    Fields& add(const char* key, const pmt::pmt_t& value) {
        thread_local std::map<const char*, pmt::pmt_t> symbols;
        pmt::pmt_t& symbol = symbols[key];
        symbol = symbol ? symbol : pmt::intern(key);
        dictionary_ = pmt::acons(symbol, value, dictionary_);
        return *this;
    }
    Fields& count(const char* key, std::uint64_t value) {
        return add(key, pmt::from_uint64(value));
    }
    Fields& real(const char* key, double value) { return add(key, pmt::from_double(value)); }

    const pmt::pmt_t& dictionary() const { return dictionary_; }

private:
    pmt::pmt_t dictionary_ = pmt::make_dict();
};

} // namespace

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

pmt::pmt_t detections_message(const ::pulsecomp::MapStreamer::Finished& done,
                              const ::pulsecomp::MapReport& report) {
    const auto column = [&](double TargetDetection::*field) {
        std::vector<double> values(report.targets.size());
        std::ranges::transform(report.targets, values.begin(), field);
        return pmt::init_f64vector(values.size(), values);
    };
    const ::pulsecomp::Interval& interval = done.interval;
    return Fields()
        .add("power", column(&TargetDetection::power))
        .add("doppler_bin", column(&TargetDetection::doppler_bin))
        .add("range_bin", column(&TargetDetection::range_bin))
        .add("snr_db", column(&TargetDetection::snr_db))
        .add("doppler", column(&TargetDetection::doppler))
        .add("velocity", column(&TargetDetection::velocity))
        .add("range", column(&TargetDetection::range))
        .count("dropped", report.dropped)
        .count("skipped_pulses", interval.skipped_pulses)
        .count("lost_pulses", interval.lost_with(report.lost_pulses, done.axes.pulses))
        .add("pulse_time", time_tag(interval.facts.time))
        .count("pulse_index", interval.facts.index)
        .count("channel", report.channel)
        .count("interval", report.interval)
        .real("time", interval.middle(done.axes.pulses, done.axes.pri))
        .dictionary();
}

pmt::pmt_t axes_tag(const ::pulsecomp::MapAxes& axes) {
    Fields fields;
    if (axes.carrier) {
        fields.real("carrier", *axes.carrier);
    }
    return fields.real("wave_speed", axes.wave_speed)
        .real("t0", axes.t0)
        .real("pri", axes.pri)
        .real("sample_rate", axes.sample_rate)
        .dictionary();
}

} // namespace gr::pulsecomp
