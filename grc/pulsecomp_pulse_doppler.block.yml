id: pulsecomp_pulse_doppler
label: Pulse Doppler
category: '[Pulse Compression]'
flags: [python]

parameters:
- id: type
  label: Input Type
  dtype: enum
  options: [cf32, ci16, ci8, cu8, rf32, ri16]
  option_labels: [Complex float, Complex int16, Complex int8, Complex uint8, Real float, Real int16]
  option_attributes:
    arg: ['"cf32"', '"ci16"', '"ci8"', '"cu8"', '"rf32"', '"ri16"']
    port: [complex, sc16, sc8, sc8, float, short]
  hide: part
- id: reference
  label: Reference
  dtype: raw
  default: pulsecomp.lfm(samp_rate/2, 16/samp_rate, samp_rate)
- {id: samples_per_pulse, label: Samples per Pulse, dtype: real, default: samp_rate*1e-3}
- {id: pulses, label: Pulses, dtype: real, default: '64'}
- {id: overlap, label: Overlap (pulses), dtype: real, default: '0', hide: "${ 'none' if overlap else 'part' }"}
- {id: sample_rate, label: Sample Rate, dtype: real, default: samp_rate, hide: part}
- {id: pri, label: Pulse Interval (s), dtype: real, default: 1e-3}
- {id: carrier, label: Carrier (Hz), dtype: raw, default: None}
- {id: wave_speed, label: Wave Speed (m/s), dtype: real, default: '299792458', hide: part}
- {id: gate, label: Gate, dtype: raw, default: None, hide: "${ 'none' if gate else 'part' }"}
- id: window
  label: Range Window
  dtype: raw
  options: ['"none"', '"hamming"', '"hann"', '"blackman"', '"taylor:4,35"', '"chebyshev:60"']
  option_labels: [None, Hamming, Hann, Blackman, Taylor, Chebyshev]
- id: doppler_window
  label: Doppler Window
  dtype: raw
  options: ['"hann"', '"none"', '"hamming"', '"blackman"', '"taylor:4,35"', '"chebyshev:60"']
  option_labels: [Hann, None, Hamming, Blackman, Taylor, Chebyshev]
  hide: part
- id: mti
  label: MTI
  dtype: enum
  options: ['"none"', '"two_pulse"', '"three_pulse"']
  option_labels: [None, Two-pulse, Three-pulse]
- {id: channels, label: Channels, dtype: int, default: '1', hide: part}
- id: sum_channels
  label: Channel Maps
  dtype: enum
  options: ['True', 'False']
  option_labels: [Summed in power, Kept apart]
  hide: "${ 'none' if channels > 1 else 'all' }"
- {id: calibration, label: Calibration File, dtype: file_open, hide: part}
- id: device
  label: Device
  dtype: raw
  options: ['"auto"', '"cpu"', '"cuda"']
  option_labels: [Automatic, CPU, CUDA]
- id: cfar
  label: CFAR
  category: Detection
  dtype: enum
  options: ['"ca"', '"go"', '"so"', '"os"']
  option_labels: [Cell averaging, Greatest of, Smallest of, Ordered statistic]
- {id: pfa, label: False-Alarm Probability, category: Detection, dtype: real, default: 1e-6}
- {id: guard, label: Guard Cells, category: Detection, dtype: raw, default: None, hide: part}
- {id: train, label: Training Cells, category: Detection, dtype: raw, default: None, hide: part}
- {id: rank, label: Rank, category: Detection, dtype: real, default: '0.75', hide: "${ 'part' if 'os' in str(cfar) else 'all' }"}
- id: group
  label: Report
  category: Detection
  dtype: enum
  options: ['True', 'False']
  option_labels: [Each peak, Each cell]
  hide: part
- {id: max_detections, label: Max Detections, category: Detection, dtype: real, default: '1024', hide: part}
- id: normalize
  label: Normalize
  category: Tuning
  dtype: enum
  options: ['"peak"', '"noise"', '"none"']
  option_labels: [Peak, Noise, None]
  hide: part
- {id: threads, label: CPU Threads, category: Tuning, dtype: int, default: '0', hide: part}
- id: on_fault
  label: On GPU Fault
  category: Tuning
  dtype: enum
  options: ['"cpu"', '"stop"']
  option_labels: [Carry on with the CPU, Stop]
  hide: part
- {id: deadline, label: GPU Deadline (s), category: Tuning, dtype: real, default: '1.0', hide: part}

inputs:
- {dtype: '${ type.port }', vlen: '${ round(samples_per_pulse) }', multiplicity: '${ channels }'}
# GRC shapes the ports before it runs the imports, so a Live is known here by its `format`. A
# reference with a typing error is None, and hiding the port then would delete its connection.
- label: live
  dtype: >-
    ${ dict(cf32='complex', ci16='sc16', ci8='sc8', cu8='sc8', rf32='float', ri16='short')[reference.format]
    if getattr(reference, 'format', None) else type.port }
  vlen: ${ reference.length if hasattr(reference, 'format') else 1 }
  hide: ${ reference is not None and not hasattr(reference, 'format') }
- {domain: message, id: reference, optional: true}

outputs:
- label: map
  dtype: float
  vlen: ${ round(pulses) * (round(gate[1]) - round(gate[0]) if gate else round(samples_per_pulse)) }
  multiplicity: ${ 1 if str(sum_channels) == 'True' else channels }
  optional: true
- {domain: message, id: detections, optional: true}
- {domain: message, id: status, optional: true}

asserts:
- ${ isinstance(reference, (pulsecomp.Live, pulsecomp.Filter)) or pulsecomp.transmitted(reference).size > 0 }
- ${ 1 <= round(samples_per_pulse) <= 2**26 }
- ${ 0 <= round(overlap) < round(pulses) <= 2**16 }
- ${ gate is None or 0 <= round(gate[0]) < round(gate[1]) <= round(samples_per_pulse) }
- ${ sample_rate > 0 and pri > 0 and wave_speed > 0 }
- ${ carrier is None or carrier > 0 }
- ${ 1e-20 <= pfa <= 0.5 }
- ${ 0.1 <= rank <= 1 }
- ${ 1 <= channels <= 256 }
- ${ deadline > 0 }

templates:
  imports: from gnuradio import pulsecomp
  make: |-
    pulsecomp.pulse_doppler(
        ${reference}, round(${samples_per_pulse}), round(${pulses}), ${sample_rate}, ${pri},
    % if gate():
        gate=tuple(map(round, ${gate})),
    % endif
    % if 'os' in str(cfar):
        rank=${rank},
    % endif
        overlap=round(${overlap}), carrier=${carrier}, wave_speed=${wave_speed},
        window=${window}, doppler_window=${doppler_window}, mti=${mti}, normalize=${normalize},
        cfar=${cfar}, pfa=${pfa}, guard=${guard}, train=${train}, group=${group},
        max_detections=round(${max_detections}), input_format=${type.arg}, channels=${channels},
        sum_channels=${sum_channels}, calibration=${calibration}, device=${device},
        threads=${threads}, on_fault=${on_fault}, deadline=${deadline})
  callbacks:
  - set_reference(${reference}, unless_announced=True)

documentation: |-
  Compresses pulses, transforms each interval of them into a range-Doppler map, and finds the targets in it, on the GPU or the CPU. Feed it from Pulse Framer, whose tags give the times and the range axis.

  The detections port sends a dictionary for each map, with its time and the vectors range (m), velocity (m/s, closing is positive) and snr_db. The map output is optional, and is copied from the GPU only if it is connected. Range-Doppler Display shows it.

  Reference: as for Pulse Compressor. pulsecomp.Live(length) adds the input live, for each pulse's own reference, such as Pulse Framer's loopback.
  Pulses: in each interval, and so the number of Doppler bins. Any number will do.
  Overlap: pulses that an interval shares with the next.
  Carrier: for velocities. None takes it from the radio's rx_freq tag.
  Gate: None, or the only range bins to search, as (start, stop).
  Range Window: lowers the sidelobes of strong targets, which would otherwise hide weak ones.
  MTI: cancels still clutter, and with it the slowest targets. Ground is not reported even without it.

  False-Alarm Probability: for each cell of noise. The thresholds allow for oversampling, windows, MTI and summed channels.
  Guard Cells, Training Cells: on each side, as (doppler, range). None fits them to the reference's resolution.
  Rank: for the ordered statistic, as a share of the training cells.
  Max Detections: for each map. The strongest are kept, and the rest counted as dropped.

  The reference port takes a new reference. The status port tells of GPU faults.

file_format: 1
