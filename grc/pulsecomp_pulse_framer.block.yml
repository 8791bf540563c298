id: pulsecomp_pulse_framer
label: Pulse Framer
category: '[Pulse Compression]'
flags: [python]

parameters:
- id: type
  label: Sample Type
  dtype: enum
  options: [cf32, ci16, ci8, cu8, rf32, ri16]
  option_labels: [Complex float, Complex int16, Complex int8, Complex uint8, Real float, Real int16]
  option_attributes:
    arg: ['"cf32"', '"ci16"', '"ci8"', '"cu8"', '"rf32"', '"ri16"']
    port: [complex, sc16, sc8, sc8, float, short]
  hide: part
- {id: sample_rate, label: Sample Rate, dtype: real, default: samp_rate}
- {id: pri, label: PRI (s), dtype: real, default: 1e-3}
- {id: samples_per_pulse, label: Samples per Pulse, dtype: real, default: samp_rate*1e-3}
- id: sync
  label: Sync
  dtype: enum
  options: [time, tag, count, direct_path]
  option_labels: [Radio time, Tag, Count, Direct path]
  option_attributes:
    arg: ['"time"', '"tag"', '"count"', '"direct_path"']
- id: tag
  label: Tag
  dtype: string
  default: rx_time
  hide: ${ 'none' if sync == 'tag' else 'all' }
- id: reference
  label: Reference
  dtype: raw
  default: None
  hide: ${ 'none' if sync == 'direct_path' else 'all' }
- id: epoch
  label: Epoch (s)
  dtype: real
  default: '0'
  hide: ${ 'part' if sync == 'time' else 'all' }
- id: start_delay
  label: Start Delay (s)
  dtype: real
  default: '0'
  hide: ${ 'none' if start_delay else 'part' }
- id: on_gap
  label: On Gap
  dtype: enum
  options: ['"zero"', '"drop"']
  option_labels: [Fill with zeros, Drop the pulse]
- {id: max_gap, label: Longest Gap Filled (s), dtype: raw, default: None, hide: part}
- {id: channels, label: Channels, dtype: int, default: '1', hide: part}
- {id: loopback, label: Loopback Samples, dtype: real, default: '0', hide: "${ 'none' if loopback else 'part' }"}

inputs:
- {dtype: '${ type.port }', multiplicity: '${ channels }'}
- {label: loopback, dtype: '${ type.port }', hide: '${ round(loopback) == 0 }'}
- {domain: message, id: reference, optional: true}

outputs:
- {dtype: '${ type.port }', vlen: '${ round(samples_per_pulse) }', multiplicity: '${ channels }'}
- {label: live, dtype: '${ type.port }', vlen: '${ max(round(loopback), 1) }', hide: '${ round(loopback) == 0 }'}
- {domain: message, id: reference, optional: true}
- {domain: message, id: status, optional: true}

asserts:
- ${ sample_rate > 0 }
- ${ 1 <= round(samples_per_pulse) <= sample_rate * pri * (1 + 1e-6) }
- ${ sync != 'direct_path' or reference is not None }
- ${ 1 <= channels <= 256 }
- ${ 0 <= round(loopback) <= sample_rate * pri * (1 + 1e-6) }

templates:
  imports: from gnuradio import pulsecomp
  make: |-
    pulsecomp.pulse_framer(
        ${sample_rate}, ${pri}, round(${samples_per_pulse}), sync=${sync.arg}, on_gap=${on_gap},
    % if sync == 'tag':
        tag=${tag},
    % elif sync == 'direct_path':
        reference=${reference},
    % elif sync == 'time':
        epoch=${epoch},
    % endif
        start_delay=${start_delay}, max_gap=${max_gap}, input_format=${type.arg},
        channels=${channels}, loopback=round(${loopback}))

documentation: |-
  Cuts a receiver's stream into one vector for each pulse, tagged with its index and time. Lost samples are counted, and do not move the pulses after them.

  Sync says where pulses begin.
  Radio time: pulse n at Epoch + n * PRI on the radio's clock. It needs rx_time tags, and a transmitter on the same grid (Pulse Source into a USRP).
  Tag: at each tag of that name, for bursts. rx_time serves only if every burst has one, which UHD does not promise; the block stops when it finds otherwise.
  Count: every PRI from the first sample.
  Direct path: at the transmit leakage, for radios that cannot time their transmission (Pluto, Soapy).

  Start Delay is the time from a pulse to its first sample kept.
  Longest Gap Filled: None means one second, or 16 intervals if that is longer.
  Loopback Samples: unless 0, adds an input for a channel that carries what is sent. The output live has that many samples from each pulse's beginning, for a block whose reference is pulsecomp.Live of that length.

  The reference ports pass a transmitter's new waveforms on. On the direct path, the framer follows each as it arrives.

file_format: 1
