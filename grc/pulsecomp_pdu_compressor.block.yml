id: pulsecomp_pdu_compressor
label: PDU Compressor
category: '[Pulse Compression]'
flags: [python]

parameters:
- {id: reference, label: Reference, dtype: raw, default: None}
- {id: pulses, label: Pulses in a PDU, dtype: real, default: '0'}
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
- {id: gate, label: Gate, dtype: raw, default: None, hide: part}
- {id: presum, label: Presum, dtype: real, default: '1', hide: part}
- {id: calibration, label: Calibration File, dtype: file_open, hide: part}
- id: device
  label: Device
  dtype: raw
  options: ['"auto"', '"cpu"', '"cuda"']
  option_labels: [Automatic, CPU, CUDA]

inputs:
- {domain: message, id: in}
- {domain: message, id: reference, optional: true}

outputs:
- {domain: message, id: out}
- {domain: message, id: status, optional: true}

asserts:
- ${ not isinstance(reference, pulsecomp.Live) }
- ${ pulses >= 0 }
- ${ round(presum) >= 1 }

templates:
  imports: from gnuradio import pulsecomp
  make: |-
    pulsecomp.pdu_compressor(
        ${reference}, round(${pulses}) or None, window=${window}, normalize=${normalize},
        output=${output}, gate=${gate}, presum=round(${presum}),
        calibration=${calibration} or None, device=${device})
  callbacks:
  - set_reference(${reference})

documentation: |-
  Compresses PDUs that hold pulses back to back, as gr-plasma's do. An echo that starts at sample k of a pulse peaks at bin k, and the metadata passes through.

  With Reference None, pulses wait for a waveform on the reference port.
  Pulses in a PDU applies until the metadata gives a count. With 0, core:sample_rate and radar:prf split the PDU, or else it is one pulse.
  Gate is None or a pair of bins (start, stop).

  The status port tells of GPU faults and of messages that were ignored.

file_format: 1
