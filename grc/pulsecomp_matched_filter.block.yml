id: pulsecomp_matched_filter
label: Matched Filter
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
- id: window
  label: Window
  dtype: raw
  options: ['"none"', '"hamming"', '"hann"', '"blackman"', '"kaiser:6"', '"taylor:4,35"',
            '"chebyshev:60"']
  option_labels: [None, Hamming, Hann, Blackman, Kaiser, Taylor, Chebyshev]
- id: normalize
  label: Normalize
  dtype: enum
  options: ['"peak"', '"noise"', '"none"']
  option_labels: [Peak, Noise, None]
  hide: part
- id: output
  label: Output
  dtype: enum
  options: ['"complex"', '"magnitude"', '"power"', '"db"']
  option_labels: [Complex, Magnitude, Power, Decibels]
  option_attributes:
    port: [complex, float, float, float]
- {id: channels, label: Channels, dtype: int, default: '1', hide: part}
- {id: calibration, label: Calibration File, dtype: file_open, hide: part}
- id: device
  label: Device
  dtype: raw
  options: ['"auto"', '"cpu"', '"cuda"']
  option_labels: [Automatic, CPU, CUDA]
- {id: max_latency, label: Max Latency (s), category: Tuning, dtype: real, default: '0.01', hide: part}
- {id: threads, label: CPU Threads, category: Tuning, dtype: int, default: '0', hide: part}
- id: method
  label: GPU Method
  category: Tuning
  dtype: enum
  options: ['"auto"', '"cufft"']
  option_labels: [Automatic, cuFFT]
  hide: part
- id: resident
  label: Resident Kernel
  category: Tuning
  dtype: enum
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: part
- id: on_fault
  label: On GPU Fault
  category: Tuning
  dtype: enum
  options: ['"cpu"', '"stop"']
  option_labels: [Carry on with the CPU, Stop]
  hide: part
- {id: deadline, label: GPU Deadline (s), category: Tuning, dtype: real, default: '1.0', hide: part}

inputs:
- {dtype: '${ type.port }', multiplicity: '${ channels }'}
- {domain: message, id: reference, optional: true}

outputs:
- dtype: ${ output.port }
  multiplicity: >-
    ${ channels *
    (getattr(reference, 'bank', 0) or (len(reference) if hasattr(reference[0], '__len__') else 1)) }
- {domain: message, id: status, optional: true}

asserts:
- ${ not isinstance(reference, pulsecomp.Live) }
- ${ isinstance(reference, pulsecomp.Filter) or pulsecomp.transmitted(reference).size > 0 }
- ${ getattr(reference, 'cycle', 1) == 1 }
- ${ not isinstance(window, str) or pulsecomp.window(window, 1).size == 1 }
- ${ 1 <= channels <= 256 }
- ${ device in ('auto', 'cpu', 'cuda') or device.removeprefix('cuda:').isdigit() }
- ${ max_latency >= 0 }
- ${ 0 <= threads <= 1024 }
- ${ deadline > 0 }

templates:
  imports: from gnuradio import pulsecomp
  make: |-
    pulsecomp.matched_filter(
        ${reference},
        window=${window}, normalize=${normalize}, input_format=${type.arg}, output=${output},
        channels=${channels}, calibration=${calibration}, device=${device},
        max_latency=${max_latency}, threads=${threads}, method=${method}, resident=${resident},
        on_fault=${on_fault}, deadline=${deadline})
  callbacks:
  - set_reference(${reference}, unless_announced=True)

documentation: |-
  Correlates a continuous stream with the transmitted pulse, on the GPU or the CPU. An echo that starts at sample k peaks at output k, and tags keep their places.

  Reference: an array such as pulsecomp.lfm(bandwidth, duration, samp_rate), a designed filter, or pulsecomp.read_reference("pulse.sigmf-meta"). A 2-D array is a bank, and gives each channel an output for each row. References that change from pulse to pulse need Pulse Compressor.
  Input Type: choose Complex int16 behind a USRP source set to sc16, which halves the bytes to move.
  Window: a taper for the reference, as a quoted name such as "taylor:5,40" or an array.
  Normalize: with Peak a unit echo peaks at 1, and with Noise white noise keeps its power.
  Channels: phase-coherent channels, compressed together.
  Calibration File: from `pulsecomp calibrate`. It takes off each channel's delay, gain and phase.
  Device: Automatic takes the GPU where that is faster. "cuda:1" picks the second card.

  Max Latency: how long a slow source's samples wait for a batch to fill.
  CPU Threads: 0 takes as many cores as the source can feed.
  Resident Kernel: keeps the GPU and one core waiting for input, for the lowest latency.
  GPU Deadline: a batch that takes longer counts as a fault.

  The reference port takes a new reference, as a vector or PDU. The status port tells of GPU faults and of messages that were ignored.

file_format: 1
