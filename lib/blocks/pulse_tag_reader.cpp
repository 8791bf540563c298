#include "blocks/pulse_tag_reader.h"

#include "blocks/radio_stream.h"
#include "blocks/tags.h"

#include <pulsecomp/doppler.h>

namespace gr::pulsecomp {

using ::pulsecomp::PulseFacts;

PulseTagReader::PulseTagReader(double sample_rate, double pri)
    : pri_(pri), marks_{Mark{.facts = {.sample_rate = sample_rate}}} {}

void PulseTagReader::restart(std::uint64_t item) {
    const PulseFacts last = marks_.back().facts;
    marks_ = {
        Mark{item, {.t0 = last.t0, .sample_rate = last.sample_rate, .frequency = last.frequency}}};
}

bool PulseTagReader::is_of_one_pulse(const pmt::pmt_t& key) {
    return key == tags::pulse_index || key == tags::pulse_time || key == tags::lost_samples ||
           key == tags::missing_samples || key == tags::range_axis;
}

PulseTagReader::Mark PulseTagReader::Mark::moved_to(std::uint64_t later) const {
    Mark moved = *this;
    if (later != item) {
        moved.item = later;
        moved.facts.index += later - item;
        moved.facts.damaged = moved.facts.uneven = moved.has_own_time = false;
    }
    return moved;
}

void PulseTagReader::read(const gr::tag_t& tag) {
    Mark mark = marks_.back().moved_to(tag.offset);
    PulseFacts& facts = mark.facts;
    if (tag.key == tags::pulse_index) {
        facts.index = pmt::to_uint64(tag.value);
    } else if (tag.key == tags::pulse_time) {
        facts.time = read_time_tag(tag.value);
        mark.has_own_time = true;
    } else if (tag.key == tags::missing_samples) {
        facts.damaged = true;
    } else if (tag.key == tags::pulse_break) {
        facts.uneven = true;
    } else if (tag.key == tags::range_axis) {
        facts.sample_rate = read_field(tag.value, tags::sample_rate);
        facts.t0 = read_field(tag.value, tags::t0);
        ::pulsecomp::MapAxes{.sample_rate = facts.sample_rate, .t0 = facts.t0}.validate();
    } else if (tag.key == tags::rx_freq) {
        const double hertz = read_number(tag.key, tag.value);
        const auto frequency = hertz > 0 ? std::optional(hertz) : std::nullopt;
        // A retune turns the phase of every echo.
        facts.uneven |= facts.frequency && facts.frequency != frequency;
        facts.frequency = frequency;
    } else {
        return;
    }
    if (mark.has_own_time) {
        mark.timed_index = facts.index;
    }
    (marks_.back().item == mark.item ? marks_.back() : marks_.emplace_back()) = mark;
}

PulseFacts PulseTagReader::facts(std::uint64_t item) const {
    Mark mark = std::prev(std::ranges::upper_bound(marks_, item, {}, &Mark::item))->moved_to(item);
    const auto intervals = static_cast<std::int64_t>(mark.facts.index - mark.timed_index);
    mark.facts.time = mark.facts.time.after(static_cast<double>(intervals) * pri_);
    return mark.facts;
}

void PulseTagReader::forget_before(std::uint64_t item) {
    while (marks_.size() > 1 && marks_[1].item <= item) {
        marks_.pop_front();
    }
}

} // namespace gr::pulsecomp
