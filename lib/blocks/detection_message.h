#pragma once

#include "framing/interval_cutter.h"

#include <pulsecomp/doppler.h>

#include <pmt/pmt.h>

/// The dictionaries in which pulse_doppler tells what it found. Any thread may make them.
namespace gr::pulsecomp {

/// The message and the tag `detections` of one map. It has a vector for each field of the targets.
pmt::pmt_t detections_message(const ::pulsecomp::Interval& interval,
                              const ::pulsecomp::MapAxes& axes,
                              const ::pulsecomp::MapReport& report);

/// The value of the `map_axes` tag.
pmt::pmt_t axes_tag(const ::pulsecomp::MapAxes& axes);

} // namespace gr::pulsecomp
