# rattler-build build --recipe packaging/conda --channel conda-forge
context:
  version: 0.1.0

package:
  name: gnuradio-pulsecomp
  version: ${{ version }}

source:
  path: ../..

build:
  script:
    - >-
      cmake -S . -B build -G Ninja ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX="${PREFIX}"
      -DCMAKE_INSTALL_LIBDIR=lib -DPython_EXECUTABLE="${PYTHON}" -DGR_PYTHON_DIR="${SP_DIR}"
      -DENABLE_CUDA=OFF -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16
    - cmake --build build --parallel "${CPU_COUNT}"
    - cmake --install build

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=4.4
    - ninja
    - pkg-config
  host:
    - cli11
    - eigen 3.4.*
    - fftw
    - fmt
    - gmp
    - gnuradio-core 3.10.12.*
    - libarchive
    - libboost-devel
    - libmatio
    - libsndfile
    - nlohmann_json
    - numpy
    - openssl
    - pybind11
    # gnuradio-core pins it, and so picks the pybind11 that it was built with.
    - pybind11-abi
    - python
    - spdlog
    - volk
  run:
    - matplotlib-base
    - numpy
    - python

tests:
  - package_contents:
      files: [share/gnuradio/grc/blocks/pulsecomp_matched_filter.block.yml]
  - python:
      imports: [pulsecomp, gnuradio.pulsecomp]
      pip_check: false
  - files:
      source: [packaging/smoke.py]
    script:
      - python packaging/smoke.py --blocks

about:
  summary: Radar and sonar pulse compression for GNU Radio
  license: GPL-3.0-or-later
  license_file: LICENSE
