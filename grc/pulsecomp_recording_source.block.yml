id: pulsecomp_recording_source
label: Recording Source
category: '[Pulse Compression]'
flags: [python]

parameters:
- {id: path, label: File, dtype: file_open}
- id: type
  label: Sample Type
  dtype: enum
  options: [cf32, ci16, ci8, cu8, rf32, ri16]
  option_labels: [Complex float, Complex int16, Complex int8, Complex uint8, Real float, Real int16]
  option_attributes:
    arg: ['"cf32"', '"ci16"', '"ci8"', '"cu8"', '"rf32"', '"ri16"']
    port: [complex, sc16, sc8, sc8, float, short]
  hide: part
- {id: repeat, label: Repeat, dtype: bool, default: 'False'}
- {id: channels, label: Channels, dtype: int, default: '1', hide: part}
- id: samples_per_pulse
  label: Samples per Pulse
  dtype: real
  default: '0'
  hide: ${ 'none' if samples_per_pulse else 'part' }
- id: raw_format
  label: Raw Format
  dtype: string
  hide: ${ 'none' if raw_format else 'part' }
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: '0'
  hide: ${ 'none' if sample_rate else 'part' }
- id: override_rate
  label: Override File's Rate
  dtype: bool
  default: 'False'
  hide: ${ 'none' if override_rate else 'part' }
- {id: verify, label: Verify Checksum, dtype: bool, default: 'True', hide: part}

outputs:
- dtype: ${ type.port }
  vlen: ${ max(1, round(samples_per_pulse)) }
  multiplicity: ${ channels }

asserts:
- ${ 1 <= channels <= 256 }
- ${ sample_rate >= 0 }
- ${ samples_per_pulse >= 0 }

templates:
  imports: from gnuradio import pulsecomp
  make: |-
    pulsecomp.recording_source(
        ${path}, ${repeat}, format=${raw_format}, sample_rate=${sample_rate} or None,
        channels=${channels}, sample_type=${type.arg}, verify=${verify},
        override_rate=${override_rate}, samples_per_pulse=max(1, round(${samples_per_pulse})))

documentation: |-
  Replays SigMF, raw IQ, WAV, .npy, .mat, .sdriq or a File Meta Sink's file in place of a radio. The first sample, and the first after each gap or retune, carry rx_time, rx_rate and rx_freq, so Pulse Framer gives the ranges that it would have given live. Add a Throttle to replay in real time.

  Sample Type: complex float suits every file. Any other must be the file's own.
  Channels must be the file's number.
  Samples per Pulse: 0 gives single samples. For recorded pulses, give their length: the output is then vectors with the framer's tags, for Pulse Compressor or Pulse Doppler.
  Raw Format, such as cf32_le, ci16_le, ci8 or cu8, is for a raw file whose extension does not say.
  Sample Rate: 0 takes the file's. Without either there are no timestamps.
  Override File's Rate takes Sample Rate in place of a wrong one in the file. Otherwise a difference is an error.
  File may be FILE.mat:NAME, for one variable of a MATLAB file.

file_format: 1
