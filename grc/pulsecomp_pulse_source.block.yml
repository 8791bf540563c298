id: pulsecomp_pulse_source
label: Pulse Source
category: '[Pulse Compression]'
flags: [python]

parameters:
- {id: reference, label: Reference, dtype: raw, default: 'pulsecomp.lfm(samp_rate/2, 250e-6, samp_rate)'}
- {id: sample_rate, label: Sample Rate, dtype: real, default: samp_rate}
- {id: pri, label: PRI (s), dtype: real, default: 1e-3}
- id: mode
  label: Mode
  dtype: enum
  options: [continuous, burst]
  option_labels: [Continuous, Timed bursts]
  option_attributes:
    arg: ['"continuous"', '"burst"']
- {id: amplitude, label: Amplitude, dtype: real, default: '1'}
- {id: start_time, label: Start Time (s), dtype: real, default: '0', hide: part}
- {id: epoch, label: Epoch (s), dtype: real, default: '0', hide: part}
- id: pulses
  label: Pulses
  dtype: real
  default: '0'
  hide: ${ 'none' if pulses else 'part' }
- id: length_tag
  label: Length Tag
  dtype: string
  hide: ${ 'part' if mode == 'burst' else 'all' }

outputs:
- {dtype: complex}
- {domain: message, id: reference, optional: true}

asserts:
- ${ sample_rate > 0 }
- ${ pri > 0 }
- ${ pulses >= 0 }

templates:
  imports: from gnuradio import pulsecomp
  make: |-
    pulsecomp.pulse_source(
        ${reference}, ${sample_rate}, ${pri}, mode=${mode.arg}, amplitude=${amplitude},
    % if mode == 'burst':
        length_tag=${length_tag},
    % endif
        start_time=${start_time}, epoch=${epoch}, pulses=round(${pulses}) or None)
  callbacks:
  - set_reference(${reference})

documentation: |-
  Sends the reference at Epoch + n * PRI on the radio's clock, which is where Pulse Framer looks for it.

  Continuous puts zeros between the pulses. Timed bursts sends only the pulses, each with the tx_sob, tx_time and tx_eob tags of UHD's sink. If that sink has a TSB tag name, give the same as Length Tag.

  Start Time must lie in the radio's future when the flowgraph starts; a Python Snippet can call set_start_time().
  Pulses: 0 sends without end.

  The reference port announces each new Reference with its first pulse. Wire it to Pulse Framer's, and that on to the compressor's or detector's, and a slider loses no pulse.

file_format: 1
