id: pulsecomp_recording_sink
label: Recording Sink
category: '[Pulse Compression]'
flags: [python]

parameters:
- {id: path, label: File, dtype: file_save, default: echoes.sigmf-meta}
- id: type
  label: Sample Type
  dtype: enum
  options: [cf32, ci16, ci8, cu8, rf32, ri16]
  option_labels: [Complex float, Complex int16, Complex int8, Complex uint8, Real float, Real int16]
  option_attributes:
    arg: ['"cf32"', '"ci16"', '"ci8"', '"cu8"', '"rf32"', '"ri16"']
    port: [complex, sc16, sc8, sc8, float, short]
  hide: part
- id: samples_per_pulse
  label: Samples per Pulse
  dtype: real
  default: '0'
  hide: ${ 'none' if samples_per_pulse else 'part' }
- {id: channels, label: Channels, dtype: int, default: '1', hide: part}
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: '0'
  hide: ${ 'none' if sample_rate else 'part' }
- id: carrier
  label: Carrier
  dtype: real
  default: '0'
  hide: ${ 'none' if carrier else 'part' }
- {id: overwrite, label: Overwrite, dtype: bool, default: 'False'}

inputs:
- dtype: ${ type.port }
  vlen: ${ max(1, round(samples_per_pulse)) }
  multiplicity: ${ channels }

outputs:
- {domain: message, id: status, optional: true}

asserts:
- ${ 1 <= channels <= 256 }
- ${ samples_per_pulse >= 0 }
- ${ sample_rate >= 0 }
- ${ carrier >= 0 }

templates:
  imports: from gnuradio import pulsecomp
  make: |-
    pulsecomp.recording_sink(
        ${path}, round(${samples_per_pulse}) or None, sample_type=${type.arg},
        channels=${channels}, sample_rate=${sample_rate} or None, carrier=${carrier} or None,
        overwrite=${overwrite})

documentation: |-
  Records a radio's stream, or Pulse Framer's pulses, as a SigMF pair with their times, gaps, lost samples, range axis and carrier. Recording Source and the command "pulsecomp detect" replay it to the detections of the live run. The files can be opened even if the flowgraph is killed. A full disk ends the flowgraph with an error.

  Samples per Pulse: 0 records a stream. Behind Pulse Framer, give the same number as there.
  Sample Rate and Carrier, in hertz, are for a stream whose tags do not give them. 0 leaves them out.
  Overwrite replaces a recording that exists. Otherwise that is an error.

file_format: 1
