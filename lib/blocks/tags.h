#pragma once

#include <pmt/pmt.h>

/// The keys of the stream tags that pass between our blocks.
namespace gr::pulsecomp::tags {

/// uint64, on each pulse: its number on the pulse grid. It picks the place in a cycle of
/// references.
inline const pmt::pmt_t pulse_index = pmt::intern("pulse_index");
/// Tuple of whole and fractional seconds, on each pulse: when it was sent.
inline const pmt::pmt_t pulse_time = pmt::intern("pulse_time");
/// uint64: samples that were lost in or just before this pulse.
inline const pmt::pmt_t lost_samples = pmt::intern("lost_samples");
/// uint64, on a damaged pulse: how many of its samples are zeros in place of what was lost.
/// A pulse whose Live reference was lost counts all of them.
inline const pmt::pmt_t missing_samples = pmt::intern("missing_samples");
/// Symbol that gives the reason: this pulse does not follow evenly on the one before.
inline const pmt::pmt_t pulse_break = pmt::intern("pulse_break");

/// Dictionary of two doubles, on the first pulse and whenever they change: `t0`, the round-trip
/// time of bin 0 in seconds, and `sample_rate`. It may also come again unchanged.
inline const pmt::pmt_t range_axis = pmt::intern("range_axis");
inline const pmt::pmt_t t0 = pmt::intern("t0");
inline const pmt::pmt_t sample_rate = pmt::intern("sample_rate");

/// True, on the first sample of a recording that is played again.
inline const pmt::pmt_t repeat = pmt::intern("recording_repeat");
/// True, on the first sample that was recorded after a lock(), or in a later run.
inline const pmt::pmt_t restart = pmt::intern("recording_restart");

/// The message port that takes or announces a new reference.
inline const pmt::pmt_t reference = pmt::intern("reference");

// What radios send and take. Times are tuples, as for pulse_time.
inline const pmt::pmt_t rx_time = pmt::intern("rx_time");
inline const pmt::pmt_t rx_rate = pmt::intern("rx_rate");
inline const pmt::pmt_t rx_freq = pmt::intern("rx_freq");
inline const pmt::pmt_t tx_time = pmt::intern("tx_time");
inline const pmt::pmt_t tx_sob = pmt::intern("tx_sob");
inline const pmt::pmt_t tx_eob = pmt::intern("tx_eob");

} // namespace gr::pulsecomp::tags
