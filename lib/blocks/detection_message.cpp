#include "blocks/detection_message.h"

#include "blocks/radio_stream.h"

#include <pulsecomp/detection_fields.h>

#include <map>

namespace gr::pulsecomp {
namespace {

/// Builds a dictionary whose keys are known to differ, without pmt::dict_add's search. Each
/// key goes before those that were added earlier.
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

pmt::pmt_t detections_message(const ::pulsecomp::Interval& interval,
                              const ::pulsecomp::MapAxes& axes,
                              const ::pulsecomp::MapReport& report) {
    static constexpr auto columns =
        ::pulsecomp::target_fields_by(&::pulsecomp::TargetField::place_in_message);
    Fields fields;
    std::vector<double> values(report.targets.size());
    for (auto column = columns.rbegin(); column != columns.rend(); ++column) {
        std::ranges::transform(report.targets, values.begin(), column->member);
        fields.add(column->name, pmt::init_f64vector(values.size(), values));
    }
    return fields.count("dropped", report.dropped)
        .count("skipped_pulses", interval.skipped_pulses)
        .count("lost_pulses", interval.lost_with(report.lost))
        .add("pulse_time", time_tag(interval.facts.time))
        .count("pulse_index", interval.facts.index)
        .count("channel", report.channel)
        .count("interval", report.interval)
        .real("time", interval.middle(axes.pulses, axes.pri))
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
