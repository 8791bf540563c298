id: pulsecomp_echo_simulator
label: Echo Simulator
category: '[Pulse Compression]'
flags: [python]

parameters:
- {id: reference, label: Reference, dtype: raw, default: 'pulsecomp.lfm(samp_rate/2, 250e-6, samp_rate)'}
- {id: sample_rate, label: Sample Rate, dtype: real, default: samp_rate}
- {id: pri, label: PRI (s), dtype: real, default: 1e-3}
- {id: targets, label: Targets, dtype: raw, default: '[(60e3, 0, 0.1)]'}
- {id: leakage, label: Leakage, dtype: real, default: '0'}
- {id: clutter, label: Clutter, dtype: real, default: '0'}
- {id: noise, label: Noise, dtype: real, default: '0.01'}
- {id: center_frequency, label: Center Frequency (Hz), dtype: real, default: 1e9, hide: part}
- {id: wave_speed, label: Wave Speed (m/s), dtype: real, default: '299792458', hide: part}
- id: pulses
  label: Pulses
  dtype: real
  default: '0'
  hide: ${ 'none' if pulses else 'part' }
- {id: channels, label: Channels, category: Radio, dtype: int, default: '1', hide: part}
- {id: delay, label: Delay (s), category: Radio, dtype: real, default: '0', hide: part}
- {id: start_time, label: Start Time (s), category: Radio, dtype: real, default: '0', hide: part}
- {id: epoch, label: Epoch (s), category: Radio, dtype: real, default: '0', hide: part}
- {id: timestamps, label: Timestamps, category: Radio, dtype: bool, default: 'True', hide: part}
- id: overflow_rate
  label: Overflows a Second
  category: Radio
  dtype: real
  default: '0'
  hide: ${ 'none' if overflow_rate else 'part' }
- id: overflow_length
  label: Longest Overflow (s)
  category: Radio
  dtype: raw
  default: None
  hide: ${ 'part' if overflow_rate else 'all' }
- {id: overflows, label: Listed Overflows, category: Radio, dtype: raw, default: '[]', hide: part}
- {id: seed, label: Seed, category: Radio, dtype: int, default: '0', hide: part}

outputs:
- {dtype: complex, multiplicity: '${ channels }'}
- {domain: message, id: reference, optional: true}

asserts:
- ${ sample_rate > 0 }
- ${ pri > 0 }
- ${ min(leakage, clutter, noise, pulses, overflow_rate) >= 0 }
- ${ 1 <= channels <= 256 }

templates:
  imports: from gnuradio import pulsecomp
  make: |-
    pulsecomp.echo_simulator(
        ${reference}, ${sample_rate}, ${pri}, ${targets},
        leakage=${leakage}, clutter=${clutter}, noise=${noise},
        center_frequency=${center_frequency}, wave_speed=${wave_speed},
        pulses=round(${pulses}) or None, channels=${channels}, delay=${delay},
        start_time=${start_time}, epoch=${epoch}, timestamps=${timestamps},
        overflow_rate=${overflow_rate},
        overflow_length=(${overflow_length}) if (${overflow_rate}) else None,
        overflows=${overflows}, seed=${seed})
  callbacks:
  - set_reference(${reference})

documentation: |-
  Stands in for a whole radio: the stream that it would receive while it sends the reference every PRI, tagged as UHD tags it. Follow it with a Throttle to run in real time.

  Targets is a list of (range in m, velocity in m/s, amplitude). A target that closes has a positive velocity.
  Leakage is the amplitude of the direct path, Clutter the RMS amplitude of a still scatterer in each range bin, and Noise the RMS amplitude in each sample.
  Pulses: 0 runs without end.

  Listed Overflows holds pairs (output item, samples lost before it). Longest Overflow bounds the random ones; None means two intervals. Without Timestamps the stream has no tags, like a Pluto's.

  The reference port announces each new Reference with its first pulse. Wire it to Pulse Framer's, and that on to the compressor's or detector's, and a slider loses no pulse.

file_format: 1
